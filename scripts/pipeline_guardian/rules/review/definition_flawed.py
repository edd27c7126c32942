"""DEFINITION_FLAWED: its checks, its recovery, and what must hold afterwards."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

from pipeline_guardian.evidence.privacy.value_shapes import MASK
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.graph.statement_log import WRITES
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import LoadHistory, Outcome
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Stream, Table, Task, View
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import ADDS_NO_ROWS, ADVANCES_STREAMS, Location, Statement, Verb
from pipeline_guardian.model.times import iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_row
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.needs import the_dataset
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.sql.tokens import tokenize

_PATH, _DELETE = "has a path that matches a sibling folder", "can delete rows that it has not read"
_WHEN, _NULL = "waits on a stream that it does not read", "has a comparison with NULL that is never true"
_MAY_COMPARE = regex(r"(?i)[=>]\s*+NULL\b")
_OPENS_A_CONDITION = ("WHERE", "ON", "HAVING", "QUALIFY", "WHEN")
_ENDS_A_CONDITION = ("SET", "SELECT", "THEN", "ORDER", "GROUP", ";")


def _flaw(state: str, evidence: str, harm: str | None, *related: Object) -> Signal:
    return Signal(
        Severity.HIGH if harm else Severity.MEDIUM,
        Cause.SQL_ERROR,
        f"{evidence} {harm}" if harm else evidence,
        unknowns=() if harm else ("Whether it has done harm yet.",),
        related=tuple(other.id for other in related),
        state=state,
    )


def _stray_files(location: Location | None, loads: LoadHistory, sibling: Pipe | None) -> Signal | None:
    """A prefix of many folders, such as a year, is meant. One that is a folder's whole name is not."""
    if location is None or not location.path or location.path.endswith("/") or MASK in location.path:
        return None
    ends = [(load, f"/{load.path}".partition(f"/{location.path}")[2]) for load in loads.every_load if load.added_rows]
    stray = [load for load, rest in ends if "/" in rest and not rest.startswith("/")]
    if not stray or not (sibling or any(rest.startswith("/") for _, rest in ends)):
        return None
    evidence = "its path has no closing slash, so it also matches folders whose names only begin the same way."
    harm = f"It has loaded {counted(len(stray), 'file')} from those, the first at {iso(stray[0].at)}."
    return replace(_flaw(_PATH, evidence, harm), onset=stray[0].when, file=stray[-1].path, source="copy_history")


def _open_path(pipe: Pipe, facts: Facts) -> Iterator[Signal | None]:
    sibling = facts.derived.sibling_pipes.get(pipe.id)
    if not facts.found(pipe, Code.PIPE_PATH_OVERLAP):
        yield _stray_files(pipe.location, pipe.loads, sibling)
    if sibling and not pipe.pattern:
        evidence = f"its path has no closing slash, so it also matches the files of {sibling.id}, for another table."
        yield _flaw(_PATH, evidence, None, sibling)


def _open_paths(task: Task, facts: Facts) -> Iterator[Signal | None]:
    copies = [step for step in facts.pipeline.statements_of(task) if step.verb is Verb.LOAD and step.writes]
    for step in copies:
        table = facts.pipeline.find(step.writes[0])
        is_its_only_copy = sum(other.writes == step.writes for other in copies) == 1
        if isinstance(table, Table) and is_its_only_copy and len(facts.pipeline.before(table, Object)) == 1:
            yield _stray_files(step.location, table.loads, None)


def _read_by(step: Statement, facts: Facts) -> list[Object]:
    return facts.pipeline.behind_views(filter(None, map(facts.pipeline.find, step.reads)), Object)


def _deleted_unread(table: Object, read: Statement, delete: Statement, facts: Facts) -> list[tuple[float, int]]:
    """When rows were committed between the start of the read and the start of the delete, and how many."""
    log, target = facts.derived.statements, facts.pipeline.find(read.writes[0]) if read.writes else None
    reads = log.on(target, *WRITES, "OVERWRITE", "REPLACE") if target else []
    pairs, previous = [], 0.0
    for entry in log.on(table, "DELETE", "TRUNCATE"):
        place = bisect_left(reads, entry.at, key=lambda other: other.at)
        pairs += [(reads[place - 1], entry)] if place and reads[place - 1].at > previous else []
        previous = entry.at
    landed = facts.derived.meters.rows_between(table, [(first.at, second.at) for first, second in pairs])
    # With a WHERE, only the counts show that it took them. A read that drops repeats always writes fewer.
    surplus = [0 if first.rows is None else (second.query.deleted or 0) - first.rows for first, second in pairs]
    calm = [extra for extra, rows in zip(surplus, landed, strict=True) if not rows]
    counts_agree = bool(calm) and not any(calm)
    return [
        (second.at, rows if delete.clears else extra)
        for (_, second), rows, extra in zip(pairs, landed, surplus, strict=True)
        if rows and (delete.clears or extra == rows or (counts_agree and 0 < extra < rows))
    ]


def _deletes_after_reading(task: Task, facts: Facts) -> Iterator[Signal]:
    """Each statement sees what was committed before it began, inside a transaction too."""
    pipeline = facts.pipeline
    steps = pipeline.statements_of(task, with_handlers=False)
    # A DELETE that joins to another table takes only the rows that it finds there.
    deletes = [(place, step) for place, step in enumerate(steps) if step.verb in ADDS_NO_ROWS and step.writes]
    deletes = [
        (place, step) for place, step in deletes if step.verb is not Verb.DDL and set(step.reads) <= set(step.writes)
    ]
    if not deletes:
        return
    above = [step for parent in pipeline.parents(task) for step in pipeline.statements_of(parent, with_handlers=False)]
    reads = {
        source.id: (place, step)
        for place, step in reversed(list(enumerate([*above, *steps], -len(above))))
        if step.verb in ADVANCES_STREAMS and step.verb not in ADDS_NO_ROWS
        for source in _read_by(step, facts)
        if source not in map(pipeline.find, step.writes)
    }
    for place, delete in {(delete.writes, delete.clears): (place, delete) for place, delete in deletes}.values():
        table = pipeline.find(delete.writes[0])
        if table is None or table.id not in reads or reads[table.id][0] > place or reads[table.id][1].excludes(delete):
            continue
        lost = _deleted_unread(table, reads[table.id][1], delete, facts)
        pipes = [pipe for pipe in pipeline.before(table, Pipe) if is_live(pipe, pipeline)]
        evidence = (
            f"it deletes from {table.id} after that table is read, while {listing(pipes) or 'another job'} loads it."
        )
        if lost:
            harm = (
                f"In {counted(len(lost), 'run')}, {counted(sum(rows for _, rows in lost), 'row')} arrived between the"
                f" two statements and went unread, first at {iso(lost[0][0])}."
            )
            yield replace(_flaw(_DELETE, evidence, harm, table), onset=lost[0][0], source="query_history")
        elif pipes and delete.clears:
            yield _flaw(_DELETE, f"{evidence} Rows that arrive between the two statements are lost.", None, table)


def _wrong_stream(task: Task, facts: Facts) -> Iterator[Signal]:
    pipeline, body = facts.pipeline, facts.pipeline.bodies.get(task.id)
    if not (task.condition and task.condition.any_stream_opens and body and body.visible):
        return
    tested = [pipeline.find(name) for name in task.condition.streams]
    read = pipeline.inputs(task, Stream)
    root = pipeline.root_of(task)
    # A root may wait on a stream for the tasks below it.
    users = (user for stream in tested if stream for user in facts.derived.uses[stream.id].consumers)
    if not read or None in tested or any(stream in read for stream in tested):
        return
    if any(pipeline.root_of(user) is root for user in users):
        return
    runs, harm = task.history.recent[-thresholds.EMPTY_RUNS :], None
    if len(runs) == thresholds.EMPTY_RUNS and all(run.outcome is Outcome.SKIPPED for run in runs):
        success = task.history.last_success
        span = success.finished if success else task.created_on or 0.0, runs[-1].at
        sources = (table for stream in read for table in pipeline.inputs(stream, Table))
        if rows := sum(facts.derived.meters.rows_between(table, [span])[0] for table in sources):
            harm = f"Its runs are skipped while at least {counted(rows, 'row')} wait."
    evidence = f"its WHEN tests {listing(filter(None, tested))}, but its SQL reads {listing(read)}."
    yield _flaw(_WHEN, evidence, harm, *read)


def _compares_with_null(text: str | None) -> bool:
    """In a condition. In a SET, the same words assign."""
    tokens = tokenize(text) if text and _MAY_COMPARE.search(text) else []
    in_condition = [False]
    for place, token in enumerate(tokens):
        if token.word == "(":
            in_condition.append(in_condition[-1])
        elif token.word == ")" and len(in_condition) > 1:
            in_condition.pop()
        elif token.word in (*_OPENS_A_CONDITION, *_ENDS_A_CONDITION):
            in_condition[-1] = token.word in _OPENS_A_CONDITION
        elif token.word == "NULL" and in_condition[-1] and tokens[place - 1].word in ("=", ">"):
            return True
    return False


def _null_comparisons(subject: Task | DynamicTable | View, facts: Facts) -> Iterator[Signal]:
    evidence = "a condition compares a value with NULL by an operator such as = or <>, which is never true."
    if not isinstance(subject, Task):
        yield from [_flaw(_NULL, evidence, None)] if _compares_with_null(subject.definition) else ()
        return
    for step in facts.pipeline.statements_of(subject):
        if _compares_with_null(step.source):
            target = facts.pipeline.find(step.writes[0]) if step.writes else None
            latest = (
                facts.derived.statements.on(target, *WRITES, "OVERWRITE")[-thresholds.EMPTY_RUNS :] if target else []
            )
            is_idle = len(latest) == thresholds.EMPTY_RUNS and all(entry.rows == 0 for entry in latest)
            read = _read_by(step, facts) if is_idle else []
            sources = [*read, *(table for stream in read for table in facts.pipeline.inputs(stream, Table))]
            had_input = any(
                facts.derived.meters.rows_between(source, [(latest[0].at, latest[-1].at)])[0] for source in sources
            )
            yield _flaw(
                _NULL, evidence, "Its latest runs wrote no rows, while its source got some." if had_input else None
            )


def _flawed(subject: Task | Pipe | DynamicTable | View, facts: Facts) -> Signal | None:
    if subject.deployed and not isinstance(subject, View) and not is_live(subject, facts.pipeline):
        return None
    found: list[Signal | None] = []
    if isinstance(subject, Pipe):
        found += _open_path(subject, facts)
    else:
        found += _null_comparisons(subject, facts)
    if isinstance(subject, Task):
        found += (*_deletes_after_reading(subject, facts), *_wrong_stream(subject, facts), *_open_paths(subject, facts))
    return max(filter(None, found), key=lambda signal: signal.severity, default=None)


def _is_drained_by_hidden_sql(subject: Object, facts: Facts) -> bool:
    tables = facts.pipeline.after(subject, Table) if isinstance(subject, Pipe) else []
    hidden = (table for table in tables if table.name[:-2] in facts.derived.databases_with_hidden_sql)
    return any(len(facts.derived.statements.on(table, "DELETE", "TRUNCATE")) > thresholds.SURVIVED for table in hidden)


def _is(state: str) -> Callable[[Finding, Facts], bool]:
    return lambda finding, _: finding.signal.state == state


def _shortfalls(finding: Finding, facts: Facts) -> Candidates:
    """They have the onset, and so the change. A flaw that keeps rows out belongs in their incident."""
    if finding.signal.state in (_WHEN, _NULL):
        fed = [finding.subject, *facts.pipeline.after(finding.subject, Table)]
        found = found_on(fed, facts, Trait.WRITES_NOTHING, Trait.FLOW_BROKE, Trait.SOURCE_WENT_QUIET)
        yield from (other for other in found if other and other.signal.cause is not Cause.UPSTREAM)


RULE = Rule(
    Code.DEFINITION_FLAWED,
    (Task, Pipe, DynamicTable, View),
    _flawed,
    stage=Stage.FAILURES,
    judges_design=True,
    source="its SQL",
    needs=(
        the_dataset(
            "procedures",
            "A task's SQL is hidden, so nothing shows whether the rows of these pipes are read before they are deleted",
            unmet=_is_drained_by_hidden_sql,
        ),
    ),
    explained_by=_shortfalls,
    headline="has a definition that is wrong as written",
    meaning="Its SQL raises no error and does the wrong thing: a path matches a sibling folder, a table is read and"
    " then deleted from while something else loads it, a WHEN tests none of the streams that the task reads, or a"
    " condition compares with NULL.",
    severity="medium; high when the loads or the row counts show the harm",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "List the files that {name} loaded from outside its own folder.",
            queries.history,
            when=_is(_PATH),
        ),
        RecoveryStep(
            Phase.CHANGE,
            "End the path of {name} with a slash. Then clone its table, and remove the other folder's rows by file. A"
            " pipe must be recreated for this and forgets its loads, so refresh it only with MODIFIED_AFTER.",
            queries.ddl,
            risk="loss: files that arrive while a pipe is recreated are not loaded by themselves",
            stop_if="The other folder is meant to load here, or no column tells its rows from the right ones.",
            when=_is(_PATH),
        ),
        RecoveryStep(
            Phase.CHECK,
            "Compare the times of the loads with the runs of {name}. The rows of a file that loaded during a run may"
            " be only in that file, and in Time Travel.",
            queries.task_runs,
            when=_is(_DELETE),
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Have {name} copy a fixed batch aside, load from that, and delete only the rows that are in it. Or use a"
            " stream on the table. A transaction does not help. Then load the lost rows by key, never over newer ones.",
            queries.ddl,
            risk="loss: a new stream does not return the rows that are already in the table",
            stop_if="No key tells which rows the target has.",
            when=_is(_DELETE),
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Make the WHEN of {name} test the stream that its SQL reads. Leave that stream as it is: it has the rows.",
            queries.ddl,
            risk="cost: the next run takes in all that has waited",
            stop_if="The other stream is meant as the signal to start.",
            when=_is(_WHEN),
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Write the comparison in {name} with IS NULL or IS NOT NULL. Then check which rows it has left out.",
            queries.ddl,
            risk="loss: a DELETE or an UPDATE that matched nothing will now match rows",
            stop_if="You have not counted the rows that the corrected condition matches.",
            when=_is(_NULL),
        ),
    ),
    invariants=(
        shown_by_a_new_row("definition_sound", "Its definition no longer has the flaw.", Code.DEFINITION_FLAWED),
    ),
)
