"""GRANT and REVOKE."""

from .errors import SqlError, compilation_error, not_allowed, not_found
from .lexer import shown
from .tasks import graph_of, suspend

_PRIVILEGES = {
    "TABLE": {"SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES"},
    "STREAM": {"SELECT"},
    "TASK": {"MONITOR", "OPERATE"},
    "PIPE": {"MONITOR", "OPERATE"},
    "STAGE": {"USAGE"},
}


def existing_role(account, role):
    if role not in account.roles:
        raise not_found("ROLE", shown(role))
    return role


def _manages_grants(context):
    return "SECURITYADMIN" in context.account.roles_of(context.session.role)


def _grantee(context, cursor, giving):
    cursor.expect("TO" if giving else "FROM")
    if cursor.sees("USER"):
        cursor.give_up()
    cursor.take("ROLE")
    return existing_role(context.account, cursor.identifier())


def _role(context, cursor, giving):
    role = existing_role(context.account, cursor.identifier())
    if not _manages_grants(context):
        raise not_allowed("ROLE", role)
    if cursor.take("TO USER" if giving else "FROM USER"):
        cursor.identifier()  # any user may use any role
        cursor.end()
        return
    inherited = context.account.roles[_grantee(context, cursor, giving)]
    cursor.end()
    (inherited.add if giving else inherited.discard)(role)


def _objects(context, cursor):
    """The objects named, which are none where privileges are not enforced."""
    catalog = context.catalog
    if cursor.take("ACCOUNT"):
        return []
    if kind := cursor.take("DATABASE", "SCHEMA", "WAREHOUSE"):
        name = cursor.name()
        if kind == "WAREHOUSE":
            context.account.warehouse(name[0])
        elif name != ("SNOWFLAKE",):
            catalog.container(name, 1 if kind == "DATABASE" else 2)
        return []
    if phrase := cursor.take(*(f"ALL {kind}S IN SCHEMA" for kind in ("TABLE", "STREAM", "TASK", "STAGE"))):
        schema = catalog.container(cursor.name(), 2)
        return [obj for obj in context.account.every(phrase.split()[1][:-1]) if obj.name[:2] == schema]
    kind, name = cursor.expect(*_PRIVILEGES), cursor.name()
    found = catalog.lookup(kind, name)
    return [found if found and found.kind == kind and _manages_grants(context) else catalog.find(kind, name)]


def _transfer(context, found, role, current_grants):
    if found.grants and not current_grants:
        raise SqlError(f"Dependent grant of privilege exists on '{found}'. Copy or revoke the current grants.", 3036)
    if found.kind == "PIPE":
        if not found.paused:
            raise SqlError(f"Pipe {found} must be paused before its ownership is transferred.")
        found.transferred = True
    if found.kind == "TASK":
        if found.parents or len(graph_of(context.account, found)) > 1:
            raise NotImplementedError("GRANT OWNERSHIP on a task in a graph")
        suspend(found, context.now, "GRANT_OWNERSHIP")
    found.owner = role
    if current_grants == "REVOKE CURRENT GRANTS":
        found.grants.clear()


def run(context, cursor, giving):
    if cursor.take("ROLE"):
        _role(context, cursor, giving)
        return
    named = {" ".join(privilege.upper().split()) for privilege in cursor.listed(lambda: cursor.until(",", "ON"))}
    cursor.expect("ON")
    objects, role = _objects(context, cursor), _grantee(context, cursor, giving)
    transfers = giving and named == {"OWNERSHIP"}
    current_grants = transfers and cursor.take("COPY CURRENT GRANTS", "REVOKE CURRENT GRANTS")
    cursor.end()
    for found in objects:
        if not _manages_grants(context) and not context.catalog.may(found, "OWNERSHIP"):
            raise not_allowed(found.kind, found.name[-1])
        privileges = _PRIVILEGES[found.kind] if named <= {"ALL", "ALL PRIVILEGES"} else named
        if transfers:
            _transfer(context, found, role, current_grants)
        elif invalid := privileges - _PRIVILEGES[found.kind]:
            raise compilation_error(f"Invalid object type '{found.kind}' for privilege '{min(invalid)}'.", 3008)
        else:
            (found.grants.update if giving else found.grants.difference_update)(
                (privilege, role) for privilege in privileges
            )
