"""Turns Snowflake's SQL into DuckDB's, once for each text. What can differ between runs is left as numbered slots."""

import re
from functools import lru_cache
from typing import NamedTuple

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from . import times
from .errors import compilation_error, syntax_error
from .grammar import name_of, parse
from .values import encode, quote, type_named

_SLOT = re.compile("\ue000(\\d+)\ue001")
_CONTEXT = (exp.CurrentDatabase, exp.CurrentSchema, exp.CurrentRole, exp.CurrentUser)
_CONVERSIONS = re.compile("TO_(TIMESTAMP(?:_LTZ|_NTZ|_TZ)?)")


class Plan(NamedTuple):
    template: str
    slots: list
    columns: set  # every column name that the text mentions

    @property
    def only_slot(self):
        return self.slots[0] if _SLOT.fullmatch(self.template) else None


class Point(NamedTuple):
    kind: str  # TIMESTAMP, OFFSET or STREAM
    value: Plan


def fill(template, filled):
    return _SLOT.sub(lambda match: filled[int(match[1])], template)


@lru_cache(4096)
def query_plan(text, shown=False):
    tree = parse(text)
    if not isinstance(tree, exp.Query):
        raise NotImplementedError(f"{text!r} as a query")
    for column in tree.selects if shown else ():
        column.meta["shown"] = True
    return Translator(tree).plan(tree)


@lru_cache(4096)
def expression_plan(text, scripting=False):
    tree = parse(f"({text})")
    if isinstance(tree, exp.Paren):
        tree = tree.this.pop()
    if isinstance(tree, exp.Alias | exp.Tuple):
        raise syntax_error(text)
    return Translator(tree, scripting).plan(tree)


def table_name(table):
    if not all(isinstance(part, exp.Identifier) for part in table.parts):
        raise NotImplementedError(f"the table {table.sql('snowflake')}")
    return tuple(name_of(part) for part in table.parts)


def _is_cte(table):
    node = table
    while node.parent and not table.db:
        if isinstance(node.parent, exp.With):
            visible, node = node.parent.expressions[: node.index], node.parent.parent
        else:
            node = node.parent
            visible = node.ctes if isinstance(node, exp.Query) else []
        if any(name_of(cte.args["alias"].this) == name_of(table.this) for cte in visible):
            return True
    return False


class Translator:
    """Rewrites a tree in place, so each node can be rendered only once."""

    def __init__(self, tree, scripting=False):
        self.slots, self.scripting = [], scripting
        self.columns = {name_of(column.this) for column in tree.find_all(exp.Column)}
        for table in tree.find_all(exp.Table):
            table.meta["cte"] = _is_cte(table)
        for select in list(tree.find_all(exp.Select)):
            for column in select.expressions:
                if not isinstance(column, exp.Alias | exp.Column | exp.Star):
                    column.meta["title"] = column.sql("snowflake", comments=False).upper()

    def plan(self, node):
        return Plan(self.sql(node), self.slots, self.columns)

    def sql(self, node):
        tree = node.transform(self._rewritten, copy=False)
        try:
            return tree.sql("duckdb", copy=False, comments=False, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            raise NotImplementedError(str(error)) from error

    def _slot(self, *slot):
        self.slots.append(slot)
        return f"\ue000{len(self.slots) - 1}\ue001"

    def _constant(self, node):
        """An argument that is worked out before the statement runs."""
        return Translator(node, self.scripting and not node.find_ancestor(exp.Select)).plan(node)

    def _rewritten(self, node):
        if title := node.meta.pop("title", None):
            return exp.alias_(exp.Var(this=self.sql(node)), "#" + encode(title), quoted=True, copy=False)
        if isinstance(node, exp.Identifier):
            return exp.Identifier(this=encode(name_of(node)), quoted=True)
        if node.meta.pop("as_is", False):
            return node
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):  # DuckDB refuses IS NULL beside HASH(*)
            test = "IS DISTINCT FROM" if node.args.get("negate") else "IS NOT DISTINCT FROM"
            return exp.Var(this=f"(({self.sql(node.this)}) {test} NULL)")
        sql = self._source(node) or self._variable(node) or times.translate(node, self.sql) or self._function(node)
        return exp.Var(this=sql) if sql else node

    def _as_is(self, node):
        node.meta["as_is"] = True
        return self.sql(node)

    def point(self, clause):
        if clause and (clause.this.upper() == "BEFORE" or clause.args["kind"].upper() == "STATEMENT"):
            raise NotImplementedError(clause.sql("snowflake"))
        return clause and Point(clause.args["kind"].upper(), self._constant(clause.expression))

    def _source(self, node):
        match node:
            case exp.Table() if node.meta.get("cte"):
                if node.args.get("when") or node.args.get("changes"):
                    raise compilation_error("Time travel is not supported for a CTE.")
                return None
            case exp.Table(this=exp.Parameter()):
                sql = self._slot("piped", int(node.this.name))
            case exp.Table() if changes := node.args.get("changes"):
                information = changes.text("information").upper()
                if information not in ("DEFAULT", "APPEND_ONLY") or not changes.args.get("at_before"):
                    raise syntax_error(changes.sql("snowflake"))
                start, end = self.point(changes.args["at_before"]), self.point(changes.args.get("end"))
                sql = self._slot("changes", table_name(node), information == "APPEND_ONLY", start, end)
            case exp.Table():
                sql = self._slot("table", table_name(node), self.point(node.args.get("when")))
            case exp.TableFromRows():
                sql = self._table_function(node.this)
            case exp.Values() if not isinstance(node.parent, exp.Insert):
                alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(f"VALUES{id(node)}"))
                width = len(node.expressions[0].expressions)
                alias.set("columns", alias.columns or [exp.to_identifier(f"COLUMN{n + 1}") for n in range(width)])
                node.set("alias", alias)
                return None
            case _:
                return None
        alias = node.args.get("alias") or (node.this if isinstance(node.this, exp.Identifier) else None)
        joins = [self.sql(join) for join in node.args.get("joins") or []]
        return " ".join([sql, *([f"AS {self.sql(alias)}"] if alias else []), *joins])

    def _table_function(self, call):
        if isinstance(call, exp.Generator):
            if call.args.get("timelimit") or not call.args.get("rowcount"):
                raise NotImplementedError("GENERATOR without ROWCOUNT alone")
            return f'(SELECT range AS "#seq" FROM range(CAST({self.sql(call.args["rowcount"])} AS BIGINT)))'
        *path, call = call.flatten() if isinstance(call, exp.Dot) else [call]
        if call.name.upper() == "RESULT_SCAN":
            return self._slot("result", self._constant(call.expressions[0]))
        if not all(isinstance(argument, exp.Kwarg) for argument in call.expressions):
            raise NotImplementedError(f"unnamed arguments of {call.name}")
        arguments = {argument.this.name.upper(): self._constant(argument.expression) for argument in call.expressions}
        return self._slot("table_function", tuple(map(name_of, path)), call.name.upper(), arguments)

    def _variable(self, node):
        needs_offset = node.meta.get("needs_offset", False)
        match node:
            case exp.Placeholder():
                return self._slot("variable", node.name.upper(), needs_offset)
            case exp.Parameter() if node.name.isdigit():
                return f"#{node.name}"
            case exp.Parameter():
                return self._slot("session_variable", node.name.upper(), needs_offset)
            case exp.Column() if self.scripting and not node.find_ancestor(exp.Select):
                if node.table:
                    return self._slot("field", name_of(node.args["table"]), name_of(node.this))
                return self._slot("variable", name_of(node.this), needs_offset)
            case exp.Column():
                node.set("db", None)
                node.set("catalog", None)
        return None

    def _cast(self, node, type_text):
        target = type_named(type_text)
        if isinstance(node, exp.JSONExtract):
            return target.cast(f"json_extract_string({self.sql(node.this)}, {self.sql(node.expression)})")
        if target.duck == "VARCHAR" and node.find(exp.ConvertTimezone) and times.has_own_offset(node):
            raise NotImplementedError("CONVERT_TIMEZONE(zone, time) as text without a format")
        reads_wall = target.duck in ("TIMESTAMP", "DATE")
        return target.cast(times.wall_clock(node, self.sql) if reads_wall else self.sql(node))

    def _hash(self, arguments):
        cells = [
            f"UNPACK(sf_hashable(COLUMNS({self.sql(argument)})))"
            if argument.is_star
            else f"sf_hashable({self.sql(argument)})"
            for argument in arguments
        ]
        return f"CAST(hash(list_value({', '.join(cells)})::VARCHAR)::HUGEINT - {2**63} AS BIGINT)"

    def _function(self, node):
        name = node.name.upper() if isinstance(node, exp.Anonymous) else ""
        match node:
            case exp.CurrentTimestamp() if node.args.get("sysdate"):
                return f"timezone('UTC', {self._slot('now')})"
            case exp.CurrentTimestamp():
                return self._slot("now")
            case exp.CurrentDate():
                return f"CAST({self._slot('now')} AS DATE)"
            case _ if isinstance(node, _CONTEXT):
                return self._slot("session", node.key.removeprefix("current"))
            case exp.Cast() if not isinstance(node, exp.TryCast):
                return self._cast(node.this, node.to.sql("snowflake"))
            case exp.ToChar():
                return self._cast(node.this, "VARCHAR")
            case exp.TsOrDsToDate() | exp.Date() if not node.args.get("format"):
                return self._cast(node.this, "DATE")
            case exp.DPipe() | exp.Concat():
                parts = node.expressions or list(node.flatten())
                texts = [self.sql(part) if part.is_string else f"sf_text({self.sql(part)})" for part in parts]
                return f"({' || '.join(texts)})"
            case exp.CountIf():  # NULL, as documented, when no row satisfies it
                return f"sum(CASE WHEN {self.sql(node.this)} THEN 1 END)"
            case exp.GroupConcat() if not isinstance(node.parent, exp.Window):
                return f"coalesce({self._as_is(node)}, '')"
            case exp.Ceil() | exp.Floor() if not node.args.get("decimals"):
                return f"CAST({self._as_is(node)} AS BIGINT)"
            case exp.Seq4() | exp.Seq8():
                return '"#seq"'
            case exp.RawString():
                return quote(node.name)
            case _ if name == "HASH":
                return self._hash(node.expressions)
            case _ if name == "GET_RELATIVE_PATH" and node.expressions[0].is_string:
                base, url = self._slot("stage_url", node.expressions[0].name), self.sql(node.expressions[1])
                return f"if(starts_with({url}, {base}), substr({url}, length({base}) + 1), error('a URL elsewhere'))"
            case _ if _CONVERSIONS.fullmatch(name) and len(node.expressions) == 1:
                return self._cast(node.expressions[0], name.removeprefix("TO_"))
            case _ if name.startswith("SYSTEM$") or name == "LAST_QUERY_ID":
                if any(argument.find(exp.Column) for argument in node.expressions) and node.find_ancestor(exp.Select):
                    raise compilation_error(f"argument 1 to function {name} needs to be constant", 1015)
                return self._slot("call", name, [self._constant(argument) for argument in node.expressions])
            case exp.Anonymous():
                raise NotImplementedError(node.sql("snowflake"))
        return None
