"""What a schema or a database held, when the change creates it anew and does not create those again."""

from collections.abc import Iterator

from pipeline_guardian.impacts.losses.suspensions import runs_today
from pipeline_guardian.impacts.transition import Forecast, Transition, forecast
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import Object, Pipe, Runner, Stream, Table, View
from pipeline_guardian.projects.deployment.catalog import AppliedChange, key_of
from pipeline_guardian.projects.deployment.containers import not_created_again
from pipeline_guardian.rules.engine.facts import listing


def lost_with_their_container(transition: Transition) -> Iterator[tuple[Object, Forecast]]:
    """Dropping one for good is a retirement. One that is created again is meant to stay in use."""
    nodes = {key_of(obj): obj for obj in transition.after.pipeline.all(Object)} if transition.catalog.emptied else {}
    for made, drops in not_created_again(transition.catalog):
        lost = [(nodes[drop.key], deployed) for drop in drops if (deployed := transition.deployed_under(drop.key))]
        for obj, deployed in lost:
            if isinstance(obj, Stream):
                fate = "The changes that nobody has read yet will be lost."
                yield obj, _dropped(Code.CHANGE_LOSES_DATA, made, f"the stream {obj.id}", fate, transition)
            elif isinstance(obj, Runner | Pipe) and runs_today(deployed, transition):
                what, fate = f"the {obj.kind.noun} {obj.id}", "It will not run again."
                yield obj, _dropped(Code.CHANGE_BREAKS_READER, made, what, fate, transition)
        if tables := [table for table, _ in lost if isinstance(table, Table)]:
            what, fate = f"the table{'s' * (len(tables) > 1)} {listing(tables)}", "The rows will be lost."
            yield tables[0], _dropped(Code.CHANGE_LOSES_DATA, made, what, fate, transition)
        if views := [view for view, _ in lost if isinstance(view, View)]:
            what, fate = f"the view{'s' * (len(views) > 1)} {listing(views)}", "Queries that use those names will fail."
            yield views[0], _dropped(Code.CHANGE_BREAKS_READER, made, what, fate, transition)


def _dropped(code: Code, made: AppliedChange, what: str, fate: str, transition: Transition) -> Forecast:
    change = made.change
    name = transition.after.mention(change.name)
    verb = "replaces" if change.action is Action.REPLACE else "drops and recreates"
    said = f"{verb} the {change.domain} {name}. That drops {what}, which the change does not create again. {fate}"
    form = f"To keep {what}, create {name} with IF NOT EXISTS, and change it with ALTER."
    return forecast(code, Severity.HIGH, Cause.SOURCE_REPLACED, made, said, form).with_state("will be dropped")
