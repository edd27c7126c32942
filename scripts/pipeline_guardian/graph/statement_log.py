"""Indexes the statements that succeeded by the table, stream or pipe that each one changed. None is parsed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pipeline_guardian.graph.registry import Registry
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.names import Name, parse_name, qualify
from pipeline_guardian.model.objects import Kind, Object
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import Instant
from pipeline_guardian.sql.ddl.writes import GAP, opening_of

_TRANSACTION = regex(rf"{GAP}*+(COMMIT|ROLLBACK)\b", re.IGNORECASE | re.DOTALL)
WRITES = ("INSERT", "MERGE", "COPY")


class Logged(NamedTuple):
    at: Instant
    ended: Instant
    # As in `Opening`. It is MOVE too where another table is given the name.
    verb: str
    query: Query

    @property
    def rows(self) -> int | None:
        """How many it inserted or updated."""
        query = self.query
        return None if query.inserted is None else query.inserted + (query.updated or 0)


class StatementLog:
    def __init__(self, queries: Sequence[Query], registry: Registry) -> None:
        self._queries, self._registry = queries, registry
        self.since = min(filter(None, (query.started for query in queries)), default=0.0)
        self._resolve = cache(self._resolved)
        self._temporary: dict[Name, Query] = {}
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

    def writes(self, table: Object) -> list[Logged]:
        """The statements that could have given it rows, oldest first."""
        return self.on(table, *WRITES, "OVERWRITE", "REPLACE")

    def builder_of_a_temporary(self, name: Name) -> Query | None:
        """The latest statement that filled or defined a table or view that is not in the graph."""
        return self._temporary.get(name)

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

    def _resolved(self, typed: str, scope: Name, is_a_pipe: bool) -> tuple[Name, str | None]:
        name = qualify(parts, scope) if (parts := parse_name(typed)) else ()
        return name, self._registry.find(name, Kind.PIPE if is_a_pipe else Kind.TABLE) if name else None

    def _changed_by(self, query: Query) -> Iterator[tuple[str, str]]:
        opening = opening_of(query.source or "")
        if opening is None or opening.verb in ("CALL", "EXECUTE"):
            return
        for typed, verb in ((opening.name, opening.verb), (opening.other, "MOVE")):
            name, node = self._resolve(typed, query.context.scope, opening.noun == "PIPE") if typed else ((), None)
            if node:
                yield node, verb
            elif verb in (*WRITES, "CREATE", "REPLACE"):
                self._temporary[name] = max(self._temporary.get(name, query), query, key=lambda ran: ran.started or 0.0)
