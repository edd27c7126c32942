"""Tables that keep every version of every row, and the transactions that write them.

A version is stamped with the microseconds at which it was born and died. Until its transaction commits, the stamp is
that transaction's mark instead, which lies beyond any real time and so hides it from everyone else.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from .catalog import Securable
from .errors import Locked, SqlError
from .translate import Plan
from .values import Type, identifier

_FIRST_MARK, _NEVER = 2**61, 2**62
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def _stamp(moment):
    return (moment - _LONG_AGO) // _MICROSECOND


def _alive(moment):
    return f'("#born" <= {_stamp(moment)} AND "#died" > {_stamp(moment)})'


class Column(NamedTuple):
    name: str
    type: Type
    default: Plan | None = None
    required: bool = False

    def stored(self, sql):
        sql = self.type.cast(sql)
        return f"coalesce({sql}, error('NULL result in a non-nullable column'))" if self.required else sql


@dataclass(eq=False, kw_only=True)
class Table(Securable):
    account: object
    columns: list
    lifetime: str | None = None  # TEMPORARY or TRANSIENT
    parameters: dict = field(default_factory=dict)
    tracked_since: datetime | None = None
    history_since: datetime = _LONG_AGO
    changed: datetime = _LONG_AGO
    appended: datetime = _LONG_AGO
    truncated: datetime = _LONG_AGO
    locked_by: object = None

    def __post_init__(self):
        self.id = self.account.next_id()
        self.storage = f'"#table{self.id}"'
        self.column_list = ", ".join(identifier(column.name) for column in self.columns)
        typed = ", ".join(f"{identifier(column.name)} {column.type.duck}" for column in self.columns)
        versions = '"#row" BIGINT, "#first" BOOLEAN, "#born" BIGINT, "#died" BIGINT'
        self.account.duck.rows(f"CREATE TABLE {self.storage} ({typed}, {versions})")

    @property
    def retention(self):
        return timedelta(self.parameters.get("DATA_RETENTION_TIME_IN_DAYS", 1))

    @property
    def stream_life(self):
        return max(self.retention, timedelta(self.parameters.get("MAX_DATA_EXTENSION_TIME_IN_DAYS", 14)))

    def reachable(self, moment):
        if moment > self.account.now:
            raise SqlError(f"Future data is not yet available for table {self.name[-1]}.", 708)
        if moment <= self.created or moment < max(self.history_since, self.account.now - self.retention):
            raise SqlError(
                f"Time travel data is not available for table {self.name[-1]}. The requested time is either beyond "
                "the allowed time travel period or before the object creation time.",
                707,
            )
        return moment

    def _visible(self, transaction):
        now, mark = _stamp(self.account.now), transaction.mark
        return f'("#born" <= {now} OR "#born" = {mark}) AND "#died" > {now} AND "#died" <> {mark}'

    def rows(self, transaction, with_ids=False):
        columns = f'{self.column_list}, "#row"' if with_ids else self.column_list
        return f"(SELECT {columns} FROM {self.storage} WHERE {self._visible(transaction)})"

    def rows_at(self, moment):
        return f"(SELECT {self.column_list} FROM {self.storage} WHERE {_alive(moment)})"

    def changes(self, since, until, append_only):
        if append_only:
            action, is_update = "'INSERT'", "false"
            which = f'"#first" AND "#born" > {_stamp(since)} AND "#born" <= {_stamp(until)}'
        else:
            action, is_update = f"if({_alive(until)}, 'INSERT', 'DELETE')", 'count(*) OVER (PARTITION BY "#row") = 2'
            ends_as_it_began = f'count(*) OVER (PARTITION BY "#row", {self.column_list}) = 2'
            which = f"{_alive(since)} <> {_alive(until)} QUALIFY NOT {ends_as_it_began}"
        return (
            f'(SELECT {self.column_list}, {action} AS "METADATA$ACTION", {is_update} AS "METADATA$ISUPDATE", '
            f'sha1("#row"::VARCHAR) AS "METADATA$ROW_ID" FROM {self.storage} WHERE {which})'
        )

    def add(self, transaction, values, source, row="NULL"):
        """Inserts `values` from `source`, as new rows or as the next version of the rows that `row` names."""
        versions = f"coalesce({row}, nextval('row_ids')), {row} IS NULL, {transaction.mark}, {_NEVER}"
        return self.account.duck.rows(f"INSERT INTO {self.storage} SELECT {values}, {versions} FROM {source}")[0][0]

    def end(self, transaction, which="true"):
        condition = f"{self._visible(transaction)} AND {which}"
        return self.account.duck.rows(f'UPDATE {self.storage} SET "#died" = {transaction.mark} WHERE {condition}')[0][0]


class Transaction:
    def __init__(self, account, autocommit=False, scope=0):
        self.account, self.autocommit, self.scope = account, autocommit, scope
        # An autocommitted statement commits at the very time it runs, and must not take its own writes as read.
        self.started = account.now - _MICROSECOND if autocommit else account.now
        self.mark = _stamp(account.now) if autocommit else _FIRST_MARK + account.next_id()
        self.offsets, self.on_commit = {}, []
        self._written, self._locks = {}, []

    def wait_for(self, *resources):
        if held := [resource for resource in resources if resource.locked_by not in (None, self)]:
            raise Locked(held[0])

    def _lock(self, resource):
        resource.locked_by = self
        self._locks.append(resource)

    def record(self, table, inserted, ended=0, locks=False, streams=()):
        """Called once a statement has succeeded."""
        if inserted or ended:
            self._written[table] = self._written.get(table) or bool(inserted)
        for resource in [*streams, *([table] if locks else [])]:
            self._lock(resource)
        if self.autocommit:
            self.commit()

    def _restamp(self, table, column, stamp):
        self.account.duck.rows(f'UPDATE {table.storage} SET "{column}" = {stamp} WHERE "{column}" = {self.mark}')

    def commit(self):
        now = self.account.now
        for table, inserted in self._written.items():
            for column in () if self.autocommit else ("#born", "#died"):
                self._restamp(table, column, _stamp(now))
            table.changed, table.appended = now, now if inserted else table.appended
        for stream in self._locks:
            if stream.kind == "STREAM":
                stream.offset = max(stream.offset, self.started)
        for action in self.on_commit:
            action()
        self._release()

    def rollback(self):
        for table in self._written:
            self.account.duck.rows(f'DELETE FROM {table.storage} WHERE "#born" = {self.mark}')
            self._restamp(table, "#died", _NEVER)
        self._release()

    def _release(self):
        for resource in self._locks:
            resource.locked_by = None
