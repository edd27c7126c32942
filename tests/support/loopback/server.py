"""Speaks enough of Snowflake's HTTP protocol for the connector, and logs what it is sent."""

import gzip
import json
import threading
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .account import Account, SqlError

PASSWORD = "correct-horse-battery"


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.account = None
        self.logins, self.statements, self.paths, self.crashes = [], [], [], []
        # Given a statement, returns None, "503", "drop", "hang", "timed out" or "expired".
        self.fault = lambda sql: None
        # The account's own TIMESTAMP_INPUT_FORMAT, which holds unless the session sets one.
        self.timestamp_format = "AUTO"
        self.closing = threading.Event()

    def load(self, bundle):
        self.account = Account(bundle)
        return self.account

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def profile(self, **changes):
        settings = {"account": "test", "user": "ada", "password": PASSWORD, "warehouse": "WH", "protocol": "http"}
        settings |= {"host": "127.0.0.1", "port": self.server_port, **changes}
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None)


def _column(name, kind):
    numeric = "INT" in kind or "DECIMAL" in kind
    kind = "timestamp_ltz" if "TIMESTAMP" in kind else "fixed" if numeric else "real" if kind == "DOUBLE" else "text"
    sizes = {"scale": 9 if kind == "timestamp_ltz" else 0, "precision": 18, "length": 16777216, "byteLength": 16777216}
    return {"name": name, "type": kind, "nullable": True, **sizes}


def _cell(value):
    value = value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value
    return f"{value.timestamp():.3f}000000" if isinstance(value, datetime) else None if value is None else str(value)


def _failure(code, message):
    data = {"sqlState": "42000", "queryId": str(uuid.uuid4())}
    return {"success": False, "code": f"{code:06}", "message": message, "data": data}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(
            (gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body) or "{}"
        )
        path = self.path.partition("?")[0]
        self.server.paths.append(path)
        if path == "/session/v1/login-request":
            self._answer(self._login(request["data"]))
        elif path == "/queries/v1/query-request":
            self._query(request["sqlText"])
        else:
            self._answer({"success": True, "data": {}})

    def _answer(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _login(self, data):
        self.server.logins.append(data | {"path": self.path})
        if data.get("PASSWORD") != PASSWORD and not data.get("TOKEN"):
            return _failure(390100, f"Incorrect username or password was specified: {data.get('PASSWORD')}")
        parameters = [{"name": name, "value": value} for name, value in data.get("SESSION_PARAMETERS", {}).items()]
        tokens = {"token": "t", "masterToken": "m", "validityInSeconds": 3600, "masterValidityInSeconds": 14400}
        session = {"sessionId": 1, "serverVersion": "10.0.0", "parameters": parameters, "sessionInfo": {}}
        return {"success": True, "data": tokens | session}

    def _query(self, sql):
        self.server.statements.append(sql)
        fault, session = self.server.fault(sql), self.server.logins[-1].get("SESSION_PARAMETERS", {})
        if fault == "503":
            self._answer({}, 503)
        elif fault == "expired":
            self._answer(_failure(390114, "Authentication token has expired. The user must authenticate again."))
        elif fault == "timed out":
            self._answer(_failure(630, "Statement reached its statement or warehouse timeout and was canceled."))
        elif (
            "AS TIMESTAMP_LTZ" in sql and session.get("TIMESTAMP_INPUT_FORMAT", self.server.timestamp_format) != "AUTO"
        ):
            self._answer(_failure(100035, "Timestamp is not recognized"))
        elif fault:
            self.server.closing.wait(300 if fault == "hang" else 0)
            self.close_connection = True
        else:
            self._answer(self._result(sql))

    def _result(self, sql):
        try:
            columns, rows = self.server.account.execute(sql)
        except SqlError as error:
            return _failure(error.code, str(error))
        except Exception as error:
            self.server.crashes.append(f"{error!r} in {sql}")
            return _failure(603, "SQL execution internal error")
        data = {
            "rowtype": [_column(*column) for column in columns],
            "rowset": [list(map(_cell, row)) for row in rows],
            "total": len(rows),
            "returned": len(rows),
            "queryId": str(uuid.uuid4()),
            "queryResultFormat": "json",
            "statementTypeId": 4096,
        }
        return {"success": True, "data": data}
