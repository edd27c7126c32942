"""Finds the object that a name was probably meant for: the same in another letter case, or in another schema."""

from typing import NamedTuple

from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.inventory import Inventory, InventoryEntry
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import Alert, Task
from pipeline_guardian.model.uses import Use
from pipeline_guardian.sql.tokens import tokenize

# More than these, and the name is too common to say anything.
_MOST = 3


class Misnamed(NamedTuple):
    wanted: Use
    found: list[InventoryEntry]
    differs_in_case: bool


def misnamed(fault: Fault, inventory: Inventory, *, has_new_code: bool) -> Misnamed | None:
    """None if anything shows that the object in the error exists."""
    if not fault.unreachable or fault.is_refused:
        return None
    use = fault.unreachable[0]
    if inventory.find(use.domain, use.name):
        return None
    # A statement often copies between two tables of one name, and then neither is meant for the other.
    used = {other.name for other in fault.known_uses}
    namesakes = [entry for entry in inventory.namesakes(use.domain, use.name) if entry.name not in used]
    in_another_case = [entry for entry in namesakes if may_be_the_same(_upper(entry.name), _upper(use.name))]
    found = in_another_case or _elsewhere(use, namesakes, fault, inventory)
    # A name that has worked was right, unless the object has been made anew since.
    last_good = fault.window.after
    was_checked = not isinstance(fault.subject, Task | Alert) or fault.view is not None
    if not has_new_code and (last_good or was_checked):
        since = last_good or fault.subject.created_on
        found = [entry for entry in found if since and (entry.created_on or 0.0) > since]
    return Misnamed(use, found, bool(in_another_case)) if 0 < len(found) <= _MOST else None


def _upper(name: Name) -> Name:
    return tuple(part.upper() for part in name)


def _elsewhere(use: Use, namesakes: list[InventoryEntry], fault: Fault, inventory: Inventory) -> list[InventoryEntry]:
    """Only where the SQL left the place open, or the evidence looked there. Schemas and clones repeat names."""
    if use.domain is Domain.SCHEMA:  # its namesake must hold what the SQL wants from it
        inside = [wanted for wanted in fault.known_uses if len(wanted.name) == 3 and wanted.name[:2] == use.name]
        return [
            schema
            for schema in namesakes
            if any(inventory.find(wanted.domain, (*schema.name, wanted.name[-1])) for wanted in inside)
            and all(_parts_spelt(wanted.name, fault) < 3 for wanted in inside)
        ]
    spelt = _parts_spelt(use.name, fault)
    was_in_view = inventory.find(Domain.SCHEMA, use.name[:2]) is not None
    nearby = [entry for entry in namesakes if entry.name[:1] == use.name[:1] and (spelt == 1 or was_in_view)]
    return nearby or [entry for entry in namesakes if spelt < 3 and entry.name[-spelt:] == use.name[-spelt:]]


def _parts_spelt(name: Name, fault: Fault) -> int:
    """How many parts of the name the SQL gives. All, where that is not known."""
    spellings = (token.parts for statement in fault.statements for token in tokenize(statement.source))
    return max((len(parts) for parts in spellings if parts and may_be_the_same(parts, name)), default=3)
