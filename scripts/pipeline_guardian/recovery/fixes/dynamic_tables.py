"""Resumes dynamic tables, and gives one a target."""

from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.objects import DynamicTable, Object
from pipeline_guardian.recovery.situation import Situation, Written, owner_of
from pipeline_guardian.rules.advice.causes import how_to_keep
from pipeline_guardian.rules.engine.facts import listing
from pipeline_guardian.rules.engine.finding import Trait
from pipeline_guardian.sql.quoting import identifier


def _resumed_with_it(situation: Situation) -> list[Object]:
    """RESUME cascades to every dynamic table downstream that was not suspended by hand."""
    facts = situation.facts

    def suspended_below(each: Object) -> list[Object]:
        found = (
            facts.found(one, Trait.SUSPENDED) for one in facts.pipeline.readers(each) if isinstance(one, DynamicTable)
        )
        return [one.subject for one in found if one and one.signal.cause is Cause.UPSTREAM]

    reached = facts.pipeline.spread([(situation.subject, None)], suspended_below)
    return [
        facts.pipeline[node]
        for node in sorted(reached, key=facts.pipeline.rank.__getitem__)
        if node != situation.subject.id
    ]


def resume_the_table(situation: Situation) -> Written:
    """A manual refresh works while it is suspended, and a failed one does not count towards another suspension."""
    table, name = situation.subject, identifier(situation.subject.name)
    resume, role = f"ALTER DYNAMIC TABLE {name} RESUME", owner_of(table, "dynamic table")
    followers = _resumed_with_it(situation)
    them = "it" if len(followers) == 1 else "them"
    cascade = f" That resumes {listing(followers)} too, unless somebody suspended {them} by hand." if followers else ""
    if situation.finding.signal.cause is not Cause.AUTO_SUSPENDED:
        return Written(f"Resume {table.id}.{cascade}", [resume], role)
    action = f"Refresh {table.id} by hand to test the fix, and then resume it.{cascade}"
    return Written(action, [f"ALTER DYNAMIC TABLE {name} REFRESH", resume], role)


def set_a_target_lag(situation: Situation) -> Written:
    lag = situation.variables.ask("its target lag, in quotes")
    statement = f"ALTER DYNAMIC TABLE {identifier(situation.subject.name)} SET TARGET_LAG = {lag}"
    return Written(operations=[statement], role=owner_of(situation.subject, "dynamic table"))


def keep_the_inputs(situation: Situation) -> Written:
    table, suspect = situation.subject, situation.suspect
    inputs = situation.facts.pipeline.before(table, Object)
    changed = [each for each in inputs if suspect and each.name == suspect.lead.use.name] or inputs
    ways = dict.fromkeys(how_to_keep(domain_of(each.kind)) for each in changed)
    return Written(f"Stop replacing {listing(changed)}: {', or '.join(ways)}.") if changed else Written()
