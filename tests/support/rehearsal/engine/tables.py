"""The DDL of tables."""

from .catalog import key
from .dml import selection
from .errors import SqlError, already_exists, compilation_error
from .lexer import shown
from .storage import Column, Table
from .streams import point
from .translate import expression_plan, query_plan
from .values import Type, decode, type_named


def _column(cursor):
    name, first = cursor.identifier(), cursor.at
    cursor.next("word")
    if cursor.sees("("):
        cursor.bracketed()
    if "TIMESTAMP_TZ" in (text := cursor.since(first)).upper():
        raise NotImplementedError("a column of type TIMESTAMP_TZ")
    required = cursor.take("NOT NULL")
    default = cursor.take("DEFAULT") and expression_plan(cursor.until(",", "NOT"))
    return Column(name, type_named(text), default, bool(required or cursor.take("NOT NULL")))


def _options(cursor):
    days = dict.fromkeys(("DATA_RETENTION_TIME_IN_DAYS", "MAX_DATA_EXTENSION_TIME_IN_DAYS"), cursor.integer)
    return cursor.options(**days, CHANGE_TRACKING=cursor.boolean, COMMENT=cursor.string)


def _configure(context, table, options):
    for name, value in options.items():
        limit = 1 if table.lifetime and name == "DATA_RETENTION_TIME_IN_DAYS" else 90
        if name.endswith("DAYS") and value > limit:
            raise compilation_error(f"invalid value [{value}] for parameter '{name}'", 1008)
    # A longer period brings back nothing that has already lapsed.
    table.history_since = max(table.history_since, context.now - table.retention)
    for stream in context.account.every("STREAM"):
        if stream.table is table:
            stream.lapsed = stream.is_stale(context.now) or options.get("CHANGE_TRACKING") is False
    table.parameters |= options
    if "CHANGE_TRACKING" in options:
        table.tracked_since = (table.tracked_since or context.now) if options["CHANGE_TRACKING"] else None


def _columns_of(context, query):
    described = context.duck.describe(query)
    if any(name.startswith("#") for name, _ in described):
        raise compilation_error("Missing column specification", 2022)
    types = {"INTEGER": "BIGINT", '"NULL"': "VARCHAR"}
    return [Column(decode(name), Type(types.get(duck, duck))) for name, duck in described]


def create(context, cursor, creation):
    catalog, columns, model, at, query = context.catalog, None, None, None, None
    if cursor.take("("):
        columns = cursor.listed(lambda: _column(cursor))
        cursor.expect(")")
    elif copies := cursor.take("LIKE", "CLONE"):
        model = cursor.name()
        at = point(cursor) if copies == "CLONE" else None
    options, keeps_grants = _options(cursor), cursor.take("COPY GRANTS")
    plan = query_plan(cursor.rest()) if not model and cursor.take("AS") else None
    cursor.end()
    if (old := catalog.in_the_way("TABLE", creation)) and creation.if_missing:
        return
    if model:
        model = catalog.find("TABLE", model, "SELECT")
        columns = model.columns
        if copies == "CLONE":
            if model.lifetime and not creation.modifier:
                raise compilation_error(f"{model.lifetime.title()} table cannot be cloned to a permanent table.")
            inherited = model.parameters | {"CHANGE_TRACKING": bool(model.tracked_since)}
            if creation.modifier:
                inherited["DATA_RETENTION_TIME_IN_DAYS"] = min(1, model.retention.days)
            options = inherited | options
            query = f"FROM {model.rows_at(model.reachable(context.moment(at)) if at else context.now)}"
    elif plan:
        query = context.sql(plan)
        columns = columns or _columns_of(context, query)
    if len({column.name for column in columns or cursor.give_up()}) < len(columns):
        raise compilation_error("duplicate column name", 2025)
    context.transaction.wait_for(*context.streams_read, *([old] if old else []))
    table = Table(**catalog.stamp(creation), account=context.account, columns=columns, lifetime=creation.modifier)
    _configure(context, table, options)
    if keeps_grants and (old or model):
        table.grants = set((old or model).grants)
    if query:
        inserted = table.add(context.transaction, *selection(context, table, None, query))
        context.transaction.record(table, inserted, streams=context.streams_read)
    catalog.add(table, old)


def _rename(catalog, names):
    for table in names:
        catalog.remove(table)
    for table, name in names.items():
        table.name = name
        catalog.add(table)


def alter(context, cursor, name):
    catalog, action = context.catalog, cursor.expect("RENAME TO", "SWAP WITH", "SET")
    argument = _options(cursor) if action == "SET" else cursor.name()
    cursor.end()
    table = catalog.owned("TABLE", name)
    context.transaction.wait_for(table)
    if action == "SET":
        _configure(context, table, argument)
    elif action == "SWAP WITH":
        other = catalog.owned("TABLE", argument)
        context.transaction.wait_for(other)
        if (table.lifetime == "TEMPORARY") != (other.lifetime == "TEMPORARY"):
            raise compilation_error("A temporary table cannot be swapped with a permanent or transient one.")
        _rename(catalog, {table: other.name, other: table.name})
    else:
        new = catalog.qualified(argument)  # a bare name moves the table to the session's schema
        catalog.container(new[:2], 2)
        if catalog.lookup("TABLE", new):
            raise already_exists(shown(*new))
        _rename(catalog, {table: new})


def undrop(context, cursor):
    name, account = context.catalog.qualified(cursor.name()), context.account
    cursor.end()
    if key("TABLE", name) in account.objects:
        raise already_exists(shown(*name))
    kept = [
        dropped
        for dropped in account.dropped_tables
        if dropped.name == name and context.now < dropped.dropped + dropped.retention
    ]
    if not kept or not context.catalog.may(table := kept[-1], "OWNERSHIP"):
        raise SqlError(f"Table {name[-1]} did not exist or was purged.")
    account.dropped_tables.remove(table)
    table.dropped = None
    context.catalog.add(table)
    for stream in account.every("STREAM"):
        stream.lapsed |= stream.table is table and not account.undrop_revives_streams
