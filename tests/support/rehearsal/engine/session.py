"""A session: its settings, its transaction, and the path of a statement through it."""

from datetime import datetime, timedelta
from functools import lru_cache

from . import scripting, statements
from .catalog import Catalog
from .context import Context
from .errors import Locked, SqlError, compilation_error
from .grants import existing_role
from .lexer import Cursor
from .script_parser import is_block
from .storage import Transaction
from .translate import expression_plan
from .values import checked_zone, status


@lru_cache(4096)
def _links(sql):
    """The statements of a ->> chain, of which there is usually one."""
    cursor = Cursor(sql)
    keys = [token.key for token in cursor.tokens]
    if keys[:1] in (["CREATE"], ["ALTER"]) and "TASK" in keys[:4]:  # its body may be a block or a chain
        cursor.tokens = cursor.tokens[:-1] if keys[-1] == ";" else cursor.tokens
        return [cursor.rest()]
    cursor = Cursor(cursor.statement())
    links = cursor.listed(lambda: cursor.until("->>"), "->>")
    for before, token in zip(cursor.tokens, cursor.tokens[1:] if links[1:] else (), strict=False):
        path = (before.key == ")" or before.kind in ("word", "quoted")) and before.end == token.start
        if token.key == ":" and not path:
            raise compilation_error("Bind variables are not supported with the pipe operator.")
    return links


class Session:
    def __init__(self, account, role, user, timezone, task=None):
        self.account, self.role, self.user, self.task = account, existing_role(account, role), user, task
        self.timezone = checked_zone(timezone or account.timezone)
        self.database, self.schema = task.name[:2] if task else (None, None)
        self.id, self.catalog = account.next_id(), Catalog(self)
        self.variables, self.results = {}, {}
        self.transaction = self.before_statement = None
        self._depth, self._closed = 0, False

    def execute(self, sql):
        if self._closed:
            raise SqlError("Connection is closed", 250002)
        steps = self.steps(sql)
        try:
            while isinstance(wake := next(steps), datetime):
                self.account.advance((wake - self.account.now).total_seconds())
        except StopIteration as finished:
            return finished.value
        finally:
            steps.close()
        raise SqlError(f"Statement was aborted while it waited for the lock on {wake}.")  # a client cannot wait here

    def close(self):
        self._depth, self._closed = 0, True
        self.rollback()
        for table in list(self.catalog.temporary.values()):
            self.catalog.drop(table)

    def steps(self, sql, variables=None):
        """Runs a statement and returns its result. It yields a time to sleep until, or a locked object to wait for."""
        if is_block(Cursor(sql)):
            return self.remember((yield from self._block(sql)))
        results = []
        for text in _links(sql):
            results.append((yield from self._statement(text, variables, results)))
        return results[-1]

    def _block(self, sql):
        self._depth += 1
        try:
            result = yield from scripting.run(self, sql)
            if self._holds_transaction():
                incomplete = "Scoped transaction started in stored procedure is incomplete and it was rolled back."
                raise SqlError(f"Stored procedure execution error: {incomplete}")
        except SqlError:  # a killed client, by contrast, leaves its transaction open
            if self._holds_transaction():
                self.rollback()
            raise
        finally:
            self._depth -= 1
        return result

    def _statement(self, text, variables, piped):
        cursor = Cursor(text)
        if cursor.take("EXECUTE IMMEDIATE"):
            if cursor.peek().kind == "string" and len(cursor.tokens) == 3:
                return (yield from self.steps(cursor.string()))
            if not self._depth and not (cursor.sees("$") and len(cursor.tokens) == 4):
                raise compilation_error("Outside a block, EXECUTE IMMEDIATE takes a string or a session variable.")
            plan = expression_plan(cursor.rest(), scripting=bool(self._depth))
            return (yield from self.steps(Context(self, variables).value(plan).data))
        self.announce(text)
        if cursor.take("CALL SYSTEM$WAIT ("):
            seconds, _ = Context(self, variables).evaluate(cursor.until(",")).data, cursor.expect(")")
            cursor.end()
            yield self.account.now + timedelta(seconds=float(seconds))
            return self.remember(status(f"waited {seconds} seconds", "SYSTEM$WAIT"))
        is_ddl, result = statements.is_ddl(cursor), None
        if self.transaction and (is_ddl or cursor.sees("EXECUTE TASK")):
            self.commit()
            self.account.tick()
        logged = self._log_row(text) if is_ddl and not self.task else {}
        try:
            while not result:
                try:
                    result = statements.run(Context(self, variables, piped), text)
                except Locked as locked:
                    yield locked.args[0]
                    self.account.tick()
        finally:
            self.remember(result)
            if logged:
                outcome = {"query_id": self.query_id(), "execution_status": "SUCCESS" if result else "FAIL"}
                self.account.query_history.append(logged | outcome)
        return result

    def _log_row(self, text):
        return {
            "query_text": text,
            "database_name": self.database,
            "schema_name": self.schema,
            "session_id": self.id,
            "user_name": self.user,
            "role_name": self.role,
            "start_time": self.account.now - timedelta(milliseconds=1),
            "end_time": self.account.now,
        }

    def announce(self, sql):
        """Lets the rehearsal interfere, just before a statement takes its millisecond."""
        if self._depth and self.before_statement:
            self.before_statement()
        self.account.tick()
        if self.task and self.account.fault and (message := self.account.fault(self.task.name, sql)):
            raise SqlError(message)

    def remember(self, result):
        self.results[self.account.next_uuid()] = result
        return result

    def query_id(self, position=-1):
        ids = list(self.results)
        return ids[position - (position > 0)] if 0 < abs(position) <= len(ids) else None

    def _holds_transaction(self):
        return self.transaction and self.transaction.scope == self._depth

    def begin(self):
        if self.transaction and not self._holds_transaction():
            raise NotImplementedError("a scoped transaction inside another")
        self.transaction = self.transaction or Transaction(self.account, scope=self._depth)

    def _end(self, finish):
        if self.transaction:
            if self.transaction.scope < self._depth:
                raise SqlError("Modifying a transaction that has started at a different scope is not allowed.")
            finish(self.transaction)
            self.transaction = None

    def commit(self):
        self._end(Transaction.commit)

    def rollback(self):
        self._end(Transaction.rollback)
