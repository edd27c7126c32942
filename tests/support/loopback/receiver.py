"""Stands in for Slack and PagerDuty, and keeps what it accepted."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.accepted, self.attempts, self.called = [], 0, []
        # Given a body, returns a status, a status with headers, "hang" or "drop".
        self.answer = lambda body: 200
        self.hanging, self.closing = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def take(self):
        taken, self.accepted = self.accepted, []
        return taken


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.called.append(self.path)
        self.send_response(204)
        self.end_headers()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts += 1
        answer = self.server.answer(body)
        if answer == "hang":
            self.server.hanging.set()
            self.server.closing.wait(30)
        if isinstance(answer, str):
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status < 300:
            self.server.accepted.append(body | {"path": self.path})
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
