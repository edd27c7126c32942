"""The queries with a CHANGES clause, whose table loses its change history."""

from collections.abc import Iterator

from pipeline_guardian.impacts.object_sql import ObjectSql, Sql
from pipeline_guardian.impacts.transition import AffectedUse, Forecast, Transition, breaks
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.names import Name, qualify
from pipeline_guardian.model.objects import Object
from pipeline_guardian.sql.statements.relations import Reads
from pipeline_guardian.sql.tokens import HOLE, Tokens, tokenize


def changes_are_not_tracked(affected: AffectedUse, transition: Transition, sql: ObjectSql) -> Forecast | None:
    """A query with the CHANGES clause needs its table's history, back to where it starts."""
    subject, applied, pipeline = affected.subject, affected.applied, transition.after.pipeline
    named = (pipeline.find(name) for query in sql.after(subject) for name in _read_with_changes(query))
    if affected.use.name not in (table.name for table in pipeline.behind_views(filter(None, named), Object)):
        return None
    source = transition.name(Domain.TABLE, affected.use.name)
    is_certain = applied.change.action is Action.STOP_CHANGE_TRACKING
    is_a_new_table = applied.change.domain is Domain.TABLE and transition.catalog.made.get(applied.key) is applied
    if not (is_certain or is_a_new_table):
        return None
    said = f"{transition.does(applied)}, whose change history {subject.id} reads with the CHANGES clause."
    form = f"Keep CHANGE_TRACKING = TRUE on {source}, and change it in place."
    follows = transition.what_follows(subject, is_certain=is_certain)
    return breaks(applied, Cause.CHANGE_TRACKING, f"{said} {follows}", form, is_certain=is_certain)


def _read_with_changes(sql: Sql) -> Iterator[Name]:
    tokens = Tokens(tokenize(sql.text) if "CHANGES" in sql.text.upper() else [])
    for place, name in Reads(tokens, lambda _: HOLE, is_query=True).places.items():
        past_an_alias = range(place.stop, place.stop + 3)
        if any((tokens.word(at), tokens.word(at + 2)) == ("CHANGES", "INFORMATION") for at in past_an_alias):
            yield qualify(name, sql.scope)
