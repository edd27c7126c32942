"""Chooses the query that finds the rows behind an error."""

from pipeline_guardian.flow.feeds import MOST_STEPS
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause, Failure
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import DynamicTable, Pipe, Task
from pipeline_guardian.model.statements import Statement, Verb
from pipeline_guardian.model.times import DAY, HOUR
from pipeline_guardian.recovery.context import FixContext, StepText
from pipeline_guardian.sql.masking.rewriting import Rewrite
from pipeline_guardian.sql.quoting import identifier, literal, timestamp
from pipeline_guardian.sql.scanner import scan
from pipeline_guardian.sql.tokens import Tokens, tokenize

_VALIDATE_REACH = 14 * DAY - HOUR
_VIEWER = "a role with SELECT on its sources"


def find_bad_rows(context: FixContext) -> StepText | None:
    from pipeline_guardian.sql.trees.bad_rows import query_for  # sqlglot is slow to import

    subject, signal = context.subject, context.finding.signal
    failure, onset = signal.failure or Failure(), signal.onset
    found = [answer for sql in _statements(context) if (answer := query_for(sql, failure, onset))]
    if len(found) != 1:
        return _rejected_by_a_copy(context)
    what, query = found[0]
    return StepText(f"Find the {what} that {subject.id} fails on.", sql=query, sql_role=_VIEWER)


def _statements(context: FixContext) -> list[Rewrite]:
    """Those that may have failed."""
    subject, facts = context.subject, context.facts
    if isinstance(subject, DynamicTable):
        tokens = Tokens(tokenize(text := subject.definition or ""))
        start = tokens.find(0, "AS") if tokens.word(0) == "CREATE" else -1
        statements = [] if start is None else list(scan(text[tokens[start + 1].offset :], subject.name[:-1]))
    else:
        body = facts.pipeline.bodies.get(subject.id)
        place = facts.derived.failing_statement(subject, subject.history.latest if isinstance(subject, Task) else None)
        reading = [statement for statement in body.statements if statement.reads] if body else []
        statements = [place.statement] if place else reading if len(reading) <= MOST_STEPS else []
    readable = (
        statement for statement in statements if statement.verb is not Verb.LOAD and _can_be_read(statement, context)
    )
    return list(filter(None, (context.rewrite(statement, subject) for statement in readable)))


def _can_be_read(statement: Statement, context: FixContext) -> bool:
    """A temporary table ended with the run, and a stale stream gives only an error."""
    facts, body = context.facts, context.facts.pipeline.bodies.get(context.subject.id)
    sources = filter(None, map(facts.pipeline.find, statement.reads))
    is_temporary = body is not None and not body.temporary.isdisjoint(statement.reads)
    return not is_temporary and not any(facts.found(source, Code.STREAM_STALE) for source in sources)


def _rejected_by_a_copy(context: FixContext) -> StepText | None:
    task, signal = context.subject, context.finding.signal
    body = context.facts.pipeline.bodies.get(task.id)
    only = body.statements[0] if body and len(body.statements) == 1 else None
    if only is None or only.verb is not Verb.LOAD or not only.writes or signal.cause is Cause.SQL_ERROR:
        return None
    return _validate(only.writes[0], signal.query_id, task.id)


def _validate(table: Name, query_id: str | None, loader: str) -> StepText:
    job = literal(query_id) if query_id else "'<the query id of the COPY>'"
    return StepText(
        f"List the rows that were rejected for {loader}. If ON_ERROR is ABORT_STATEMENT this returns nothing, so run"
        " the COPY with VALIDATION_MODE = RETURN_ERRORS.",
        sql=f"SELECT * FROM TABLE(VALIDATE({identifier(table)}, JOB_ID => {job}))",
        sql_role="the role that ran the COPY",
    )


def validate_the_load(context: FixContext) -> StepText | None:
    loader, signal = context.subject, context.finding.signal
    if signal.cause not in (Cause.DATA_FORMAT, Cause.CONSTRAINT, Cause.SCHEMA_CHANGE):
        return None
    if not isinstance(loader, Pipe):
        return _validate(loader.name, None, loader.id)
    now = context.facts.now or signal.onset or 0.0
    start = timestamp(max((signal.onset or 0.0) - HOUR, now - _VALIDATE_REACH))
    call = f"VALIDATE_PIPE_LOAD(PIPE_NAME => {literal(identifier(loader.name))}, START_TIME => {start})"
    return StepText(
        f"List the rows that {loader.id} rejected. Do it before recreating the pipe, which erases them.",
        sql=f"SELECT * FROM TABLE(SNOWFLAKE.INFORMATION_SCHEMA.{call})",
        sql_role="the pipe's owner",
    )
