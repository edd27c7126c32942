"""Turns the tokens of one plain statement into a Statement."""

import re
from collections.abc import Iterable, Iterator

from pipeline_guardian.model.names import Name, parse_name, qualify
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Call, Location, Statement, Verb
from pipeline_guardian.sql.statements.relations import BUILT_AT_RUN_TIME, Lookup, Reads, name_at
from pipeline_guardian.sql.tokens import HOLE, Token, Tokens, Type

RUNS_OTHER_CODE = "it runs a file, a library, a notebook, a project or a service"

TEMPORARY = ("TEMP", "TEMPORARY", "VOLATILE")
_MODIFIERS = (
    *TEMPORARY,
    *("OR", "REPLACE", "ALTER", "LOCAL", "GLOBAL", "SCOPED", "TRANSIENT", "SECURE", "RECURSIVE"),
    *("DYNAMIC", "ICEBERG", "HYBRID", "MATERIALIZED", "EXTERNAL"),
)
_DML = ("INSERT", "MERGE", "UPDATE", "DELETE")
_ACCUMULATES = ("+", "-", "*", "||")
_STAGE = regex(r'@((?:"[^"]*"|[^/])*)/?(.*)', re.DOTALL)


class StatementReader:
    """Reads one statement in a scope. Short names come out qualified."""

    def __init__(self, tokens: Tokens, scope: Name, lookup: Lookup) -> None:
        self._tokens = tokens
        self._scope = scope
        self._lookup = lookup
        self._dynamic = False

    def statement(self) -> Statement:
        found = self._by_verb(self._tokens.word(0))
        return replace(found, unknowns=(BUILT_AT_RUN_TIME,)) if self._dynamic else found

    def _by_verb(self, verb: str) -> Statement:
        tokens = self._tokens
        match verb:
            case "INSERT":
                return self._insert()
            case "MERGE" | "UPDATE" | "DELETE":
                target, end = self._name(tokens.skip(1, "INTO", "FROM"))
                keys = _merge_keys(tokens, end, target[0][-1]) if verb == "MERGE" and target else ()
                whole = verb == "DELETE" and end >= len(tokens)
                return Statement(Verb[verb], self._reads(end, is_query=True), target, keys=keys, clears=whole)
            case "TRUNCATE":
                target, _ = self._name(tokens.skip(1, "TABLE", "IF", "EXISTS"))
                return Statement(Verb.TRUNCATE, writes=target, clears=True)
            case "COPY" if tokens.word(1) == "INTO":
                return self._copy()
            case "CREATE":
                return self._create()
            case "ALTER":
                return self._alter()
            case "DROP" | "UNDROP" | "GRANT" | "REVOKE" | "COMMENT":
                return Statement(Verb.DDL)
            case "EXECUTE" if tokens.word(1) == "TASK":
                of_a_graph = tokens.word(2) == "GRAPH" and tokens[3].type is Type.NAME
                subject = next(iter(self._name(3 if of_a_graph else 2)[0]), None)
                return Statement(Verb.EXECUTE_TASK_GRAPH if of_a_graph else Verb.EXECUTE_TASK, subject=subject)
            case "EXECUTE":
                return Statement(Verb.OTHER, unknowns=(RUNS_OTHER_CODE,))
            case "CALL":
                return self._call(1)
            case "WITH" if (call := tokens.find(0, "CALL")) is not None:
                return self._call(call + 1)
            case "WITH" if (dml := tokens.find(3, *_DML)) and tokens.word(dml - 1) == ")":
                return self._after_a_with(dml)
            case "RAISE":
                return Statement(Verb.RAISE)
        self._dynamic = HOLE in tokens[0].text
        reads = self._reads(0)
        return Statement(Verb.SELECT if reads else Verb.OTHER, reads)

    def _after_a_with(self, start: int) -> Statement:
        tokens = self._tokens
        statement = StatementReader(tokens.between(start), self._scope, self._lookup).statement()
        firsts = (tokens[tokens.skip(cte.start, "RECURSIVE")] for cte in tokens.split(1, start, ","))
        defined = {qualify(first.parts, self._scope) for first in firsts}
        head = StatementReader(tokens.between(0, start), self._scope, self._lookup).statement()
        reads = dict.fromkeys([*head.reads, *(name for name in statement.reads if name not in defined)])
        return replace(statement, reads=tuple(reads), unknowns=statement.unknowns or head.unknowns)

    def _name(self, index: int) -> tuple[tuple[Name, ...], int]:
        name, end = name_at(self._tokens, index, self._lookup)
        return self._qualified([name]), end

    def _qualified(self, names: Iterable[Name | None]) -> tuple[Name, ...]:
        """Leaves out, and notes, the names that are unknown or that follow a USE of an unknown schema."""
        full_names: dict[Name, None] = {}
        for name in names:
            if name and HOLE not in (full := qualify(name, self._scope)):
                full_names[full] = None
            else:
                self._dynamic = True
        return tuple(full_names)

    def _reads(self, start: int, *, is_query: bool = False) -> tuple[Name, ...]:
        found = Reads(self._tokens, self._lookup, start, is_query=is_query)
        self._dynamic |= found.dynamic
        return self._qualified(found.names + found.boundaries)

    def _insert(self) -> Statement:
        targets: list[Name] = []
        end = 1
        while (into := self._tokens.find(end, "INTO")) is not None:
            target, end = self._name(into + 1)
            targets += target
        # With nothing but a hole after the target, the whole query is unknown.
        rest = self._tokens.after(end) if self._tokens.word(end) == "(" else end
        self._dynamic |= self._tokens.word(rest) == HOLE
        return Statement(Verb.INSERT, self._reads(1), tuple(targets), clears=self._tokens.word(1) == "OVERWRITE")

    def _copy(self) -> Statement:
        tokens = self._tokens
        if tokens[2].type in (Type.STAGE, Type.STRING):
            return Statement(Verb.UNLOAD, self._reads(3, is_query=True))
        target, end = self._name(2)
        locations = (self._location(token) for token in tokens.items[end:])
        forced = (force := tokens.find(end, "FORCE")) is not None and tokens.word(force + 2) != "FALSE"
        location, file_format = next(filter(None, locations), None), self._file_format()
        return Statement(Verb.LOAD, writes=target, location=location, forced=forced, file_format=file_format)

    def _file_format(self) -> Name | None:
        tokens = self._tokens
        for index, token in enumerate(tokens.items):
            is_set = token.word in ("FILE_FORMAT", "FORMAT_NAME") and tokens.word(index + 1) in ("=", "=>")
            if is_set and (name := tokens[index + 2].parts or parse_name(tokens[index + 2].text)):
                return qualify(name, self._scope)
        return None

    def _location(self, token: Token) -> Location | None:
        found = _STAGE.fullmatch(token.text) if token.type in (Type.STAGE, Type.STRING) else None
        stage = parse_name(found[1]) if found else None
        return Location(qualify(stage, self._scope), found[2]) if found and stage else None

    def _create(self) -> Statement:
        tokens = self._tokens
        kind = tokens.skip(1, *_MODIFIERS)
        if tokens.word(kind) not in ("TABLE", "VIEW", "STREAM"):
            return Statement(Verb.DDL)
        modifiers = {tokens.word(index) for index in range(kind)}
        target, end = self._name(tokens.skip(kind + 1, "IF", "NOT", "EXISTS"))
        if tokens.word(kind) == "STREAM":
            resets = "REPLACE" in modifiers and target
            return Statement(Verb.CREATE_STREAM, subject=target[0] if resets else None)
        if (clone := tokens.find(end, "CLONE")) is not None:
            verb, reads = Verb.CLONE, self._name(clone + 1)[0]
        elif (query := tokens.find(end, "AS")) is not None:
            self._dynamic |= tokens.word(tokens.skip(query + 1, "(")) == HOLE
            verb, reads = (Verb.CREATE_AS if tokens.word(kind) == "TABLE" else Verb.CREATE_VIEW), self._reads(end)
        else:
            verb, reads = Verb.DDL, ()
        temporary = not modifiers.isdisjoint(TEMPORARY)
        return Statement(verb, reads, target, temporary=temporary, clears="REPLACE" in modifiers)

    def _alter(self) -> Statement:
        tokens = self._tokens
        if tokens.word(1) == "SESSION":
            return Statement(Verb.OTHER)
        if tokens.word(1) == "DYNAMIC" and (refresh := tokens.find(4, "REFRESH")) is not None:
            targets: list[Name] = []
            index = tokens.skip(3, "IF", "EXISTS")
            while index < refresh:
                target, end = self._name(index)
                targets += target
                index = tokens.skip(end, ",")
            return Statement(Verb.REFRESH, writes=tuple(targets))
        move = tokens.find(3, "SWAP", "RENAME") if tokens.word(1) == "TABLE" else None
        if move is None or tokens.word(move + 1) not in ("WITH", "TO"):
            return Statement(Verb.DDL)
        first, second = self._name(tokens.skip(2, "IF", "EXISTS"))[0], self._name(move + 2)[0]
        if tokens.word(move) == "SWAP":
            return Statement(Verb.CLONE, writes=first + second, clears=True)
        return Statement(Verb.CLONE, first, second, clears=True)

    def _call(self, index: int) -> Statement:
        tokens = self._tokens
        if tokens.word(index).startswith("SYSTEM$"):
            return Statement(Verb.OTHER, self._reads(index))
        names, opening = self._name(index)
        arguments = tokens.inside(opening)
        places = arguments.split(0, len(arguments), ",") if arguments else []
        calls = tuple(Call(name, len(places)) for name in names)
        return Statement(
            Verb.CALL, self._reads(opening), calls=calls, literals=tuple(self._literals(arguments, places))
        )

    def _literals(self, arguments: Tokens, places: list[range]) -> Iterator[tuple[str, str]]:
        for position, place in enumerate(places):
            is_named = arguments.word(place.start + 1) == "=>"
            start = place.start + 2 if is_named else place.start
            value = arguments[place.stop - 1]
            key = ".".join(arguments[place.start].parts) if is_named else str(position)
            if value.type is Type.STRING and start + 1 == place.stop:
                yield key, value.text
            elif value.parts and arguments.word(start) == ":" and start + 2 == place.stop:
                yield key, self._lookup(value.parts[0])


def _merge_keys(tokens: Tokens, after_target: int, table: str) -> tuple[str, ...]:
    """The target's columns that ON compares for equality. None if it adds to a column, which a rerun would do again."""
    using, on, when = (tokens.find(after_target, word) for word in ("USING", "ON", "WHEN"))
    if using is None or on is None or when is None:
        return ()
    own = {table, *(tokens[using - 1].parts[-1:] if using > after_target else ())}

    def own_column(index: int) -> str | None:
        parts = tokens[index].parts
        return parts[-1] if len(parts) > 1 and parts[-2] in own else None

    uses = (index for index in range(when, len(tokens)) if own_column(index))
    if any(tokens.word(index - 1) in _ACCUMULATES or tokens.word(index + 1) in _ACCUMULATES for index in uses):
        return ()
    sides = (side for index in range(on, when) if tokens.word(index) == "=" for side in (index - 1, index + 1))
    return tuple(dict.fromkeys(filter(None, map(own_column, sides))))
