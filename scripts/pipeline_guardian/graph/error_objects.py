"""The objects that an error names, and the privileges that the failing object needs on them."""

import re
from collections.abc import Iterator, Sequence

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.failures import Cause, Failure
from pipeline_guardian.model.names import Name, may_be_the_same, name_as_given
from pipeline_guardian.model.objects import Object, Pipe, Runner
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import Statement, Verb
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.sql.ddl.subjects import in_full

_DOMAINS = {
    **{domain.value: domain.namespace for domain in Domain},
    "object": Domain.TABLE,
    "format": Domain.FILE_FORMAT,
    "monitor": Domain.MONITOR,
}
_RELATIONS = {
    Domain.TABLE: Relation.READS | Relation.WRITES | Relation.STREAMS_FROM,
    Domain.WAREHOUSE: Relation.RUNS_ON,
    Domain.MONITOR: Relation.RUNS_ON,
    Domain.ROLE: Relation.RUNS_AS,
    Domain.SCHEMA: Relation.LIVES_IN,
    Domain.DATABASE: Relation.LIVES_IN,
    **dict.fromkeys((Domain.STAGE, Domain.FILE_FORMAT, Domain.INTEGRATION), Relation.LOADS_WITH),
}
_TO_WRITE = {
    Verb.INSERT: ("INSERT",),
    Verb.LOAD: ("INSERT",),
    Verb.UPDATE: ("UPDATE",),
    Verb.DELETE: ("DELETE",),
    Verb.TRUNCATE: ("TRUNCATE",),
}
_MERGE_ACTIONS = regex(r"\bTHEN\s+(INSERT|UPDATE|DELETE)\b", re.IGNORECASE)


def named_in(failure: Failure, subject: Object, uses: Sequence[Use]) -> list[Use]:
    """Each as the subject is known to use it. Where its SQL is hidden, the error itself shows that it does."""
    named: list[Use] = []
    for noun, said in failure.names:
        domain, name = _DOMAINS.get(noun.lower()), name_as_given(said.partition("(")[0].lstrip("@") or said)
        is_itself = may_be_the_same(name, subject.name) and domain is uses[0].domain.namespace
        if domain is None or (is_itself and "dynamic table" in failure.message.lower()):
            continue
        matching = [use for use in uses if use.domain.namespace is domain and may_be_the_same(use.name, name)]
        # A privilege error gives the last part alone, wherever the object is.
        full = name if failure.cause is Cause.PRIVILEGE else in_full(name, domain, subject.name[:-1])
        named += matching or [Use(_RELATIONS.get(domain, Relation.CALLS), domain, full)]
    return list(dict.fromkeys(named))


def warehouse_refused(failure: Failure | None, subject: Object) -> str | None:
    """The error for a task that may not use its warehouse does not name it."""
    is_about_it = failure is not None and "task's warehouse" in failure.message.lower()
    return subject.warehouse if is_about_it and isinstance(subject, Runner) else None


def privileges_needed(use: Use, subject: Object, statements: Sequence[Statement]) -> list[str]:
    if use.domain.namespace is not Domain.TABLE:
        return ["EXECUTE TASK", "EXECUTE MANAGED TASK"] if use.domain is Domain.ACCOUNT else ["USAGE"]
    if use.relation is not Relation.WRITES:
        return ["SELECT"]
    needed = ["SELECT", "INSERT"] if isinstance(subject, Pipe) else list(_to_write(use.name, statements))
    return list(dict.fromkeys(needed or ["INSERT"]))


def _to_write(table: Name, statements: Sequence[Statement]) -> Iterator[str]:
    for statement in (writer for writer in statements if table in writer.writes):
        if statement.verb is Verb.MERGE:
            yield from (verb.upper() for verb in _MERGE_ACTIONS.findall(statement.source) or ("INSERT", "UPDATE"))
        else:
            yield from _TO_WRITE.get(statement.verb, ("OWNERSHIP",))
            yield from ["DELETE"] if statement.verb is Verb.INSERT and statement.clears else ()
