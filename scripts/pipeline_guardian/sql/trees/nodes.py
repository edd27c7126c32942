"""A user's statement as sqlglot's tree, without its scripting, and the questions that many readers ask of one."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from sqlglot import exp, parse_one
from sqlglot.errors import ErrorLevel, SqlglotError

from pipeline_guardian.model.names import Name, parse_name
from pipeline_guardian.sql.quoting import identifier
from pipeline_guardian.sql.tokens import HOLE, Tokens, Type, tokenize

Node = TypeVar("Node", bound=exp.Expr)

DIALECT = "snowflake"
_LONGEST = 200_000
_OPENS = ("SELECT", "WITH", "INSERT", "MERGE", "UPDATE", "DELETE")
_STAND_IN = r"\$(?:text|number|value)_\d+"
_CHANGES_EACH_TIME = (exp.Uuid, exp.Rand, exp.Seq4, exp.Seq8, exp.Encrypt, exp.EncryptRaw, exp.CurrentTime)
_OF_THE_SESSION = (exp.CurrentUser, exp.CurrentRole, exp.CurrentSession)

# Without a handler, its warnings would reach the terminal, and they quote the SQL.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def tree_of(text: str) -> exp.Expr | None:
    """None unless sqlglot both parses it and can print it again with all its stand-ins."""
    try:
        tree = parse_one(text, DIALECT) if len(text) <= _LONGEST else None
        if tree is None or tree.find(exp.Command):
            return None
        again = tree.sql(DIALECT, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, RecursionError):
        return None
    return tree if set(re.findall(_STAND_IN, text)) <= set(re.findall(_STAND_IN, again)) else None


def tree_within(text: str) -> exp.Expr | None:
    """Of the statement, or else of the query or the DML that its scripting holds."""
    return tree_of(text) or tree_of(bare_query(text) or "")


def bare_query(text: str) -> str | None:
    """The query or the DML inside an assignment, a cursor or a CREATE ... AS, with no INTO :variable. Else None."""
    text = _with_plain_names(text)
    tokens = Tokens(tokenize(text))
    opens = (index for index, token in enumerate(tokens.items) if token.word in _OPENS)
    first = next((index for index in opens if tokens.word(index + 1) not in ("TAG", "ROW", "MASKING")), None)
    if first is None:
        return None
    close, into = tokens.find(first, ")", ";"), tokens.find(first, "INTO")
    start, end = tokens[first].offset, len(text) if close is None else tokens[close].offset
    if close is not None and tokens.find(close, "UNION", "EXCEPT", "MINUS", "INTERSECT"):
        return text[tokens[first - 1].offset :].replace(HOLE, "NULL")
    fills_variables = into and tokens.word(first) in ("SELECT", "WITH") and tokens.word(into - 1) not in _OPENS
    if into and fills_variables and (source := tokens.find(into, "FROM")):
        return (text[start : tokens[into].offset] + text[tokens[source].offset : end]).replace(HOLE, "NULL")
    return text[start:end].replace(HOLE, "NULL")


def _with_plain_names(text: str) -> str:
    """IDENTIFIER('a') and TABLE('a') become the name that they hold."""
    upper = text.upper()
    tokens = Tokens(tokenize(text) if "'" in text and ("IDENTIFIER" in upper or "TABLE" in upper) else [])
    for index in reversed(range(len(tokens))):
        opens = tokens.word(index) in ("IDENTIFIER", "TABLE") and tokens.word(index + 1) == "("
        string, close = tokens[index + 2], tokens[index + 3]
        if opens and string.type is Type.STRING and close.word == ")" and (name := parse_name(string.text)):
            text = f"{text[: tokens[index].offset]}{identifier(name)} {text[close.offset + 1 :]}"
    return text


def sql_of(node: exp.Expr) -> str:
    return node.sql(DIALECT)


def folded(part: exp.Expr | None) -> str:
    """An identifier as Snowflake stores it. Empty if there is none."""
    if not isinstance(part, exp.Identifier):
        return ""
    return part.name if part.quoted else part.name.upper()


def name_of(table: exp.Table) -> Name:
    return tuple(map(folded, table.parts))


def alias_of(relation: exp.Expr) -> str:
    """What its columns are qualified with."""
    alias = relation.args.get("alias")
    return folded(alias.this if alias else relation.this)


def column_name(column: exp.Column) -> str:
    return folded(column.this)


def qualifier(column: exp.Column) -> str:
    return folded(column.args.get("table"))


def output_name(output: exp.Expr) -> str:
    """Of an item in a select list. Empty if it has none."""
    return folded(output.args.get("alias")) or (column_name(output) if isinstance(output, exp.Column) else "")


def column_names(node: exp.Expr) -> set[str]:
    return set(map(column_name, node.find_all(exp.Column)))


def function_name(node: exp.Expr) -> str:
    """Of a function that sqlglot does not know. Otherwise empty."""
    return node.name.upper() if isinstance(node, exp.Anonymous) else ""


def is_the_clock(node: exp.Expr) -> bool:
    if function_name(node) == "SYSTEM$TASK_RUNTIME_INFO":
        asked = (argument.name.upper() for argument in node.expressions)
        return any(name.startswith("CURRENT") and name.endswith("TIMESTAMP") for name in asked)
    return isinstance(node, exp.CurrentTimestamp | exp.CurrentDate | exp.Localtimestamp | exp.Systimestamp)


def clocks_in(node: exp.Expr) -> list[exp.Expr]:
    return list(filter(is_the_clock, node.walk()))


def is_volatile(node: exp.Expr) -> bool:
    """It gives another value each time that it runs."""
    return "NEXTVAL" in column_names(node) or any(
        is_the_clock(part) or isinstance(part, (*_CHANGES_EACH_TIME, *_OF_THE_SESSION)) for part in node.walk()
    )


def is_the_time_of_the_load(clock: exp.Expr) -> bool:
    """It is written as it is, and names no day, hour or age."""
    node = clock.parent
    while isinstance(node, exp.Alias | exp.Paren | exp.ConvertTimezone) or (
        isinstance(node, exp.Cast) and not node.is_type("date")
    ):
        node = node.parent
    is_a_value = isinstance(node, exp.Select | exp.Tuple) or (node is not None and isinstance(node.parent, exp.Update))
    return is_a_value and not isinstance(clock, exp.CurrentDate)


def names_filled_by(query: exp.Expr, test: Callable[[exp.Expr], bool]) -> set[str]:
    """The names that such an item of a select list gets, and the names of what is worked out from those."""
    names: set[str] = set()
    for select in reversed(list(query.find_all(exp.Select, bfs=True))):  # the innermost first
        names |= {output_name(output) for output in select.selects if test(output) or names & column_names(output)}
    for cte in query.find_all(exp.CTE):  # which can read an earlier one at the same depth
        names |= {output_name(output) for output in cte.this.selects if names & column_names(output)}
    return names - {""}


def aggregates(node: exp.Expr) -> bool:
    """Apart from window functions and subqueries."""
    parts = node.walk(prune=lambda part: part is not node and isinstance(part, exp.Window | exp.Query))
    return not isinstance(node, exp.Window) and any(isinstance(part, exp.AggFunc) for part in parts)


def joined_by(node: exp.Expr | None, *operators: type[exp.Connector]) -> Iterator[exp.Expr]:
    """The conditions that these operators join, at any depth of brackets."""
    pending = [node] if node else []
    while pending:
        part = pending.pop()
        if isinstance(part, (*operators, exp.Paren, exp.Where, exp.Having, exp.Qualify)):
            pending += filter(None, (part.args.get("expression"), part.this))
        else:
            yield part


def relations_of(node: exp.Expr) -> list[exp.Expr]:
    """The tables and subqueries that a SELECT, an UPDATE, a DELETE or a MERGE names itself."""
    source, using = node.args.get("from_"), node.args.get("using")
    named = [source.this] if source else using if isinstance(using, list) else [using] if using else []
    return [*named, *(join.this for owner in (node, *named) for join in owner.args.get("joins") or ())]


def tables_in(nodes: Iterable[exp.Expr]) -> list[exp.Table]:
    """Without the names of common table expressions, which unlike our full names stand unquoted or alone."""
    tables = [table for node in nodes for table in node.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    ctes = {alias_of(cte) for table in tables[:1] for cte in table.root().find_all(exp.CTE)}
    return [table for table in tables if table.db or folded(table.this) not in ctes]


def reading_instead(tree: Node, name: Name, query: str) -> Node:
    """A copy that reads this query wherever it read that table. The query stays text, so no reader looks inside."""
    copy = tree.copy()
    for table in tables_in([copy]):
        if name_of(table) == name:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
            for part in ("catalog", "db"):
                table.set(part, None)
            table.set("this", exp.Var(this=f"({query})"))
    return copy
