"""One run of one statement: it fills the slots of a plan from the session, and notes the streams that it reads."""

from datetime import UTC, datetime, timedelta

from . import history, loading, pipes, streams
from .errors import SqlError, compilation_error, invalid_identifier
from .lexer import name_in
from .storage import Table, Transaction
from .translate import expression_plan, fill
from .values import LTZ, Result, Value


class Context:
    def __init__(self, session, variables=None, piped=()):
        self.session, self.account, self.catalog = session, session.account, session.catalog
        self.variables, self.piped = variables or {}, piped
        self.now, self.duck = session.account.now, session.account.duck
        self.transaction = session.transaction or Transaction(self.account, autocommit=True)
        self.streams_read, self._listings = [], []
        self.duck.use_zone(session.timezone)

    def filled(self, slots, columns=frozenset()):
        resolved = [self._resolved(slot) for slot in slots]
        self._listings += [piece for piece in resolved if isinstance(piece, Result)]
        if hollow := [name for listing in self._listings for name in listing.hollow & columns]:
            raise NotImplementedError(f"the metadata column {hollow[0]}")
        return [piece if isinstance(piece, str) else piece.sql for piece in resolved]

    def sql(self, plan):
        return fill(plan.template, self.filled(plan.slots, plan.columns))

    def query(self, plan, prefix=""):
        sql = prefix + self.sql(plan)
        try:
            return self.duck.query(sql)
        except SqlError as error:
            if error.code == 904 and any(listing.partial for listing in self._listings):
                raise NotImplementedError(f"a metadata column, or else: {error}") from error
            raise

    def value(self, plan):
        if plan.only_slot:
            return self._resolved(plan.only_slot)
        result = self.query(plan, "SELECT ")
        return Value(result.rows[0][0], result.types[0])

    def evaluate(self, text):
        return self.value(expression_plan(text))

    def moment(self, point):
        """The time that an AT or END clause names. Without a zone of its own it is in UTC."""
        data = self.value(point.value).data
        if point.kind == "OFFSET":
            return self.now + timedelta(seconds=float(data))
        if not isinstance(data, datetime | str):
            raise compilation_error(f"Invalid time travel value: {data}")
        data = datetime.fromisoformat(data.replace(" +", "+").replace(" -", "-")) if isinstance(data, str) else data
        return data.astimezone(UTC) if data.tzinfo else data.replace(tzinfo=UTC)

    def _resolved(self, slot):
        return getattr(self, f"_{slot[0]}")(*slot[1:])

    def _now(self):
        return Value(self.now, LTZ)

    def _session(self, attribute):
        return Value(getattr(self.session, attribute))

    def _variable(self, name, needs_offset):
        if not isinstance(value := getattr(self.variables.get(name), "value", None), Value):
            raise compilation_error(f"Bind variable :{name} not set.", 2049)
        return _usable(value, name, needs_offset)

    def _session_variable(self, name, needs_offset):
        if name not in self.session.variables:
            raise compilation_error(f"Session variable '${name}' does not exist", 2211)
        return _usable(self.session.variables[name], name, needs_offset)

    def _field(self, row, column):
        if not isinstance(fields := self.variables[row].value, dict) or column not in fields:
            raise invalid_identifier(f"{row}.{column}")
        return fields[column]

    def _call(self, name, plans):
        function = {
            "LAST_QUERY_ID": lambda context, *position: context.session.query_id(*position),
            "SYSTEM$STREAM_HAS_DATA": streams.has_data,
            "SYSTEM$PIPE_STATUS": pipes.status_text,
            "SYSTEM$PIPE_FORCE_RESUME": pipes.force_resume,
        }[name]
        answer = function(self, *(self.value(plan).data for plan in plans))
        return Value(answer, "BOOLEAN" if isinstance(answer, bool) else "VARCHAR")

    def _stage_url(self, reference):
        return Value(loading.locate(self, reference)[0].folder)

    def _piped(self, back):
        if not 0 < back <= len(self.piped):
            raise compilation_error(f"Invalid pipe reference ${back}.")
        return self.piped[-back]

    def _result(self, plan):
        query_id = self.value(plan).data
        if not (result := self.session.results.get(query_id)):
            raise SqlError(f"Statement {query_id} not found, or it has no result", 709)
        return result

    def _table_function(self, path, name, plans):
        return history.table_function(self, path, name, {key: self.value(plan).data for key, plan in plans.items()})

    def _table(self, name, at):
        if name[-2:-1] == ("INFORMATION_SCHEMA",) or name[:-2] == ("SNOWFLAKE",):
            return history.view(self, name)
        found = self.catalog.find("OBJECT", name, "SELECT")
        if at and (at.kind == "STREAM" or not isinstance(found, Table)):
            raise compilation_error("AT(STREAM => ...) needs CHANGES, and a stream has no Time Travel.")
        if not isinstance(found, Table):
            return streams.read(self, found)
        return found.rows_at(found.reachable(self.moment(at))) if at else found.rows(self.transaction)

    def _changes(self, name, append_only, start, end):
        table = self.catalog.find("TABLE", name, "SELECT")
        since = self.offset(table, start)
        until = table.reachable(self.moment(end)) if end else self.now
        if until < since:
            raise SqlError("The end of the change interval is before its start.")
        return table.changes(since, until, append_only)

    def offset(self, table, point):
        """Where changes start: the table must have been tracked ever since."""
        if point.kind == "STREAM":
            stream = self.catalog.find("STREAM", name_in(self.value(point.value).data), "SELECT")
            streams.check_readable(self, stream)
            if stream.table is not table:
                raise compilation_error(f"Stream '{stream}' is not a stream on '{table}'.")
            return stream.offset
        since = table.reachable(self.moment(point))
        if not table.tracked_since or since < table.tracked_since:
            missing = "Change tracking is not enabled or has been missing for the time range requested"
            raise compilation_error(f"{missing} on table '{table}'.", 91930)
        return since


def _usable(value, name, needs_offset):
    if value.own_offset and needs_offset:
        raise NotImplementedError(f"the offset of the TIMESTAMP_TZ variable {name}")
    return value
