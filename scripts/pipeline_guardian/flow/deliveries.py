"""How much an object delivered in each hour."""

from collections.abc import Iterable
from typing import assert_never

from pipeline_guardian.model.history import Hour
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Stream, Table, Task, View, of_its_kind
from pipeline_guardian.model.times import Instant


def deliveries(each: Object) -> tuple[dict[Instant, int], Instant | None, str]:
    """How much it delivered in each hour, up to when that is known, and in what unit."""

    def rows(hours: Iterable[Hour]) -> dict[Instant, int]:
        return {hour.start: hour.rows for hour in hours}

    match known := of_its_kind(each):
        case Task():
            gated = known.history.hours if known.condition and known.condition.streams else ()
            return {hour.start: hour.succeeded for hour in gated}, known.history.through, "runs with data"
        case DynamicTable():
            return rows(known.history.hours), known.history.through, "rows"
        case Table() if known.volume.hours:
            return rows(known.volume.hours), known.volume.through, "rows"
        case Pipe() | Table():
            return rows(known.loads.hours), known.loads.through, "rows"
        case Stream() | View() | Alert():
            return {}, None, ""
        case _:
            assert_never(known)
