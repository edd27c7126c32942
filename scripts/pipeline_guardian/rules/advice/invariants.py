"""Invariants that several codes share, and their tests against newer evidence."""

from statistics import median_low
from typing import Any

from pipeline_guardian.flow.meters import last_current
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.history import Load, LoadHistory, Outcome
from pipeline_guardian.model.objects import DynamicTable, Loaded, Pipe, Runner, Stream, Table, Task
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.times import HOUR, iso, spoken
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.backfill_invariants import backfill_recorded
from pipeline_guardian.rules.advice.count_queries import tables_of
from pipeline_guardian.rules.advice.steps import DUPLICATES
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, Broken, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, ObjectQuery
from pipeline_guardian.rules.signals.idempotency import is_idempotent
from pipeline_guardian.rules.signals.lag import lag_of
from pipeline_guardian.rules.signals.loads import pipes_with_forgotten_loads
from pipeline_guardian.rules.signals.streams import exposed_read

NEW_RUN = "a new successful run"
NEW_ROW = "its new SHOW row"
NEW_LOAD = "a new load in its copy history"


def has_succeeded(context: InvariantContext) -> Answer:
    new = context.new
    good = [event for event in new if event.outcome is Outcome.SUCCEEDED and not event.failure]
    if not good or good[-1] is not new[-1] or len(good) < context.params.get("runs", 1):
        return None
    return f"{counted(len(good), 'new success')}, the last at {iso(good[-1].at)}"


def shown_by_a_new_run(check: str, statement: str, query: ObjectQuery, *fails_on: Code | Trait) -> Invariant:
    return Invariant(check, statement, query, shown=has_succeeded, needs=NEW_RUN, fails_on=fails_on)


TASK_SUCCEEDS = shown_by_a_new_run(
    "task_succeeds",
    "It has run again, and its latest run succeeded with no error returned.",
    queries.task_runs,
    Trait.FAILED,
)
TASK_ON_SCHEDULE = shown_by_a_new_run(
    "task_on_schedule",
    "It runs when it is due, and each run ends in time.",
    queries.task_runs,
    Code.TASK_STALLED,
    Code.TASK_OVERRUN,
)
REFRESH_SUCCEEDS = Invariant(
    "refresh_succeeds",
    "It has refreshed again, and its latest refresh succeeded.",
    queries.refreshes,
    shown=has_succeeded,
    needs="a new successful refresh",
    fails_on=(Code.DYNAMIC_REFRESH_FAILED,),
)


def _lag_within_target(context: InvariantContext) -> Answer:
    table = context.subject
    if not isinstance(table, DynamicTable) or (lag := lag_of(table)) is None:
        return None
    target, checked = context.facts.derived.target_of(table), table.data_checked_at or table.seen_at or 0.0
    if target is None:  # with no target, a new refresh is all that can be asked
        return has_succeeded(context) if table.scheduler_disabled or table.downstream else None
    return f"its data is {spoken(lag)} old, against {spoken(target)}" if checked > context.since else None


def _target(finding: Finding, facts: Facts) -> dict[str, Any]:
    target = facts.derived.target_of(finding.subject) if isinstance(finding.subject, DynamicTable) else None
    return {"target_seconds": None if target is None else round(target)}


LAG_WITHIN_TARGET = Invariant(
    "lag_within_target",
    "Its lag is within its target.",
    queries.show,
    shown=_lag_within_target,
    needs="its target and its new data timestamp",
    fails_on=(Code.LAG_BREACH,),
    params=_target,
)


def _is_started(context: InvariantContext) -> Answer:
    started = isinstance(context.subject, Runner) and context.subject.suspended is False and context.listed_anew
    return "it is started" if started else None


NOT_SUSPENDED = Invariant(
    "not_suspended",
    "It is not suspended.",
    queries.show,
    shown=_is_started,
    needs=NEW_ROW,
    fails_on=(Trait.SUSPENDED,),
)


def _inputs_deliver(context: InvariantContext) -> Answer:
    pipeline, ran_at = context.facts.pipeline, last_current(context.subject)
    for node in context.params.get("upstream", ()):
        if node not in pipeline.graph:
            return None
        source = pipeline[node]
        if stop := context.facts.stop_of(source):
            return Broken(f"{stop.code} on {node}")
        resumed = context._replace(subject=source)
        first = next((event.at for event in resumed.new if event.outcome is not Outcome.FAILED), None)
        if isinstance(source, Stream) and resumed.listed_anew and source.stale is False:
            first = source.created_on
        if first is None or ran_at is None or ran_at < first:
            return None
    return f"it ran at {iso(ran_at)}, after its inputs resumed" if ran_at and ran_at > context.since else None


INPUTS_DELIVER = Invariant(
    "inputs_deliver",
    "It has run since everything upstream began to deliver.",
    queries.history,
    shown=_inputs_deliver,
    needs="a new run upstream, then one of its own",
    fails_on=(Code.LAG_INHERITED, Code.TASK_RAN_ON_STALE_INPUT),
    params=lambda finding, _: {"upstream": list(finding.signal.related)},
)


def _pipe_running(context: InvariantContext) -> Answer:
    status = context.subject.status if isinstance(context.subject, Pipe) else None
    running = status and status.state == "RUNNING" and (status.checked_at or 0.0) > context.since
    return "it is RUNNING" if running else None


PIPE_RUNNING = Invariant(
    "pipe_running",
    "It is RUNNING, with no file pending for long.",
    queries.pipe_status,
    shown=_pipe_running,
    needs="its new status",
    fails_on=(Trait.DOES_NOT_RUN, Code.PIPE_BACKLOG),
)


def _pipe_loads(context: InvariantContext) -> Answer:
    loaded = [event for event in context.new if isinstance(event, Load) and event.added_rows]
    return f"it loaded a file at {iso(loaded[-1].at)}" if loaded else None


PIPE_LOADS = Invariant(
    "pipe_loads",
    "It has loaded a new file.",
    queries.loads,
    shown=_pipe_loads,
    needs=NEW_LOAD,
    fails_on=(Trait.DOES_NOT_RUN, Code.PIPE_NOTIFICATION_GAP),
)


def _files_loaded(context: InvariantContext) -> Answer:
    tables = [table for table in tables_of(context.subject, context.facts) if isinstance(table, Table)]
    loaded = {short_hash(path) for table in tables for path in table.loads.paths}
    files, covers = set(context.params.get("files", ())), False
    if isinstance(context.subject, Loaded) and context.onset:
        covers = (context.subject.loads.since or context.since) <= context.onset
    if files and files <= loaded and (covers or len(files) >= context.params.get("count", 0)):
        return "each refused file has since loaded"
    return None


def _refused_files(finding: Finding, _: Facts) -> dict[str, Any]:
    loads = finding.subject.loads if isinstance(finding.subject, Loaded) else LoadHistory()
    refused = (loads.failed, loads.partial)
    files = sorted({short_hash(load.path) for tally in refused for load in tally.sample})
    return {"files": files, "count": len(files) + sum(tally.count - len(tally.sample) for tally in refused)}


FILES_LOADED = Invariant(
    "files_loaded",
    "Each refused file has since been loaded whole.",
    queries.loads,
    shown=_files_loaded,
    needs="each file's new load",
    fails_on=(Trait.LOSES_DATA,),
    params=_refused_files,
    restores_rows=True,
    overruled_by=backfill_recorded,
)


def _no_repeats(context: InvariantContext) -> Answer:
    tables = [table for table in tables_of(context.subject, context.facts) if isinstance(table, Table)]
    if again := [second for table in tables for _, second in table.loads.repeats.sample if second.at > context.since]:
        return Broken(f"a file added rows a second time at {iso(again[-1].at)}")
    pipes = [pipe for table in tables for pipe in context.facts.pipeline.before(table, Pipe)]
    loaders = [obj for obj in (context.subject, *tables, *pipes) if isinstance(obj, Loaded)]
    loaded = any(context._replace(subject=loader).new for loader in loaders)
    only_counted = any(loader.loads.rolled_up for loader in loaders)
    forgotten = any(pipes_with_forgotten_loads(table, context.facts) for table in tables)
    return "no new load repeats a file in the history" if loaded and not only_counted and not forgotten else None


NO_REPEATED_FILES = Invariant(
    "no_repeated_files",
    "No file adds rows twice from now on.",
    queries.repeated_files,
    shown=_no_repeats,
    needs=f"{NEW_LOAD} (for a recreated pipe, in ACCOUNT_USAGE.COPY_HISTORY)",
)


def _no_duplicates(context: InvariantContext) -> Answer:
    tables = tables_of(context.subject, context.facts)
    new = [[row for row in table.counts.duplicates if (row.checked_at or 0.0) > context.since] for table in tables]
    if duplicates := sum(row.count for rows in new for row in rows):
        return Broken(f"{duplicates:,} duplicates were counted")
    return "a new count finds none" if new and all(new) else None


NO_DUPLICATES = Invariant(
    "no_duplicates",
    "A new count by its key finds no duplicate.",
    DUPLICATES,
    shown=_no_duplicates,
    needs="a new duplicate count",
)


def _commits_last(context: InvariantContext) -> Answer:
    body = context.facts.pipeline.bodies.get(context.subject.id)
    if isinstance(context.subject, Task) and exposed_read(context.subject, context.facts):
        return Broken("its read of the stream still commits before a statement that can fail")
    return "its SQL commits the read last" if body and body.visible else None


CONSUMES_ATOMICALLY = Invariant(
    "consumes_atomically",
    "No statement can fail after its read of a stream has committed.",
    queries.ddl,
    shown=_commits_last,
    needs="its SQL, procedures included",
)


def _is_shown_idempotent(context: InvariantContext) -> Answer:
    return "it is shown idempotent" if is_idempotent(context.subject, context.facts) else None


IDEMPOTENT = Invariant(
    "idempotent",
    "Running the same window twice is shown to change nothing.",
    queries.ddl,
    shown=_is_shown_idempotent,
    needs="idempotent = true in the settings, or such SQL",
    fails_on=(Code.IDEMPOTENCY_UNPROVEN,),
    applies=lambda finding: finding.subject.replay is not None,
    settled_by_its_query=False,
)


def _stream_fresh(context: InvariantContext) -> Answer:
    stream, now = context.subject, context.facts.now or 0.0
    if not isinstance(stream, Stream) or stream.stale is not False or not stream.stale_after or not context.listed_anew:
        return None
    had_longer = stream.stale_after - (stream.created_on or 0.0) > thresholds.URGENT
    if had_longer and stream.stale_after - now < thresholds.URGENT:
        return Broken(f"stale_after is {iso(stream.stale_after)}")
    return f"it is not stale until {iso(stream.stale_after)}"


STREAM_FRESH = Invariant(
    "stream_fresh",
    "It is not stale, and stale_after is over 48 hours away.",
    queries.show,
    shown=_stream_fresh,
    needs=NEW_ROW,
    fails_on=(Code.STREAM_STALE,),
)


def _as_before(context: InvariantContext) -> Answer:
    amounts, usual = context.facts.derived.meters.by_hour(context.subject), context.params.get("usual", 0)
    most = max((amount for start, amount in amounts.items() if start + HOUR > context.since), default=0)
    enough = most > 0 and most > (1 - context.facts.settings.thresholds.volume_drop) * usual
    return f"it delivered {most:,} in an hour, where {usual:,} was usual" if enough else None


def _usual_volume(finding: Finding, facts: Facts) -> dict[str, Any]:
    onset = finding.signal.onset or 0.0
    earlier = [amount for start, amount in facts.derived.meters.by_hour(finding.subject).items() if start < onset]
    return {"usual": median_low(earlier or [0])}


DELIVERS_AS_BEFORE = Invariant(
    "delivers_as_before",
    "It delivers again, at about its old volume.",
    queries.history,
    shown=_as_before,
    needs="an hour of its usual volume",
    fails_on=(Trait.SOURCE_WENT_QUIET,),
    params=_usual_volume,
)


def has_not_failed(context: InvariantContext) -> Answer:
    latest = context.new[-context.params.get("runs", 1) :]
    if failed := [event for event in latest if event.outcome is not Outcome.SUCCEEDED]:
        return Broken(f"it went wrong again at {iso(failed[-1].at)}")
    return has_succeeded(context)


def is_consumed(context: InvariantContext) -> Answer:
    stream = context.subject
    consumers = [task for task in context.facts.derived.uses[stream.id].consumers if not task.suspended]
    return f"{consumers[0].id} consumes it" if consumers and (context.listed_anew or not stream.deployed) else None


def is_seen_anew(context: InvariantContext) -> Answer:
    return "its definition no longer has the fault" if context.listed_anew or not context.subject.deployed else None


def shown_by_a_new_row(check: str, statement: str, *fails_on: Code | Trait) -> Invariant:
    return Invariant(check, statement, queries.show, shown=is_seen_anew, needs=NEW_ROW, fails_on=fails_on)
