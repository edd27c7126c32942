"""Leaves chosen statements unanswered, and lets only those time out.

A test of a statement that never answers needs a short --timeout, and a busy machine can keep any other request waiting
as long. The connector fixes its timeouts at the login, so each login is made twice: as the collector asked for it, for
the statements that will get no answer, and with long timeouts for the rest.
"""

from contextlib import suppress

_LONG_TIMEOUTS = dict.fromkeys(("login_timeout", "network_timeout", "socket_timeout"), 120)
_NO_ANSWER = ("503", "drop", "hang")


class Outage:
    """Stands in for a connection. `fault` is as the server's, but is asked before the statement is sent."""

    def __init__(self, server, fault, connect):
        self._fault, self._connect, self._decided = fault, connect, {}
        server.fault = lambda sql: self._decided.get(sql.strip())

    def connect(self, **arguments):
        self._patient = self._connect(**arguments | _LONG_TIMEOUTS)
        for _ in range(10):
            with suppress(Exception):  # this login has the short timeouts too
                self._hasty = self._connect(**arguments)
                return self
        raise TimeoutError("no login was answered in time")

    def connection_for(self, sql):
        fault = self._decided[sql.strip()] = self._fault(sql)
        return self._hasty if fault in _NO_ANSWER else self._patient

    def cursor(self):
        return _Cursor(self)

    def close(self):
        self._hasty.close()
        self._patient.close()


class _Cursor:
    def __init__(self, outage):
        self._outage = outage

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cursor.close()

    def execute(self, sql):
        self._cursor = self._outage.connection_for(sql).cursor()
        self._cursor.execute(sql)

    def __getattr__(self, name):
        return getattr(self._cursor, name)
