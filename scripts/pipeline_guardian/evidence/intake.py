"""The rows of all documents, gathered by the object that they describe."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain
from typing import Any

from pipeline_guardian.evidence.batches import Batch
from pipeline_guardian.evidence.formats.documents import DatasetRows
from pipeline_guardian.evidence.privacy.errors import read_failure
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.evidence.privacy.object_names import ObjectNames
from pipeline_guardian.evidence.privacy.return_values import returned_failure
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.evidence import Gap, remark
from pipeline_guardian.model.names import Name, NameIndex, printed
from pipeline_guardian.model.times import Instant

NAME_COLUMNS = ("database_name", "schema_name", "name", "qualified_name")


class Group(defaultdict[str, list[Row]]):
    """One object's rows by dataset, and the names that they called it by."""

    def __init__(self, name: Name) -> None:
        super().__init__(list)
        self.spellings = [name]


def own_name(row: Row) -> Name:
    exact, qualified = row.exact_name("database_name", "schema_name", "name"), None
    if exact is None or len(exact) < 3:
        qualified = row.reference("qualified_name")
    return qualified or exact or row.refuse("name", "the row names no object. Include the NAME column.")


def listing_fields(row: Row) -> dict[str, Any]:
    """What an inventory row says of any kind of object."""
    return {
        "listed": True,
        "seen_at": row.origin.at,
        "owner": row.object_name("owner") or row.object_name("table_owner"),
        "created_on": row.time("created_on") or row.time("created"),
    }


class Intake:
    def __init__(self, parts: list[DatasetRows], *, keep_every_run: bool) -> None:
        self.keep_every_run = keep_every_run
        self.parts = parts
        self.gaps: list[Gap] = []
        # A fault repeats its message on every run. These caches hold raw text, so they end with the intake.
        names = ObjectNames(self._cells)
        self.failure = cache(partial(read_failure, object_names=names))
        self.returned_failure = cache(partial(returned_failure, object_names=names))

    def _cells(self, column: str) -> Iterator[object]:
        batches = (batch for part in self.parts for batch in part.batches if batch.has(column))
        return chain.from_iterable(batch.distinct(column) for batch in batches)

    def parts_of(self, dataset: str) -> list[DatasetRows]:
        return [part for part in self.parts if part.dataset == dataset]

    def rows(self, dataset: str) -> Iterator[Row]:
        return (row for part in self.parts_of(dataset) for row in part.rows)

    def needs_columns(self, batch: Batch, dataset: str, *columns: str) -> bool:
        """Whether rows that explain a fault have these columns. If not, it is said."""
        missing = [column.upper() for column in columns if not batch.has(column)]
        if missing:
            remedy = f"Include {' and '.join(missing)}."
            self.gaps.append(remark("These rows lack a column, so they explain less", remedy, f"`{dataset}`"))
        return not missing

    def rows_with(self, dataset: str, *columns: str) -> Iterator[Row]:
        batches = (batch for part in self.parts_of(dataset) for batch in part.batches)
        return (row for batch in batches if self.needs_columns(batch, dataset, *columns) for row in batch)

    def rollups(self, dataset: str) -> Iterator[Row]:
        return (row for row in self.rows("history_rollups") if row.text("dataset") == dataset)

    def gather(
        self, namers: Mapping[str, Callable[[Row], Name | None]], also: Iterable[Name] = ()
    ) -> dict[Name, Group]:
        """Group rows by object. A name that lacks its schema or database joins a fuller one if exactly one fits."""
        groups = {name: Group(name) for name in also}
        for dataset, namer in namers.items():
            for row in self.rows(dataset):
                if name := namer(row):
                    if name not in groups:
                        groups[name] = Group(name)
                    groups[name][dataset].append(row)
        index: NameIndex[Name] = NameIndex()
        for name in sorted(groups, key=len, reverse=True):
            fuller = index.longer(name)
            if len(fuller) == 1:
                groups[fuller[0]].spellings.append(name)
                for dataset, rows in groups.pop(name).items():
                    groups[fuller[0]][dataset] += rows
                continue
            if fuller:
                problem = "Rows with an unqualified name fit several objects, and were kept apart from them"
                self.gaps.append(remark(problem, "Include DATABASE_NAME and SCHEMA_NAME.", printed(name)))
            index.add(name, name)
        return dict(sorted(groups.items()))

    def newest(
        self, rows: list[Row], name: Name, *, taken_at: Callable[[Row], Instant | None] = lambda row: None
    ) -> Row | None:
        """Of several inventory rows for one object, the newest. It takes the columns that it lacks from its equals.

        The input's time decides, then `taken_at`, then the order of the results in a paste.
        """
        if len(rows) < 2:
            return rows[0] if rows else None
        at = max(row.origin.at or 0.0 for row in rows)
        tied = [row for row in rows if (row.origin.at or 0.0) == at]

        def age(row: Row) -> tuple[float, int]:
            return taken_at(row) or 0.0, row.origin.sequence

        tied.sort(key=lambda row: (age(row), row.time("created_on") or 0.0, row.fingerprint()))
        chosen = tied[-1]
        rivals = [row for row in tied if age(row) == age(chosen) and _disagree(row, chosen)]
        if rivals:
            problem = "Inventory rows of the same age disagree, and only one of them was used"
            remedy = "Supply one row an object, or give each input its observed_at."
            self.gaps.append(Gap(problem, remedy, printed(name)))
        cells = {column: cell for row in tied for column, cell in row.cells(but=())}
        return Row(cells, {column: column for column in cells}, chosen.origin, chosen.position)

    def not_understood(
        self, what: str, value: str | None, name: Name, query: str, *, hides_faults: bool = True
    ) -> None:
        subject = f"{printed(name)} ({safe_label(value or 'none given')[:80]!r})"
        remedy = f"Check it by hand with: {query}"
        self.gaps.append(Gap(f"An unknown {what} was not judged", remedy, subject, fails_gate=hides_faults))


def _disagree(row: Row, other: Row) -> bool:
    shared = row.index.keys() & other.index.keys()
    return any(str(row.value(column)).lower() != str(other.value(column)).lower() for column in shared)
