"""The rows of all documents, gathered by the object that they describe."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain

from pipeline_guardian.evidence.batches import Batch
from pipeline_guardian.evidence.datasets.catalog import readers_of
from pipeline_guardian.evidence.formats.documents import DatasetRows
from pipeline_guardian.evidence.object_names import ObjectNames
from pipeline_guardian.evidence.privacy.errors import read_failure
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.evidence.privacy.return_values import returned_failure
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.evidence import Gap, remark
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.names import Name, NameIndex, printed
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.times import Instant

NAME_COLUMNS = ("database_name", "schema_name", "name", "qualified_name")
# By dataset, what gives the name of the object that a row is about.
Namers = Mapping[str, Callable[[Row], Name | None]]


class ObjectRows(defaultdict[str, list[Row]]):
    """One object's rows by dataset, and the names that they called it by."""

    def __init__(self, name: Name) -> None:
        super().__init__(list)
        self.spellings = [name]


class Intake:
    def __init__(self, parts: list[DatasetRows], *, keep_every_run: bool) -> None:
        self.keep_every_run = keep_every_run
        self.parts = parts
        self.gaps: list[Gap] = []
        # For each kind of object, the rows that `gather_objects` found. They wait here for the datasets' own readers.
        self.gathered: dict[type[Object], dict[Name, ObjectRows]] = {}
        # A fault repeats its message on every run. These caches hold raw text, so they end with the intake.
        names = ObjectNames(self._cells)
        self.failure = cache(partial(read_failure, object_names=names))
        self.returned_failure = cache(partial(returned_failure, object_names=names))

    def failure_if_any(self, message: str | None) -> Failure | None:
        return self.failure(None, message) if message else None

    def _cells(self, column: str) -> Iterator[object]:
        batches = (batch for part in self.parts for batch in part.batches if batch.has(column))
        return chain.from_iterable(batch.distinct(column) for batch in batches)

    def parts_of(self, dataset: str) -> list[DatasetRows]:
        return [part for part in self.parts if part.dataset == dataset]

    def batches(self, dataset: str) -> Iterator[Batch]:
        return (batch for part in self.parts_of(dataset) for batch in part.batches)

    def rows(self, dataset: str) -> Iterator[Row]:
        return chain.from_iterable(self.batches(dataset))

    def needs_columns(self, batch: Batch, dataset: str, *columns: str) -> bool:
        """Whether rows that explain a fault have these columns. If not, it is said."""
        missing = [column.upper() for column in columns if not batch.has(column)]
        if missing:
            remedy = f"Include {' and '.join(missing)}."
            self.gaps.append(remark("These rows lack a column, so they explain less", remedy, f"`{dataset}`"))
        return not missing

    def rows_with(self, dataset: str, *columns: str) -> Iterator[Row]:
        return (row for batch in self.batches(dataset) if self.needs_columns(batch, dataset, *columns) for row in batch)

    def rollups(self, dataset: str) -> Iterator[Row]:
        return (row for row in self.rows("history_rollups") if row.text("dataset") == dataset)

    def gather_objects(self, kind: type[Object], namers: Namers, also: Iterable[Name] = ()) -> dict[Name, ObjectRows]:
        """Like `gather`, with the rows of every dataset that has a reader for this kind of object."""
        declared = {dataset.name: partial(dataset.subject_in, noun=kind.kind.noun) for dataset, _ in readers_of(kind)}
        self.gathered[kind] = self.gather({**namers, **declared}, also)
        return self.gathered[kind]

    def gather(self, namers: Namers, also: Iterable[Name] = ()) -> dict[Name, ObjectRows]:
        """Group rows by object. A name that lacks its schema or database joins a fuller one if exactly one fits."""
        groups = {name: ObjectRows(name) for name in also}
        for dataset, namer in namers.items():
            for row in self.rows(dataset):
                if name := namer(row):
                    if name not in groups:
                        groups[name] = ObjectRows(name)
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

    def newest_if_any(self, rows: list[Row], name: Name) -> Row | None:
        return self.newest(rows, name) if rows else None

    def newest(
        self, rows: list[Row], name: Name, *, taken_at: Callable[[Row], Instant | None] = lambda row: None
    ) -> Row:
        """Of several inventory rows for one object, the newest. It takes the columns that it lacks from its equals.

        The input's time decides, then `taken_at`, then the order of the results in a paste.
        """
        if len(rows) == 1:
            return rows[0]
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
        return chosen.with_cells({column: cell for row in tied for column, cell in row.cells()})

    def not_understood(
        self, what: str, value: str | None, name: Name, query: str, *, hides_faults: bool = True
    ) -> None:
        subject = f"{printed(name)} ({safe_label(value or 'none given')[:80]!r})"
        remedy = f"Check it by hand with: {query}"
        self.gaps.append(Gap(f"An unknown {what} was not judged", remedy, subject, fails_gate=hides_faults))


def _disagree(row: Row, other: Row) -> bool:
    shared = row.index.keys() & other.index.keys()
    return any(str(row.value(column)).lower() != str(other.value(column)).lower() for column in shared)
