"""What cannot be the change behind a fault that raises no error. Every other statement can."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.faults import Fault, Shape
from pipeline_guardian.graph.change_log import ChangeLog
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.changes import ADDS_ROWS, CHANGES_ROWS, GIVES_SQL, Action, Domain, Event
from pipeline_guardian.model.objects import Kind, Runner
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import DAY, HOUR, Instant
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.sql.ddl.versions import are_the_same, meaning_of
from pipeline_guardian.sql.masking.display import displayed

_ONLY_ADDS = (Action.HARMLESS, Action.GRANT, Action.ADD_COLUMN, Action.ALLOW_NULL, Action.UNDROP)
# These hold no rows, offset or memory of files that a replacement would lose.
_ONLY_CODE = (Domain.VIEW, Domain.PROCEDURE, Domain.FUNCTION, Domain.FILE_FORMAT, Domain.TASK)
# What differs between two runs of one job: a numbered name, and a list of values.
_VARIES = regex(r"(?<![\w$])(?=[\w$]*?\d)[\w$]++|[\s?',()]++")
_READ = Relation.READS | Relation.STREAMS_FROM
_DIGITS = regex(r"\d+")
_MOST_COMPARED = 50
# Somebody who wrote a table in this many different hours, and never twice alike, is a tool that builds its SQL.
_HOURS_OF_A_TOOL = 6
_FAR_MORE_ROWS = 10


def is_harmless(candidate: CandidateChange) -> bool:
    event, change, fault = candidate.event, candidate.change, candidate.fault
    if change.action in _ONLY_ADDS or candidate.log.writes.is_of_a_task(event.by, event.query_id, event.session):
        return True
    if event.source != "query_history" and change.action in (Action.CREATE, Action.DROP) and _is_a_table(candidate):
        # A listing cannot tell this from the last run of a job that rebuilds the table.
        return fault.shape is not Shape.EMPTIED
    match change.action:
        case Action.SUSPEND:
            return _was_resumed(candidate)
        case Action.RESUME:
            return not _starts_another_writer(candidate)
        case Action.DROP:
            return any(later.at <= fault.window.before for later in _later(candidate, Action.UNDROP))
        case Action.CREATE if candidate.use.relation & _READ and event.statement and not change.other:
            # Nothing reads a new object until something else is changed.
            return candidate.log.on(change.domain, change.name)[:1] == [event]
        case Action.REVOKE:
            return change.grantee not in fault.roles
        case Action.RESIZE:
            return not candidate.shrinks_the_warehouse()
    return restates_the_code(candidate)


def _is_a_table(candidate: CandidateChange) -> bool:
    found = candidate.fault.facts.pipeline.find(candidate.use.name)
    return candidate.change.domain is Domain.TABLE and (found is None or found.kind is Kind.TABLE)


def _later(candidate: CandidateChange, action: Action) -> Iterator[Event]:
    events = candidate.log.on(candidate.use.domain, candidate.use.name)
    return (event for event in events if event.change.action is action and event.at >= candidate.event.at)


def _was_resumed(candidate: CandidateChange) -> bool:
    """Soon enough to have stopped nothing. A task may be resumed by a function, which is not read as a change."""
    if resumed := next(_later(candidate, Action.RESUME), None):
        return resumed.at <= max(candidate.fault.window.before, candidate.event.at + thresholds.ONE_DEPLOYMENT)
    return _is_suspended_now(candidate) is False or candidate.change.domain is Domain.WAREHOUSE


def _is_suspended_now(candidate: CandidateChange) -> bool | None:
    pipeline, change = candidate.fault.facts.pipeline, candidate.change
    node = pipeline.registry.find(change.name, Kind.TASK) if change.domain is Domain.TASK else None
    return task.suspended if node and isinstance(task := pipeline[node], Runner) else None


def _starts_another_writer(candidate: CandidateChange) -> bool:
    """A resume that ends a deployment or a short pause changes nothing by itself."""
    event, events = candidate.event, candidate.log.on(candidate.use.domain, candidate.use.name)
    just_before = (other.change.action for other in events if event.at - DAY <= other.at <= event.at)
    return candidate.use.relation is Relation.SHARES_WITH and {Action.SUSPEND, *GIVES_SQL}.isdisjoint(just_before)


def restates_the_code(candidate: CandidateChange) -> bool:
    """To replace a task also suspends it and cuts its children off, whatever its text."""
    change = candidate.change
    if change.action not in GIVES_SQL or change.domain not in _ONLY_CODE or candidate.use.relation is Relation.FOLLOWS:
        return False
    versions = candidate.log.versions(candidate.event)
    return (
        versions is not None
        and are_the_same(*versions)
        and not (candidate.fault.shape and _is_suspended_now(candidate))
    )


def is_a_new_version(event: Event, log: ChangeLog) -> bool:
    """A deployment that restates everything is routine until one definition differs."""
    change = event.change
    versions = log.versions(event) if change.domain is not Domain.TABLE else None
    if versions is None or meaning_of(versions[0]) == meaning_of(versions[1]):
        return False
    # A job may write the date into every version.
    earlier = (log.versions(other) for other in reversed(log.on(change.domain, change.name)) if other.at < event.at)
    return not (_is_renumbered(versions) and _is_renumbered(next(filter(None, earlier), ("", ""))))


def _is_renumbered(versions: tuple[str, str]) -> bool:
    return versions[0] != versions[1] and _DIGITS.sub("", versions[0]) == _DIGITS.sub("", versions[1])


@lru_cache(maxsize=1024)
def _without_values(text: str) -> str:
    return _VARIES.sub("", displayed(text).upper())


def _shape(event: Event) -> str:
    """A job passes other values to each run. In a setting, the value is the change."""
    is_a_setting = event.change.action in (Action.SET_SCHEDULE, Action.SET_URL, Action.SET_FORMAT, Action.ALTER)
    return (event.text or "") if is_a_setting else _without_values(event.text or "")


def out_of_the_ordinary(events: Sequence[Event], fault: Fault, log: ChangeLog) -> Iterator[Event]:
    """Of one object's events, those in the fault's time that are no job's usual work."""
    before = fault.window.before
    after = fault.window.after or before - thresholds.CHANGE_BEFORE
    by_actor: dict[object, list[Event]] = defaultdict(list)
    for event in events:
        by_actor[event.by, event.change.action, event.change.column, event.change.value].append(event)
    for own in by_actor.values():
        first = bisect_left(own, after, key=log.ended)
        earlier = own[max(first - _MOST_COMPARED, 0) : first]
        within = [event for event in own[first:] if event.at <= before and event.rows != 0]
        if within and _is_never_routine(within[0]):
            yield from within
        elif within:
            yield from _unlike(within, earlier, log, has_always_run=_has_always_run(own, log.starts))
            yield from _far_larger(within, earlier, fault.shape)
            yield from _out_of_turn(within, earlier) if fault.shape is Shape.DOUBLED else ()


def _is_never_routine(event: Event) -> bool:
    """What counts is whether a suspension ended. A body that a receipt has masked may be new each time."""
    is_code = event.change.domain in (Domain.PROCEDURE, Domain.FUNCTION) and event.change.action in GIVES_SQL
    return event.change.action is Action.SUSPEND or (is_code and (event.text or "").endswith("'?'"))


def _unlike(within: list[Event], earlier: list[Event], log: ChangeLog, *, has_always_run: bool) -> Iterator[Event]:
    """A job that is new, or has new SQL, is named by its first such statement."""
    hours: dict[str, set[float]] = defaultdict(set)
    for event in earlier:
        hours[_shape(event)].add(event.at // HOUR)
    usual = {shape for shape, seen in hours.items() if len(seen) >= thresholds.SURVIVED}
    if not usual and (has_always_run or len({event.at // HOUR for event in earlier}) >= _HOURS_OF_A_TOOL):
        yield from (event for event in within if is_a_new_version(event, log))
        return
    was = earlier[-1].text if usual and len(hours) == 1 and earlier[-1].change.action in CHANGES_ROWS else None
    most_rows: dict[str, int] = {}
    for event in within:
        shape, rows = _shape(event), event.rows or 0
        # A trial on a few rows must not hide the same statement on all of them.
        is_the_first = shape not in most_rows or rows > _FAR_MORE_ROWS * most_rows[shape]
        if (shape not in usual and is_the_first) or is_a_new_version(event, log):
            yield event._replace(earlier_text=was) if was else event
        most_rows[shape] = max(rows, most_rows.get(shape, 0))


def _far_larger(within: list[Event], earlier: list[Event], shape: Shape) -> Iterator[Event]:
    """A job's own statement, when it removed or repeated far more rows than it ever has."""
    action, most = within[0].change.action, max((event.rows or 0 for event in earlier), default=0)
    if most and (action is Action.DELETE or (shape is Shape.DOUBLED and action in ADDS_ROWS)):
        yield from islice((event for event in within if (event.rows or 0) > _FAR_MORE_ROWS * most), 1)


def _out_of_turn(within: list[Event], earlier: list[Event]) -> Iterator[Event]:
    """A job's own statement is a rerun if it came far sooner after the last than any before it."""
    pauses = [later.at - event.at for event, later in pairwise(earlier)]
    if len(pauses) >= thresholds.SURVIVED and within[0].change.action in (*ADDS_ROWS, Action.EXECUTE, Action.REFRESH):
        soon = (later for event, later in pairwise([earlier[-1], *within]) if later.at - event.at <= min(pauses) / 2)
        yield from islice(soon, 1)


def _has_always_run(own: list[Event], starts: Instant) -> bool:
    """The history may start too late to show a job's past. Its statements then go on from that start."""
    hours = sorted({event.at // HOUR * HOUR for event in own})
    pauses = [later - earlier for earlier, later in pairwise(hours)]
    is_regular = len(pauses) > thresholds.SURVIVED and max(pauses) <= 3 * min(pauses)
    return is_regular and hours[0] - starts <= max(pauses)
