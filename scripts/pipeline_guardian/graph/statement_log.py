"""Indexes the statements that succeeded by the table, stream or pipe that each one changed. None is parsed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.names import Name, parse_name, qualify
from pipeline_guardian.model.objects import Kind, Object
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import Instant

_COMMENTS = r"(?:\s++|(?:--|//)[^\n]*+|/\*.*?\*/)*+"
_NAME = r"""(?:IDENTIFIER\s*+\(\s*+')?((?:"[^"]*+"|[\w$.])++)(?:'\s*+\))?"""
_OPENING = regex(
    rf"{_COMMENTS}(?:(INSERT|MERGE|COPY|UPDATE|DELETE|TRUNCATE)\s++(?:(OVERWRITE)\s++)?(?:(?:INTO|FROM|TABLE)\s++)?"
    r"|(CREATE|ALTER|DROP|UNDROP)\s++(?:OR\s++(REPLACE)\s++)?(?:(?:TRANSIENT|EXTERNAL|ICEBERG)\s++)?"
    rf"(TABLE|STREAM|PIPE)\s++)(IF\s++(?:NOT\s++)?EXISTS\s++)?{_NAME}"
    rf"(?:\s++(?:(REFRESH)\b|(RENAME\s++TO|SWAP\s++WITH)\s++{_NAME}))?",
    re.IGNORECASE | re.DOTALL,
)
_TRANSACTION = regex(rf"{_COMMENTS}(COMMIT|ROLLBACK)\b", re.IGNORECASE | re.DOTALL)
WRITES = ("INSERT", "MERGE", "COPY")


class Logged(NamedTuple):
    at: Instant
    ended: Instant
    # Its first word, or one that says more: OVERWRITE, REPLACE, REFRESH, ENSURE for CREATE IF NOT EXISTS, and MOVE
    # where another table takes the name.
    verb: str
    query: Query

    @property
    def rows(self) -> int | None:
        """How many it inserted or updated."""
        query = self.query
        return None if query.inserted is None else query.inserted + (query.updated or 0)


class StatementLog:
    def __init__(self, queries: Sequence[Query], pipeline: Pipeline) -> None:
        self._queries, self._pipeline = queries, pipeline
        self.since = min(filter(None, (query.started for query in queries)), default=0.0)
        self._node = cache(self._find)
        self._by_node: dict[str, list[Logged]] = defaultdict(list)
        for query in {query.id or query: query for query in queries}.values():
            if query.started and query.context.succeeded is not False:
                for node, verb in self._changed_by(query):
                    self._by_node[node].append(Logged(query.started, query.ended or query.started, verb, query))
        for logged in self._by_node.values():
            logged.sort(key=lambda entry: (entry.at, entry.ended, entry.verb))
        self._endings: dict[str | None, list[tuple[Instant, str]]] | None = None

    def on(self, subject: Object, *verbs: str) -> list[Logged]:
        """Oldest first."""
        return [entry for entry in self._by_node.get(subject.id, ()) if entry.verb in verbs]

    def counted_writes(self, table: Object) -> list[Logged]:
        """The statements that are known to have changed its rows, whoever ran them, oldest first."""
        return [
            entry
            for entry in self._by_node.get(table.id, ())
            if entry.rows or entry.query.updated or entry.query.deleted
        ]

    def was_rolled_back(self, entry: Logged) -> bool:
        """The next COMMIT or ROLLBACK of its session is a ROLLBACK."""
        if self._endings is None:
            self._endings = defaultdict(list)
            for query in self._queries:
                if query.session and query.started and (found := _TRANSACTION.match(query.source or "")):
                    self._endings[query.session].append((query.started, found[1].upper()))
        later = (ending for ending in self._endings.get(entry.query.session, ()) if ending[0] >= entry.at)
        return min(later, default=(0.0, ""))[1] == "ROLLBACK"

    def _find(self, typed: str, scope: Name, is_a_pipe: bool) -> str | None:
        name = parse_name(typed)
        return (
            self._pipeline.registry.find(qualify(name, scope), Kind.PIPE if is_a_pipe else Kind.TABLE) if name else None
        )

    def _changed_by(self, query: Query) -> Iterator[tuple[str, str]]:
        if (found := _OPENING.match(query.source or "")) is None:
            return
        dml, overwrite, ddl, replace, noun, guard, name, refresh, move, other = found.groups()
        verb, is_a_pipe = (overwrite or replace or refresh or dml or ddl).upper(), (noun or "").upper() == "PIPE"
        verb = "ENSURE" if guard and verb == "CREATE" else "MOVE" if (move or "").upper().startswith("SWAP") else verb
        for typed, what in ((name, verb), (other, "MOVE")):
            if typed and (node := self._node(typed, query.context.scope, is_a_pipe)):
                yield node, what
