"""Reads SHOW GRANTS and GRANTS_TO_ROLES."""

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.activity import Grant
from pipeline_guardian.model.changes import Action, Change, Domain, Event
from pipeline_guardian.model.names import Name, name_as_given

_DOMAINS = {domain.upper().replace(" ", "_"): domain for domain in Domain}


def _domain(kind: str) -> Domain | None:
    """The last word says it for kinds such as ICEBERG_TABLE and DATABASE_ROLE."""
    return _DOMAINS.get(kind) or _DOMAINS.get(kind.rpartition("_")[2])


def _name(row: Row, domain: Domain) -> Name:
    """The view spreads an exact name over three columns. SHOW gives it whole, as SQL would spell it."""
    text, database = row.text("name") or "", row.text("table_catalog")
    if domain is Domain.ACCOUNT:
        return ()
    if database is None:
        name = name_as_given(text) if domain.name_length > 1 or text.startswith('"') else (text,)
    elif domain is Domain.SCHEMA:
        name = (database, text)
    else:
        name = row.exact_name("table_catalog", "table_schema", "name") or (text,)
    # A procedure's name ends in its signature.
    last = name[-1].partition("(")[0].strip('"') if domain in (Domain.PROCEDURE, Domain.FUNCTION) else name[-1]
    return (*name[:-1], last)[-domain.name_length :]


def grant_in(row: Row) -> Grant | None:
    """None for a kind of object that no pipeline uses."""
    domain = _domain(row.word("granted_on") or "")
    privilege, role = row.word("privilege"), row.object_name("grantee_name")
    if not (domain and privilege and role) or row.word("granted_to") in ("USER", "SHARE"):
        return None
    return Grant(privilege.replace("_", " "), domain, _name(row, domain), role.strip('"'))


def read_grants(intake: Intake) -> tuple[tuple[Grant, ...], list[Event]]:
    """The grants that stand, and when each was made or revoked. No row says by whom."""
    standing: set[Grant] = set()
    events: list[Event] = []
    for row in intake.rows_with("grants", "privilege", "granted_on", "name", "grantee_name"):
        if (grant := grant_in(row)) is None:
            continue
        change = Change(Action.GRANT, grant.domain, grant.name, privileges=(grant.privilege,), grantee=grant.role)
        if granted := row.time("created_on"):
            events.append(Event(change, granted, "grants"))
        if revoked := row.time("deleted_on"):
            events.append(Event(change._replace(action=Action.REVOKE), revoked, "grants"))
        else:
            standing.add(grant)
    return tuple(sorted(standing)), events
