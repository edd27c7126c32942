"""Reads warehouses, their events, and resource monitors."""

from calendar import monthrange
from collections import defaultdict
from datetime import UTC, datetime

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.activity import Monitor, SizeSeen, Warehouse
from pipeline_guardian.model.changes import Action, Change, Domain, Event, warehouse_size
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import DAY, Instant

_ACTIONS = {"RESIZE_WAREHOUSE": Action.RESIZE, "DROP_WAREHOUSE": Action.DROP, "CREATE_WAREHOUSE": Action.CREATE}
_TRIGGERS = ("suspend_at", "suspend_immediately_at", "suspend", "suspend_immediate")
_PERCENT = regex(r"(?<![.\d])\d{1,4}")
_DAYS, _MONTHS = {"DAILY": 1, "WEEKLY": 7}, {"MONTHLY": 1, "YEARLY": 12}
_BY_REASON = {"WAREHOUSE_SUSPEND": Action.SUSPEND, "WAREHOUSE_RESUME": Action.RESUME}


def _newest_by_name(intake: Intake, dataset: str) -> dict[str, Row]:
    rows = sorted(intake.rows_with(dataset, "name"), key=lambda row: (row.origin.at or 0.0, row.origin.sequence))
    return {name: row for row in rows if (name := row.object_name("name"))}


def read_warehouses(intake: Intake) -> dict[str, Warehouse]:
    return {
        name: Warehouse(warehouse_size(row.text("size")), row.object_name("resource_monitor"), row.flag("auto_resume"))
        for name, row in _newest_by_name(intake, "warehouses").items()
    }


def read_monitors(intake: Intake, now: Instant | None) -> dict[str, Monitor]:
    return {
        name: Monitor(
            row.number("credit_quota"),
            row.number("used_credits"),
            row.word("level") == "ACCOUNT",
            _limit(row),
            *(_resets(row, now) if now else (None, None)),
        )
        for name, row in _newest_by_name(intake, "resource_monitors").items()
    }


def _limit(row: Row) -> float | None:
    """Without the columns of its triggers, it is taken to suspend at its quota."""
    triggers = [row.text(column) or "" for column in _TRIGGERS if row.has(column)] or ["100"]
    percent = min((int(number) for text in triggers for number in _PERCENT.findall(text)), default=None)
    quota = row.number("credit_quota")
    return quota * percent / 100 if quota and percent else None


def _resets(row: Row, now: Instant) -> tuple[Instant | None, Instant | None]:
    """Always at midnight UTC, on days that are counted from its start."""
    start, frequency = row.time("start_time"), row.word("frequency") or ""
    if start is None or start > now or frequency not in (*_DAYS, *_MONTHS):
        return start if frequency == "NEVER" else None, None
    if days := _DAYS.get(frequency):
        last = now - (now - start // DAY * DAY) % (days * DAY)
        return max(start, last), last + days * DAY
    first, today, step = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(now, UTC), _MONTHS[frequency]
    passed = ((today.year - first.year) * 12 + today.month - first.month) // step
    around = [_months_later(first, (passed + offset) * step) for offset in (-1, 0, 1)]
    return max(start, *(at for at in around if at <= now)), min(at for at in around if at > now)


def _months_later(first: datetime, months: int) -> Instant:
    year, month = divmod(first.year * 12 + first.month - 1 + months, 12)
    return datetime(year, month + 1, min(first.day, monthrange(year, month + 1)[1]), tzinfo=UTC).timestamp()


def read_warehouse_events(intake: Intake) -> tuple[dict[str, list[SizeSeen]], list[Event]]:
    """A size stands only on the row that follows an event, and that row names no user."""
    sizes: dict[str, list[SizeSeen]] = defaultdict(list)
    events: list[Event] = []
    for row in intake.rows_with("warehouse_events", "warehouse_name", "timestamp", "event_name"):
        name, at, event = row.object_name("warehouse_name"), row.time("timestamp"), row.word("event_name") or ""
        if not name or not at or (not event.startswith("WAREHOUSE") and not event.endswith("WAREHOUSE")):
            continue
        if size := warehouse_size(row.text("size")):
            sizes[name].append(SizeSeen(at, size))
        if action := _ACTIONS.get(event) or _BY_REASON.get(row.word("event_reason") or ""):
            by, role = row.object_name("user_name"), row.object_name("role_name")
            change = Change(action, Domain.WAREHOUSE, (name,))
            events.append(Event(change, at, "warehouse_events", by, role, row.label("query_id")))
    return {name: sorted(seen) for name, seen in sizes.items()}, events
