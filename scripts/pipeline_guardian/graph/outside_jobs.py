"""Finds what routinely fills a table from outside, such as Fivetran, dbt or a person, by its statements."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pipeline_guardian.graph.statement_log import StatementLog
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.sql.scanner import scan

# A tool stages its rows in a temporary table or view, which may be built from another.
_MOST_STEPS = 8


class OutsideJob(NamedTuple):
    user: str
    last_write: Query
    # Its latest write of each kind, and those that built the temporary tables that these read.
    statements: tuple[Statement, ...]

    @property
    def reads(self) -> list[Name]:
        written = {name for statement in self.statements for name in statement.writes}
        return sorted({name for statement in self.statements for name in statement.reads} - written)


def outside_job(table: Object, log: StatementLog) -> OutsideJob | None:
    queries = [write.query for write in log.counted_writes(table)]
    user, count = next(iter(Counter(query.context.user for query in queries).most_common(1)), (None, 0))
    if not user or count < 2:
        return None
    own = [entry for entry in log.writes(table) if entry.query.context.user == user]
    latest = {entry.verb: entry.query for entry in own if entry.at >= own[-1].at - thresholds.ONE_DEPLOYMENT}
    last_write = next(query for query in reversed(queries) if query.context.user == user)
    return OutsideJob(user, last_write, tuple(_with_their_staging(list(latest.values()), log)))


def _with_their_staging(queries: list[Query], log: StatementLog) -> Iterator[Statement]:
    for query in queries:
        for statement in scan(query.source or "", query.context.scope):
            yield statement
            built = (log.builder_of_a_temporary(name) for name in statement.reads)
            queries += [other for other in built if other and other not in queries][: _MOST_STEPS - len(queries)]


def with_its_staging_name(table: Name) -> tuple[Name, Name]:
    """dbt fills an incremental model from a temporary relation of this name."""
    return table, (*table[:-1], f"{table[-1]}__DBT_TMP")
