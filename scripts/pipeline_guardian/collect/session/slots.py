"""The values that may fill a statement's slots. Each quotes itself, so no caller ever writes SQL."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.sql.quoting import identifier, literal


class Slot(Struct, frozen=True):
    sql: str


def text(value: str) -> Slot:
    return Slot(literal(value))


def texts(values: Collection[str]) -> Slot:
    return Slot(", ".join(map(literal, sorted(values))) or "''")


def name(value: Name) -> Slot:
    return Slot(identifier(value))


def name_as_text(value: Name) -> Slot:
    return text(identifier(value))


def time(instant: Instant) -> Slot:
    return Slot(f"CAST({literal(iso(instant).replace('Z', '+00:00'))} AS TIMESTAMP_LTZ)")


def window(bounds: tuple[Instant, Instant]) -> dict[str, Slot]:
    return {"start": time(bounds[0]), "end": time(bounds[1])}


def within(container: Name) -> Slot:
    """The account, a database or a schema."""
    return Slot(["ACCOUNT", f"DATABASE {identifier(container)}", f"SCHEMA {identifier(container)}"][len(container)])


def after(last: str | None) -> Slot:
    return Slot("" if last is None else f" FROM {literal(last)}")


def only_tasks_in(container: Name) -> Slot:
    """How TASK_NAME takes a name that needs quotes is not documented, so such a name narrows to its schema."""
    parts = container if container[2:] and printed(container[2:]) == container[2] else container[:2]
    arguments = zip(("DATABASE_NAME", "SCHEMA_NAME", "TASK_NAME"), parts, strict=False)
    return Slot("".join(f", {argument} => {literal(printed((part,)))}" for argument, part in arguments))


def only_refreshes_in(container: Name) -> Slot:
    """How NAME_PREFIX takes a name that needs quotes is not documented, so such a name narrows nothing."""
    if len(container) == 3:
        return Slot(f", NAME => {name_as_text(container).sql}")
    plain = container and all(part.isidentifier() and part.isascii() and part.isupper() for part in container)
    return Slot(f", NAME_PREFIX => {literal('.'.join(container) + '.')}" if plain else "")


def in_databases(databases: Collection[str] | None) -> dict[str, Slot]:
    return {"everywhere": Slot("TRUE" if databases is None else "FALSE"), "databases": texts(databases or ())}


def by_database(names: Collection[Name]) -> list[dict[str, Slot]]:
    """One call for each database, with the last parts of its names."""
    return [
        {"database": name((database,)), "names": texts({full[-1] for full in names if full[0] == database})}
        for database in sorted({full[0] for full in names})
    ]


def filled(statement: SqlTemplate, calls: Sequence[Mapping[str, Slot]], without: Collection[str] = ()) -> str:
    """The statement's text. Several calls become one batch."""
    columns = ", ".join(column for column in statement.columns if column not in without)
    batch = ({key: slot.sql for key, slot in call.items()} for call in calls)
    return "\nUNION ALL ".join(statement.template.format(columns=columns, **values) for values in batch)
