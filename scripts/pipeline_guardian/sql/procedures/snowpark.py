"""What Snowpark's calls read and write."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline_guardian.model.names import Name, parse_name, qualify
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Call, Script, Statement, Verb
from pipeline_guardian.sql.procedures.python_values import (
    UNKNOWN,
    DataFrame,
    Items,
    Texts,
    Value,
    concatenated,
    items_of,
    joined,
    texts_of,
)
from pipeline_guardian.sql.scanner import Session
from pipeline_guardian.sql.tokens import HOLE

_CHANGES_TABLE = {"merge": Verb.MERGE, "update": Verb.UPDATE, "delete": Verb.DELETE, "droptable": Verb.DDL}
_SAVES = ("saveastable", "insertinto", "copyintotable", "writepandas", "createorreplacedynamictable")
_VIEWS = ("createorreplaceview", "createorreplacetempview", "createtempview")
_COLLECTS = ("collect", "topandas", "count", "first", "take", "show", "tolocaliterator")
_OVERWRITES = ("overwrite", "truncate")
_TEMPORARY = ("temp", "temporary")
_CACHE: Name = ("SNOWPARK_TEMP_TABLE",)


def _frames(values: Sequence[Value]) -> Iterator[DataFrame]:
    return (part for value in values for part in items_of(value, alone=True) if isinstance(part, DataFrame))


def _says(value: Value | None, *words: str) -> bool:
    return value is not None and all(text.lower() in words for text in texts_of(value))


class Snowpark:
    def __init__(self, session: Session) -> None:
        self._session = session
        # Tables that were opened, and that no write has read from or changed.
        self._only_opened: dict[Name, None] = {}

    def script(self) -> Script:
        opened = [Statement(Verb.SELECT, tuple(self._only_opened))] if self._only_opened else []
        return (*opened, *self._session.statements)

    def call(
        self,
        callee: str,
        owner: Value,
        arguments: Sequence[Value],
        keywords: Mapping[str, Value],
        *,
        on_an_object: bool,
    ) -> Value:
        method = callee.replace("_", "").lower()
        values = [*arguments, *keywords.values()]
        frames = list(_frames([owner, *values]))
        reads = tuple(dict.fromkeys(name for frame in frames for name in frame.reads))
        if on_an_object and values and (result := self._on_session(method, values[0], len(values) - 1)):
            return result
        if isinstance(owner, DataFrame) and owner.table and method in _CHANGES_TABLE:
            self._only_opened.pop(owner.table, None)
            sources = tuple(name for frame in _frames(values) for name in frame.reads if name != owner.table)
            self._add(Statement(_CHANGES_TABLE[method], sources, (owner.table,)))
        elif method in (*_SAVES, *_VIEWS) and values:
            self._save(method, owner, reads, arguments, keywords)
        elif method == "copyintolocation":
            self._add(Statement(Verb.UNLOAD, reads))
        elif method == "cacheresult":
            self._add(Statement(Verb.CREATE_AS, reads, (_CACHE,), temporary=True))
            return DataFrame()
        elif method == "mode" and isinstance(owner, DataFrame):
            return replace(owner, overwrites=_says(next(iter(values), None), *_OVERWRITES))
        elif method in _COLLECTS:
            if reads:
                self._add(Statement(Verb.SELECT, reads))
        elif frames:
            return DataFrame(reads)
        return UNKNOWN

    def _on_session(self, method: str, first: Value, others: int) -> Value | None:
        if method in ("sql", "execute", "executestring") and not isinstance(first, DataFrame):
            return self._sql(first)
        if method in ("table", "readsnowflake"):
            names = self._names(first)
            self._only_opened |= dict.fromkeys(names)
            return DataFrame(names, names[0] if len(names) == 1 else None)
        if method == "call":
            self._add(Statement(Verb.CALL, calls=tuple(Call(name, others) for name in self._names(first))))
        elif method in ("useschema", "usedatabase"):
            options = texts_of(first)
            self._session.run(f"USE {method[3:]} {options[0] if len(options) == 1 else HOLE}")
        else:
            return None
        return UNKNOWN

    def _sql(self, text: Value) -> DataFrame:
        """A query waits in its frame for whatever writes it. Anything else runs now."""
        statements, reads = self._session.statements, list[Name]()
        for option in texts_of(text):
            before = len(statements)
            self._session.run(option or HOLE)
            if len(statements) == before + 1 and statements[-1].verb is Verb.SELECT and not statements[-1].unknowns:
                reads += statements.pop().reads
        self._only_opened |= dict.fromkeys(reads)
        return DataFrame(tuple(reads))

    def _names(self, value: Value) -> tuple[Name, ...]:
        if isinstance(value, Items):
            value = joined(Texts((".",)), value.items)
        parsed = [parse_name(text) if HOLE not in text else None for text in texts_of(value)]
        names = [name for given in parsed if given and HOLE not in (name := qualify(given, self._session.scope))]
        if len(names) < len(parsed):
            self._session.unknown()
        return tuple(names)

    def _save(
        self,
        method: str,
        owner: Value,
        reads: tuple[Name, ...],
        arguments: Sequence[Value],
        keywords: Mapping[str, Value],
    ) -> None:
        positional = arguments[1:] if method == "writepandas" else arguments
        target = keywords.get("table_name") or keywords.get("name") or next(iter(positional), UNKNOWN)
        if method == "writepandas":  # it quotes the names that it is given
            parts = [*(keywords[key] for key in ("database", "schema") if key in keywords), target]
            quote = Texts(("" if "quote_identifiers" in keywords else '"',))
            target = Items(tuple(concatenated([quote, part, quote]) for part in parts))
        overwrites = (isinstance(owner, DataFrame) and owner.overwrites) or _says(keywords.get("mode"), *_OVERWRITES)
        temporary = "temp" in method or _says(keywords.get("table_type"), *_TEMPORARY)
        if method == "copyintotable":
            verb = Verb.LOAD
        elif "createor" in method or method in _VIEWS:
            verb = Verb.CREATE_VIEW
        else:
            verb = Verb.CREATE_AS if overwrites or temporary else Verb.INSERT
        self._add(Statement(verb, reads, self._names(target), temporary=temporary, clears=overwrites))

    def _add(self, statement: Statement) -> None:
        for name in statement.reads:
            self._only_opened.pop(name, None)
        self._session.add(statement)
