"""The one way to Snowflake. It sends only listed statements, only reads, and only a few at once."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from pipeline_guardian.collect.rollup_statements import ROLLUP_STATEMENTS
from pipeline_guardian.collect.session.faults import ConnectionLost, Problem, Refused, Unreachable
from pipeline_guardian.collect.session.slots import Slot, filled
from pipeline_guardian.collect.statements import ROW_STATEMENTS, SESSION
from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.sql.tokens import tokenize

ResultRow = dict[str, Any]
T = TypeVar("T")
R = TypeVar("R")

STATEMENTS = (*ROW_STATEMENTS, *ROLLUP_STATEMENTS)
_AT_ONCE = 6
# The first columns of each statement name the object. Without them a row means nothing.
_ESSENTIAL = 3
_INVALID_IDENTIFIER = regex(r"invalid identifier '(?:\w+\.)?(\w+)'", re.IGNORECASE)
_NEVER = frozenset([";", "SYSTEM$STREAM_HAS_DATA", "INSERT", "UPDATE", "DELETE", "MERGE", "CALL"])


def check_read_only(sql: str) -> None:
    words = [token.word for token in tokenize(sql)]
    if words[:1] not in (["SELECT"], ["SHOW"], ["WITH"]) or not _NEVER.isdisjoint(words):
        raise ValueError("the gate passes only a single SELECT or SHOW")


def in_parallel(work: Callable[[T], R], inputs: Iterable[T]) -> list[R]:
    """These threads are daemons, unlike an executor's, so Ctrl-C does not wait for a statement that hangs."""
    inputs = list(inputs)
    if not inputs:
        return []
    with ThreadPool(min(len(inputs), _AT_ONCE)) as pool:
        return pool.map(work, inputs, chunksize=1)


class Gate:
    def __init__(self, send: Callable[[str], list[ResultRow]]) -> None:
        self._send = send
        self._turns = threading.BoundedSemaphore(_AT_ONCE)
        self.missing_columns: dict[SqlTemplate, set[str]] = defaultdict(set)
        self._counting = threading.Lock()
        self._closed: str | None = None
        # Every refusal, so that none can be lost on the way to the receipt.
        self.problems: list[Problem] = []
        self.sent: Counter[SqlTemplate] = Counter()

    def close(self, reason: str) -> None:
        self._closed = self._closed or reason

    def read_session(self) -> ResultRow:
        try:
            return self.run(SESSION)[0]
        except Refused as refusal:
            raise ConnectionLost(f"the session cannot run a statement (error {refusal.code})") from None

    def run(self, statement: SqlTemplate, *calls: Mapping[str, Slot]) -> list[ResultRow]:
        """Raises Refused when this statement failed, and ConnectionLost when no other can succeed."""
        if statement not in STATEMENTS:
            raise ValueError("the gate passes only listed statements")
        missing = self.missing_columns[statement]
        while True:
            left_out = set(missing)
            try:
                return self._pass(statement, filled(statement, calls or [{}], left_out))
            except Refused as refusal:  # an older account may lack a newer column
                column = found[1].lower() if (found := _INVALID_IDENTIFIER.search(refusal.message)) else None
                if column not in statement.columns[_ESSENTIAL:] or column in left_out:
                    raise
                missing.add(column)

    def _pass(self, statement: SqlTemplate, sql: str) -> list[ResultRow]:
        check_read_only(sql)
        try:
            with self._turns:
                if self._closed:
                    raise ConnectionLost(self._closed)
                with self._counting:
                    self.sent[statement] += 1
                return self._send(sql)
        except ConnectionLost as lost:
            self.close(str(lost))
            raise
        except Unreachable as failure:
            if statement is SESSION:
                self.close(f"the connection was lost: {failure}")
                raise ConnectionLost(self._closed) from None
            self.run(SESSION)  # tells one statement that hangs from a connection that is gone
            raise Refused(None, f"no answer: {failure}") from None
