"""What a dataset's declaration says."""

from collections.abc import Mapping
from enum import Enum
from functools import cached_property

from msgspec import Struct, field

from pipeline_guardian.evidence.datasets.sources import SqlTemplate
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


Columns = Mapping[str, Holds]
OWN_NAME: Columns = {"name": Holds.NAME, "database_name": Holds.NAME, "schema_name": Holds.NAME}


def unused(names: str) -> Columns:
    """Columns that only help to recognise a result."""
    return dict.fromkeys(names.split(), Holds.ANYTHING)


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
    # It explains a fault and shows none. It is fetched only when something is wrong, and no gate fails for want of it.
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

    def with_columns(self, statement: SqlTemplate) -> SqlTemplate:
        names_its_own = "{columns}" not in statement.template and not statement.is_a_listing
        return statement if names_its_own else replace(statement, columns=tuple(self.collected))
