"""Lets a scheduled check ask only for the rows that are new, and take the rest from its last receipt."""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct

from pipeline_guardian.collect.fetch.gathered import Gathered, Window, subject_of
from pipeline_guardian.collect.scope import Scope
from pipeline_guardian.collect.session.gate import ResultRow
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Stream, View
from pipeline_guardian.model.reports.receipt import CoverageEntry, Receipt
from pipeline_guardian.model.times import DAY, HOUR, MINUTE, Instant, iso
from pipeline_guardian.model.timestamps import parse_time

# So often everything is read again, which drops old rows and picks up any that Snowflake has changed.
WHOLE_EVERY = DAY
# A row can take some minutes to show, even where there is no stated latency.
_OVERLAP = 15 * MINUTE
# By dataset, the column that dates a row. Those with None are totals, of which the reader takes the fullest.
_DATED_BY = {
    "task_history": "scheduled_time",
    "dynamic_table_refresh_history": "data_timestamp",
    "copy_history": "last_load_time",
    "alert_history": "scheduled_time",
    "channel_history": "created_on",
    "events": "timestamp",
    "table_dml_history": None,
    "last_reads": None,
}
_UNFINISHED = ("EXECUTING", "SCHEDULED", "QUEUED", "LOAD IN PROGRESS")


class LastCollection(Struct, frozen=True):
    receipt: Receipt
    # What it was asked for, the objects that it was about, and when everything was last read.
    scope: str
    objects: list[str]
    whole_at: Instant


def key_of(scope: Scope) -> str:
    return repr((scope.containers, scope.objects, scope.excluded, scope.length, scope.start, scope.end))


def _is_unfinished(row: ResultRow) -> bool:
    return str(row.get("state") or row.get("status")).upper() in _UNFINISHED


class Increment:
    """With no last collection, it asks for everything."""

    def __init__(self, last: LastCollection | None = None) -> None:
        self.last = last

    @classmethod
    def after(
        cls, last: LastCollection | None, scope: Scope, profile: str, role: str | None, now: Instant
    ) -> "Increment":
        if last is None or scope.end or not 0 <= now - last.whole_at < WHOLE_EVERY:
            return cls()
        is_alike = (last.scope, last.receipt.connection_profile, last.receipt.role) == (key_of(scope), profile, role)
        return cls(last if is_alike and parse_time(last.receipt.collected_at)[0] <= now else None)

    def covering(self, objects: Iterable[Object]) -> "Increment":
        """An older object that has just come into scope has a past that was never asked for."""
        if self.last is None:
            return self
        known, at = set(self.last.objects), parse_time(self.last.receipt.collected_at)[0]
        new = (obj for obj in objects if obj.id not in known and not isinstance(obj, View | Stream))
        return Increment() if any((obj.created_on or 0.0) < at for obj in new) else self

    def _coverage(self, dataset: str) -> CoverageEntry | None:
        entry = self.last.receipt.coverage.get(dataset) if self.last else None
        return entry if entry and entry.status == "collected" else None

    def rows(self, dataset: str) -> list[ResultRow]:
        table = self.last.receipt.datasets.get(dataset) if self.last else None
        return [dict(zip(table.columns, cells, strict=True)) for cells in table.rows] if table else []

    def unchanged(self, dataset: str) -> Gathered | None:
        """For what takes a long scan, and seldom changes. None if it must be asked for."""
        entry = self._coverage(dataset)
        return Gathered(self.rows(dataset), {entry.source}) if entry and entry.source else None

    def start_of(self, dataset: str) -> Instant | None:
        """From where the last rows were settled, which allows for a view that runs late. None for the whole window."""
        entry, column = self._coverage(dataset), _DATED_BY[dataset]
        if self.last is None or entry is None or not entry.settled_through:
            return None
        unfinished = [row[column] for row in self.rows(dataset) if _is_unfinished(row)] if column else []
        starts = [parse_time(moment)[0] for moment in filter(None, (entry.settled_through, *unfinished))]
        if not entry.window:  # a log that is only a view does not say how far it had got
            starts.append(parse_time(self.last.receipt.collected_at)[0] - DATASETS[dataset].view_latency)
        return (min(starts) - _OVERLAP) // HOUR * HOUR

    def fetched(
        self, dataset: str, whole: Window, fetch: Callable[[Window], Gathered], about: Collection[Name] | None = None
    ) -> Gathered:
        """The new rows, after the last ones. `about` leaves out those of objects that are no longer asked about."""
        entry, start, column = self._coverage(dataset), self.start_of(dataset), _DATED_BY[dataset]
        if entry is None or start is None or start <= whole[0]:
            return fetch(whole)
        gathered = fetch((start, whole[1]))
        earlier = (row for row in self.rows(dataset) if not column or (row[column] or "") < iso(start)[:-1])
        gathered.rows += (row for row in earlier if about is None or subject_of(dataset, row) in about)
        gathered.sources |= set(entry.source.split(", ") if entry.source else ())
        gathered.window = (parse_time(entry.window.start)[0], whole[1]) if entry.window else None
        if entry.rolled_up_through:
            gathered.rollups = [row for row in self.rows("history_rollups") if row["dataset"] == dataset]
            gathered.rolled_through = parse_time(entry.rolled_up_through)[0]
        return gathered
