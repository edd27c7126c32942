"""Streams: an offset into a table's versions."""

from dataclasses import dataclass
from datetime import datetime

from .catalog import Securable
from .errors import SqlError, compilation_error, not_allowed, not_found
from .lexer import name_in
from .storage import Table
from .translate import Point, expression_plan


@dataclass(eq=False, kw_only=True)
class Stream(Securable):
    table: Table
    offset: datetime
    append_only: bool
    comment: str = ""
    lapsed: bool = False
    locked_by: object = None

    @property
    def stale_after(self):
        return self.offset + self.table.stream_life

    def is_stale(self, now):
        return self.lapsed or bool(self.table.dropped) or now > self.stale_after


def _check_source(context, stream):
    if stream.table.dropped:
        raise SqlError(f"Base table '{stream.table}' dropped, cannot read from stream '{stream.name[-1]}'.", 91901)
    if not context.catalog.may(stream.table, "SELECT"):
        raise not_found("OBJECT", stream.table)


def check_readable(context, stream):
    _check_source(context, stream)
    if stream.is_stale(context.now):
        raise compilation_error(f"Stream '{stream}' is stale and cannot be read.")


def read(context, stream):
    check_readable(context, stream)
    context.streams_read.append(stream)
    since = context.transaction.offsets.setdefault(stream, stream.offset)
    return stream.table.changes(since, max(since, context.transaction.started), stream.append_only)


def has_data(context, name):
    """Compares versions and not rows, so changes that cancel out still count. Finding none keeps the stream fresh."""
    stream = context.catalog.find("STREAM", name_in(name), "SELECT")
    _check_source(context, stream)
    latest = stream.table.appended if stream.append_only else stream.table.changed
    if latest > stream.offset or stream.is_stale(context.now):
        return True
    stream.offset = max(stream.offset, context.transaction.started)
    return False


def point(cursor):
    if not cursor.take("AT ("):
        return None
    kind = cursor.expect("TIMESTAMP =>", "OFFSET =>", "STREAM =>").split()[0]
    plan = expression_plan(cursor.until())
    cursor.expect(")")
    if "(SELECT" in plan.template:
        raise compilation_error("AT needs a constant expression.")
    return Point(kind, plan)


def create(context, cursor, creation):
    catalog, keeps_grants = context.catalog, cursor.take("COPY GRANTS")
    clones, source = cursor.expect("ON TABLE", "CLONE") == "CLONE", cursor.name()
    if clones:
        keeps_grants = cursor.take("COPY GRANTS")
    else:
        at, options = point(cursor), cursor.options(APPEND_ONLY=cursor.boolean, COMMENT=cursor.string)
    cursor.end()
    if (old := catalog.in_the_way("STREAM", creation)) and creation.if_missing:
        return
    context.transaction.wait_for(*([old] if old else []))
    if clones:
        model = catalog.owned("STREAM", source)
        _check_source(context, model)
        fields = {name: getattr(model, name) for name in ("table", "offset", "append_only", "comment", "lapsed")}
    else:
        model, table = None, catalog.find("TABLE", source, "SELECT")
        if not table.tracked_since and not catalog.may(table, "OWNERSHIP"):
            raise not_allowed("TABLE", table.name[-1])
        fields = {"table": table, "offset": context.offset(table, at) if at else context.now}
        fields |= {"append_only": options.get("APPEND_ONLY", False), "comment": options.get("COMMENT", "")}
        table.tracked_since = table.tracked_since or context.now
    grants = set((old or model).grants) if keeps_grants and (old or model) else set()
    catalog.add(Stream(**catalog.stamp(creation), **fields, grants=grants), old)
