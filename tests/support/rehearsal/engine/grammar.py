"""Parses a query or DML, and stops whatever sqlglot accepts that Snowflake or the model does not."""

import re
from itertools import pairwise

import sqlglot
from sqlglot import exp

from .errors import compilation_error, syntax_error
from .lexer import RESERVED, tokenize

_FUNCTIONS = re.compile(
    "ABS|ANY_VALUE|AVG|CEIL|CHR|COALESCE|CONCAT|CONTAINS|CONVERT_TIMEZONE|COUNT|COUNT_IF|CURRENT_(DATE|TIMESTAMP)|"
    "CURRENT_(DATABASE|ROLE|SCHEMA|USER)|DATE|DATE_TRUNC|(DATE|TIME|TIMESTAMP)(ADD|DIFF)|DENSE_RANK|ENDSWITH|"
    "EQUAL_NULL|FLOOR|GENERATOR|GET_RELATIVE_PATH|GREATEST|HASH|IFF|IFNULL|LAG|LAST_QUERY_ID|LEAD|LEAST|LEFT|LENGTH|"
    "LISTAGG|POSITION|LOWER|LTRIM|MAX|MD5|MIN|MOD|NULLIF|NVL|PARSE_JSON|RANK|REGEXP_LIKE|REPLACE|RIGHT|ROUND|ROW_NUMBER|RTRIM|"
    "SEQ[48]|SPLIT_PART|STARTSWITH|SUBSTR|SUBSTRING|SUM|SYSDATE|TO_(CHAR|DATE|VARCHAR)|TO_TIMESTAMP(_LTZ|_NTZ|_TZ)?|"
    r"TRIM|UPPER|UUID_STRING|ZEROIFNULL|CAST|RESULT_SCAN|(TASK|COPY)_HISTORY|CURRENT_TASK_GRAPHS|"
    r"SYSTEM\$(STREAM_HAS_DATA|PIPE_STATUS|PIPE_FORCE_RESUME)"
)
_SYNTAX = re.compile(
    "Add|Alias|All|And|Any|Between|Boolean|CTE|Case|Cast|Ceil|Changes|Chr|Column|DPipe|"
    "Current(Date|Timestamp|User|Role)|"
    "DataType|DataTypeParam|Delete|Distinct|Div|Dot|EQ|Escape|Except|Exists|Floor|From|GTE?|Group|GroupConcat|Having|"
    "HistoricalData|I?Like|Identifier|If|In|Insert|Intersect|Interval|Is|JSONExtract|JSONPath(Key|Root|Subscript)?|"
    "Join|Kwarg|LTE?|Limit|Literal|Merge|Mod|Mul|NEQ|Neg|Not|Null|NullSafeN?EQ|Offset|Or|Order|Ordered|Parameter|Paren|"
    "Placeholder|StrPosition|Qualify|RawString|RegexpLike|Schema|Select|Star|Sub|Subquery|Substring|Table|TableAlias|"
    "TableFromRows|Trim|Tuple|Union|Update|Values|Var|Whens?|Where|Window|WindowSpec|With"
)
# The parts of these nodes that the model reads. It would silently drop any other.
_PARTS = {
    exp.Insert: {"this", "expression", "overwrite"},
    exp.Update: {"this", "expressions", "from_", "where"},
    exp.Delete: {"this", "using", "where"},
    exp.Merge: {"this", "using", "on", "whens"},
    exp.When: {"matched", "condition", "then"},
    exp.Table: {"this", "db", "catalog", "alias", "joins", "when", "changes"},
    exp.Star: {"except_"},
    exp.Distinct: {"expressions"},
    exp.With: {"expressions"},
}
_ORDERED = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Lag, exp.Lead)
_NOT_IN_VALUES = (exp.Select, exp.Window, exp.AggFunc, exp.ParseJSON, exp.Uuid)


def name_of(node):
    return node.name if node.args.get("quoted") else node.name.upper()


def parse(text):
    for token in reversed(tokenize(text)):
        if token.kind == "stage":
            text = f"{text[: token.start]}'{token.value}'{text[token.end :]}"
    keys = [token.key for token in tokenize(text)]
    for pair in pairwise(keys):
        if pair in (("*", "EXCEPT"), (",", ")"), ("=", "=")):
            raise syntax_error(pair[1])
    try:
        tree = sqlglot.parse_one(text, "snowflake")
    except sqlglot.errors.SqlglotError as error:
        raise NotImplementedError(f"SQL that is either wrong or beyond the parser: {error}") from error
    for node in tree.walk():
        _check_modelled(node, text)
        _check_allowed(node)
    return tree


def _check_modelled(node, text):
    if isinstance(node, exp.Func | exp.Mod) and "start" in node.meta:
        if not _FUNCTIONS.fullmatch(name := text[node.meta["start"] : node.meta["end"] + 1].upper()):
            raise NotImplementedError(f"the function {name}")
    elif not _SYNTAX.fullmatch(type(node).__name__):
        raise NotImplementedError(f"{type(node).__name__}: {node.sql('snowflake')}")
    if type(node) in _PARTS and (extra := {key for key, part in node.args.items() if part} - _PARTS[type(node)]):
        raise NotImplementedError(f"{', '.join(extra)} in {node.sql('snowflake')}")


def _check_allowed(node):
    match node:
        case exp.Identifier() if not node.quoted and RESERVED.fullmatch(node.name.upper()):
            raise syntax_error(node.name)
        case exp.Dot() if isinstance(node.this, exp.Placeholder):
            raise syntax_error(".")
        case exp.Except() | exp.Intersect() if not node.args.get("distinct"):
            raise compilation_error(f"Unsupported feature '{node.key.upper()} ALL'.")
        case exp.Join() if node.kind in ("SEMI", "ANTI"):
            raise syntax_error(node.kind)
        case exp.Window() if isinstance(node.this, _ORDERED) and not node.args.get("order"):
            raise compilation_error(f"Window function type [{node.this.sql_name()}] requires ORDER BY.", 2061)
        case exp.Values() if found := node.find(*_NOT_IN_VALUES):
            raise compilation_error(f"Invalid expression [{found.sql('snowflake')}] in VALUES clause", 2014)
        case exp.HistoricalData() | exp.Kwarg() | exp.Generator() if node.find(exp.Select):
            raise compilation_error(f"{node.sql('snowflake')} needs a constant expression.")
        case exp.Anonymous() if node.name.upper() == "HASH" and any(argument.is_star for argument in node.expressions):
            while node.parent and not isinstance(node.parent, exp.Select):
                node = node.parent
            if node.arg_key != "expressions":
                raise compilation_error("Use of * as a function argument is only allowed in the SELECT clause.")
