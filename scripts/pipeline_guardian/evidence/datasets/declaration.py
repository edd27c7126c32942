"""What a dataset's declaration says."""

from collections.abc import Callable, Mapping
from enum import Enum
from functools import cached_property
from typing import Any, Protocol, TypeVar

from msgspec import Struct, field

from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.evidence.rows import Row, own_name
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import Seconds


class Holds(Enum):
    """A column's type and privacy. The value says what a receipt keeps of it."""

    NAME = "an object's name, kept"
    WORD = "one of Snowflake's own words or ids, kept"
    TIME = "a time, kept"
    NUMBER = "a number, kept"
    DECIMAL = "a number that may have a fraction, kept"
    FLAG = "true or false, kept"
    JSON = "names or numbers as JSON, kept"
    ERROR = "an error, without its values"
    NOTE = "Snowflake's explanation, without anything like a secret"
    RETURN_VALUE = "kept only if it reports a failure, and then without its values"
    PATH = "a path, without credentials"
    COMPARED = "only ever compared, so kept as a hash"
    SQL = "statements, without their literals"
    QUERY_TEXT = "a statement, without its literals and comments"
    CONDITION = "a condition, without its literals"
    QUERY = "a query, without its literals"
    SIGNATURE = "arguments, without their defaults"
    PROCEDURE = "a procedure's body, without its literals"
    PIPE_STATUS = "a pipe's status, with only its known fields"
    REFRESH_STATUS = "an auto-refresh status, with only its state, reason, count and times"
    SCHEDULING_STATE = "a scheduling state, without its message"
    TASK_DEFAULTS = "a task graph's defaults, with only the warehouse"
    ANYTHING = "never kept"


ObjectT = TypeVar("ObjectT", bound=Object)
Columns = Mapping[str, Holds]
OWN_NAME: Columns = {"name": Holds.NAME, "database_name": Holds.NAME, "schema_name": Holds.NAME}
# What the Account Usage inventories, and people's own queries, call an object's name.
ALIASES = {
    **dict.fromkeys(("task_name", "stream_name", "dynamic_table_name"), "name"),
    **dict.fromkeys(("task_database", "stream_database", "database"), "database_name"),
    **dict.fromkeys(("task_schema", "stream_schema", "schema"), "schema_name"),
}


def unused(names: str) -> Columns:
    """Columns that only help to recognise a result."""
    return dict.fromkeys(names.split(), Holds.ANYTHING)


class ReadingContext(Protocol):
    """What a dataset's reader may ask of the intake. An error's text must pass through it, to be redacted."""

    def failure(self, code: str | None, message: str | None, /) -> Failure: ...
    def failure_if_any(self, message: str | None) -> Failure | None: ...
    def newest(self, rows: list[Row], name: Name) -> Row: ...
    def not_understood(self, what: str, value: str | None, name: Name, query: str) -> None: ...


class Reader:
    """`read` is given each object of this kind that has rows, and those rows. It returns the object, filled in."""

    def __init__(self, kind: type[ObjectT], read: Callable[[ObjectT, list[Row], ReadingContext], ObjectT]) -> None:
        if not hasattr(kind, "kind"):
            raise ValueError(f"{kind.__name__} stands for several kinds of object, and a reader has one")
        self.kind: type[Object] = kind
        self.read: Callable[[Any, list[Row], ReadingContext], Any] = read


class Dataset(Struct, frozen=True, dict=True):
    name: str
    # What a person runs to get its rows.
    query: str
    # What the collector asks for, in this order. A receipt keeps these and `added`, and drops any other column.
    collected: Columns = field(default_factory=dict)
    # What the collector works out for itself.
    added: Columns = field(default_factory=dict)
    # Its other columns, as people paste them.
    also: Columns = field(default_factory=dict)
    # A pasted result is this dataset only if it has one of these columns. With none, it is never found in a paste.
    needs: tuple[str, ...] = ("name", "qualified_name")
    # Any one of these columns makes a pasted result this dataset, though its others would fit a task's or a table's.
    marks: tuple[str, ...] = ()
    # A pattern for the statement above a pasted result, where the dataset's name does not give one.
    asked_by: str | None = None
    # The statement that shows the present, and the Account Usage view, which may run `view_latency` late.
    live: SqlTemplate | None = None
    late: SqlTemplate | None = None
    view_latency: Seconds = 0.0
    # Unless the collector has a way of its own, it fetches the rows whose `subject` is such an object in scope.
    fetched_for: type[Object] | None = None
    subject: tuple[str, str, str] = ("database_name", "schema_name", "name")
    # It puts the rows on the objects that their `subject` names. Without one, code elsewhere must ask for the rows.
    reader: Reader | None = None
    # What goes unchecked without it. Empty when nothing does, or when a rule says so for the object concerned.
    needed_for: str = ""
    inventory: bool = False
    # Columns whose times show something happening, and so bound "now" from below.
    activity: tuple[str, ...] = ("created_on",)
    # Its rows claim to be all that there are.
    filterable: bool = True
    # The printed role cannot read it, so a collection may skip it and still pass the gate.
    optional: bool = False
    # A receipt has it only if the account has such things.
    occasional: bool = False
    # It mostly explains faults, so most of it is fetched only when something is wrong. No gate fails for want of it.
    explains: bool = False

    def __post_init__(self) -> None:
        if Holds.ANYTHING in self.kept.values():
            raise ValueError(f"{self.name}: say what each collected column holds")

    @property
    def about(self) -> str:
        return "pipe" if self.name == "copy_history" else self.name.split("_")[0].removesuffix("s")

    @cached_property
    def kept(self) -> Columns:
        return {**self.collected, **self.added}

    @cached_property
    def columns(self) -> Columns:
        return {**self.kept, **self.also}

    @property
    def has_a_default_limit(self) -> bool:
        return self.live is not None and "RESULT_LIMIT" in self.live.template

    def subject_in(self, row: Row, noun: str) -> Name:
        if (last := self.subject[-1]) == "name":
            return own_name(row)
        # In a paste, some columns have been given their usual names.
        columns = (column if row.has(column) else ALIASES.get(column, column) for column in self.subject)
        return row.exact_name(*columns) or row.refuse(last, f"the row names no {noun}. Include {last.upper()}.")

    def with_columns(self, statement: SqlTemplate) -> SqlTemplate:
        names_its_own = "{columns}" not in statement.template and not statement.is_a_listing
        return statement if names_its_own else replace(statement, columns=tuple(self.collected))
