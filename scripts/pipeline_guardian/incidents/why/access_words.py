"""Says what the evidence makes of "does not exist or not authorized", and what to do about it."""

from collections.abc import Sequence

from pipeline_guardian.changes.access import MissingPrivilege, NeededGrant
from pipeline_guardian.changes.inventory import CONTAINERS, InventoryEntry
from pipeline_guardian.changes.namesakes import Misnamed
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import readable
from pipeline_guardian.model.wording import listed
from pipeline_guardian.rules.engine.facts import Facts


def _label(domain: Domain, name: Name, facts: Facts) -> str:
    node = facts.pipeline.find(name) if domain.namespace is Domain.TABLE else None
    if node:
        return node.id
    return f"the {domain} {facts.mention(name)}" if domain in CONTAINERS else facts.mention(name)


def _opening(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:] if sentence.startswith("the ") else sentence


def lack_sentence(lack: MissingPrivilege, facts: Facts) -> str:
    (privileges, on), role = lack.needs[0], facts.mention(lack.role)
    name, needed = _opening(_label(on.domain, on.name, facts)), " and ".join(privileges)
    if lack.is_shown:
        return f"{name} exists, and no grant in the evidence gives {role} {needed} on it."
    around = ", or USAGE on its schema" if len(on.name) == 3 else ""
    return f"{name} exists, so {role} most likely lacks {needed} on it{around}."


def grant_advice(needs: Sequence[NeededGrant], role: str, facts: Facts) -> str:
    grants = [f"{' and '.join(privileges)} on {_label(on.domain, on.name, facts)}" for privileges, on in needs]
    return f"Grant {listed(grants)} to {facts.mention(role)}."


def _found(wrong: Misnamed, facts: Facts) -> list[str]:
    return [facts.mention(entry.name) for entry in wrong.found]


def misnamed_sentence(wrong: Misnamed, facts: Facts) -> str:
    place = "database" if wrong.wanted.domain is Domain.SCHEMA else "schema"
    how = "in another letter case" if wrong.differs_in_case else f"in another {place}"
    wanted = facts.mention(wrong.wanted.name)
    return f"The evidence shows no {wanted}, but it shows {listed(_found(wrong, facts))}, the same name {how}."


def misnamed_advice(wrong: Misnamed, subject: str, facts: Facts) -> str:
    real, wanted = " or ".join(_found(wrong, facts)), facts.mention(wrong.wanted.name)
    how = (
        "spell the name exactly that way: Snowflake reads a name as upper case unless it is in double quotes"
        if wrong.differs_in_case
        else "write that fully qualified name: Snowflake looks for a shorter one in the current database and schema"
    )
    return (
        f"If {subject} means {real}, {how}. If it does mean {wanted}, look for that with a role that can see more,"
        " since it may only be hidden from the role that collected the evidence."
    )


def created_sentence(created: InventoryEntry, facts: Facts) -> str:
    name, when = _opening(_label(created.domain, created.name, facts)), readable(created.created_on or 0.0)
    return f"{name} exists now. It was created at {when}, after the last failure."
