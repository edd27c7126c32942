"""Sends each SQL statement to the code for it, and runs the small ones itself."""

from . import dml, grants, loading, pipes, show, streams, tables, tasks
from .catalog import Creation
from .errors import SqlError, already_exists, compilation_error
from .lexer import Cursor, shown
from .translate import query_plan
from .values import checked_zone, status

_CREATE = {
    "TABLE": tables.create,
    "STREAM": streams.create,
    "TASK": tasks.create,
    "PIPE": pipes.create,
    "STAGE": loading.create_stage,
}
_ALTER = {"TABLE": tables.alter, "TASK": tasks.alter, "PIPE": pipes.alter}


def is_ddl(cursor):
    verbs = ("CREATE", "ALTER", "DROP", "UNDROP", "GRANT", "REVOKE")
    return cursor.peek().key in verbs and not cursor.sees("ALTER SESSION")


def _create_container(context, cursor, kind, creation):
    account, session = context.account, context.session
    if kind == "WAREHOUSE":  # its size and the like change nothing here
        cursor.options(WAREHOUSE_SIZE=lambda: cursor.next("word", "string"), AUTO_SUSPEND=cursor.integer)
    cursor.end()
    if kind in ("DATABASE", "SCHEMA"):
        name, existing = context.catalog.qualified(creation.name, 1 if kind == "DATABASE" else 2), account.containers
    else:
        (name,), existing = creation.name, account.roles if kind == "ROLE" else account.warehouses
    if name in existing:
        if creation.replace:
            raise NotImplementedError(f"replacing a {kind.lower()}")
        if not creation.if_missing:
            raise already_exists(shown(*creation.name))
    elif kind == "ROLE":
        account.roles[name] = set()
    elif kind == "WAREHOUSE":
        account.warehouses.add(name)
    else:
        if kind == "SCHEMA":
            context.catalog.container(name[:1], 1)
        session.database, session.schema = schema = (*name, "PUBLIC")[:2]
        account.containers |= {name, schema}


def _create(context, cursor):
    replace, modifier = bool(cursor.take("OR REPLACE")), cursor.take("TEMPORARY", "TEMP", "TRANSIENT")
    kind = cursor.expect("TABLE") if modifier else cursor.expect(*_CREATE, "DATABASE", "SCHEMA", "ROLE", "WAREHOUSE")
    if_missing = bool(cursor.take("IF NOT EXISTS"))
    creation = Creation(cursor.name(), replace, if_missing, "TEMPORARY" if modifier == "TEMP" else modifier)
    if replace and if_missing:
        raise compilation_error("options IF NOT EXISTS and OR REPLACE are incompatible.")
    if kind not in _CREATE:
        return _create_container(context, cursor, kind, creation)
    name = context.catalog.qualified(creation.name)
    context.catalog.container(name[:2], 2)
    return _CREATE[kind](context, cursor, creation._replace(name=name))


def _existing(context, cursor, kinds):
    """The kind and the name, which is None where IF EXISTS finds nothing."""
    kind, optional, name = cursor.expect(*kinds), cursor.take("IF EXISTS"), cursor.name()
    context.catalog.container(context.catalog.qualified(name)[:2], 2)
    found = context.catalog.lookup(kind, name)
    return kind, None if optional and not (found and context.catalog.may(found)) else name


def _alter(context, cursor):
    kind, name = _existing(context, cursor, _ALTER)
    return name and _ALTER[kind](context, cursor, name)


def _drop(context, cursor):
    kind, name = _existing(context, cursor, _CREATE)
    cursor.end()
    if name:
        found = context.catalog.owned(kind, name)
        if kind == "TASK":
            tasks.unlink(context, found)
        elif kind in ("TABLE", "STREAM"):
            context.transaction.wait_for(found)
        context.catalog.drop(found)


def _use(context, cursor):
    kind, name, session = cursor.expect("ROLE", "WAREHOUSE", "DATABASE", "SCHEMA"), cursor.name(), context.session
    cursor.end()
    if kind == "ROLE":
        if session.task:
            raise NotImplementedError("USE ROLE in a task")
        session.role = grants.existing_role(context.account, *name)
    elif kind == "WAREHOUSE":
        context.account.warehouse(*name)
    else:
        full = context.catalog.container(name, 1 if kind == "DATABASE" else 2)
        session.database, session.schema = (*full, "PUBLIC")[:2]


def _set_zone(context, cursor):
    zone = checked_zone(cursor.string()) if cursor.take("=") else context.account.timezone
    cursor.end()
    context.session.timezone = zone


def _set(context, cursor):
    name, _, text = cursor.next("word"), cursor.expect("="), cursor.rest()
    value = context.evaluate(text)
    if len(str(value.data).encode()) > 16384:
        raise SqlError(f"Assignment to '{name}' not done because value exceeds size limit for variables.")
    context.session.variables[name] = value._replace(own_offset=text.upper().endswith("TIMESTAMP_TZ"))


def _transaction(action):
    def run(context, cursor):
        cursor.take("TRANSACTION" if action == "begin" else "WORK", "WORK")
        cursor.end()
        getattr(context.session, action)()

    return run


_HANDLERS = {
    "CREATE": _create,
    "ALTER SESSION SET TIMEZONE": _set_zone,
    "ALTER SESSION UNSET TIMEZONE": _set_zone,
    "ALTER": _alter,
    "DROP": _drop,
    "UNDROP TABLE": tables.undrop,
    "GRANT": lambda context, cursor: grants.run(context, cursor, giving=True),
    "REVOKE": lambda context, cursor: grants.run(context, cursor, giving=False),
    "USE": _use,
    "SET": _set,
    "BEGIN": _transaction("begin"),
    "COMMIT": _transaction("commit"),
    "ROLLBACK": _transaction("rollback"),
    "TRUNCATE": dml.truncate,
    "COPY INTO": loading.copy_into,
    "LIST": loading.list_files,
    "SHOW": show.run,
    "EXECUTE TASK": tasks.execute,
}


def run(context, text):
    cursor = Cursor(text)
    if cursor.peek().key in ("SELECT", "WITH", "("):
        return context.query(query_plan(text, shown=True))
    if cursor.peek().key in ("INSERT", "UPDATE", "DELETE", "MERGE"):
        return dml.run(context, text)
    return _HANDLERS[cursor.expect(*_HANDLERS)](context, cursor) or status()
