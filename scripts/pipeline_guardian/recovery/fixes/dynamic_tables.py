"""Resumes dynamic tables, and gives one a target."""

from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.objects import DynamicTable, Object
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.rules.advice.causes import how_to_keep
from pipeline_guardian.rules.engine.facts import listing
from pipeline_guardian.sql.quoting import identifier


def _resumed_with_it(context: FixContext) -> list[Object]:
    """RESUME cascades to every dynamic table downstream that was not suspended by hand."""
    facts = context.facts

    def suspended_below(source: Object) -> list[Object]:
        readers = (reader for reader in facts.pipeline.readers(source) if isinstance(reader, DynamicTable))
        findings = (facts.found(reader, Trait.SUSPENDED) for reader in readers)
        return [finding.subject for finding in findings if finding and finding.signal.cause is Cause.UPSTREAM]

    reached = facts.pipeline.spread([(context.subject, None)], suspended_below)
    in_order = sorted(reached, key=facts.pipeline.rank.__getitem__)
    return [facts.pipeline[node] for node in in_order if node != context.subject.id]


def resume_the_table(context: FixContext) -> StepText:
    """A manual refresh works while it is suspended, and a failed one does not count towards another suspension."""
    table, name = context.subject, identifier(context.subject.name)
    resume, role = f"ALTER DYNAMIC TABLE {name} RESUME", owner_of(table, "dynamic table")
    followers = _resumed_with_it(context)
    them = "it" if len(followers) == 1 else "them"
    cascade = f" That resumes {listing(followers)} too, unless somebody suspended {them} by hand." if followers else ""
    if context.finding.signal.cause is not Cause.AUTO_SUSPENDED:
        return StepText(f"Resume {table.id}.{cascade}", [resume], role)
    action = f"Refresh {table.id} by hand to test the fix, and then resume it.{cascade}"
    return StepText(action, [f"ALTER DYNAMIC TABLE {name} REFRESH", resume], role)


def set_a_target_lag(context: FixContext) -> StepText:
    lag = context.variables.ask("its target lag, in quotes")
    statement = f"ALTER DYNAMIC TABLE {identifier(context.subject.name)} SET TARGET_LAG = {lag}"
    return StepText(operations=[statement], role=owner_of(context.subject, "dynamic table"))


def keep_the_inputs(context: FixContext) -> StepText:
    table, matched = context.subject, context.matched
    inputs = context.facts.pipeline.before(table, Object)
    changed = [source for source in inputs if matched and source.name == matched.candidate.use.name] or inputs
    ways = dict.fromkeys(how_to_keep(domain_of(source.kind)) for source in changed)
    return StepText(f"Stop replacing {listing(changed)}: {', or '.join(ways)}.") if changed else StepText()
