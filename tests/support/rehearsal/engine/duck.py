"""The DuckDB connection: Snowflake's conversions as macros, and which of its errors Snowflake would give too."""

import re

import duckdb

from .errors import SqlError, compilation_error, invalid_identifier
from .values import LTZ, Result, decode

_SETUP = rf"""
SET ieee_floating_point_ops = false;
CREATE SEQUENCE row_ids;
CREATE MACRO sf_tight(x) AS regexp_replace(x::VARCHAR, ' ([+-]\d\d:?\d\d|Z)$', '\1');
CREATE MACRO sf_instant(x) AS if(typeof(x) = 'VARCHAR', sf_tight(x)::TIMESTAMPTZ, x::TIMESTAMPTZ);
CREATE MACRO sf_wall(x) AS if(typeof(x) = 'VARCHAR', sf_tight(x)::TIMESTAMP, x::TIMESTAMP);
CREATE MACRO sf_offset(x) AS printf('%s%02d:%02d', if(x < 0, '-', '+'), abs(x) // 3600, abs(x) // 60 % 60);
CREATE MACRO sf_text(x) AS CASE typeof(x)
    WHEN '{LTZ}' THEN strftime(x::TIMESTAMPTZ, '%Y-%m-%d %H:%M:%S.%g ')
        || rpad(replace(strftime(x::TIMESTAMPTZ, '%z'), ':', ''), 5, '0')
    WHEN 'TIMESTAMP' THEN strftime(x::TIMESTAMP, '%Y-%m-%d %H:%M:%S.%g')
    WHEN 'DOUBLE' THEN regexp_replace(x::VARCHAR, '\.0$', '')
    ELSE x::VARCHAR END;
CREATE MACRO sf_fit(x, n) AS if(length(x) > n, error('String ''' || x || ''' is too long and would be truncated'), x);
CREATE MACRO sf_hashable(x) AS CASE
    WHEN x IS NULL THEN NULL
    WHEN regexp_matches(typeof(x), 'INT|DECIMAL|DOUBLE') THEN regexp_replace(x::VARCHAR, '\.0*$|(\.\d*?)0+$', '\1')
    ELSE typeof(x) || hash(x) END;
"""
_UNKNOWN_NAME = re.compile(
    r'(?:Referenced (?:column|table)|does not have a column named|Column) "?([^#].*?)"?'
    r"(?: not found| was not found| in EXCLUDE| does not exist|$)"
)
_REFUSED_BY_BOTH = re.compile(
    "Ambiguous reference|must appear in the GROUP BY|cannot contain (aggregates|window)|cannot be nested|"
    "same number of result columns|must all be the same length|Subquery returns"
)


def _translated(error):
    message = str(error).split("\n")[0].split("Error: ", 1)[-1]
    if isinstance(error, duckdb.BinderException):
        if match := _UNKNOWN_NAME.search(message):
            return invalid_identifier(decode(match[1]))
        if _REFUSED_BY_BOTH.search(message):
            return compilation_error(message)
    elif match := re.search(r"""convert string ['"](.*)['"] to '?(INT|DECIMAL|DOUBLE)""", message):
        return SqlError(f"Numeric value '{match[1]}' is not recognized", 100038)
    elif match := re.search(r'(date|timestamp) field (?:format|value out of range): "([^"]*)"', message):
        return SqlError(f"{match[1].title()} '{match[2]}' is not recognized", 100040 if match[1] == "date" else 100035)
    elif "More than one row returned" in message:
        return SqlError("Single-row subquery returns more than one row.", 90150)
    elif "Division by zero" in message:
        return SqlError("Division by zero", 100051)
    elif re.search("^String '|^NULL result|Could not parse string|Malformed JSON|to (DECIMAL|BOOL)", message):
        return SqlError(message)
    return NotImplementedError(f"what DuckDB refuses and Snowflake may not: {error}")


class Duck:
    def __init__(self):
        config = {"threads": 1, "enable_external_access": False, "autoinstall_known_extensions": False}
        self._connection, self._zone = duckdb.connect(config=config), None
        self._connection.execute(_SETUP)

    def use_zone(self, zone):
        if zone != self._zone:
            self._connection.execute(f"SET timezone = '{zone}'")
            self._zone = zone

    def rows(self, sql):
        try:
            return self._connection.execute(sql).fetchall()
        except duckdb.Error as error:
            raise _translated(error) from error

    def describe(self, query):
        """The encoded names and the types of a query's columns, without running it."""
        return [(name, duck) for name, duck, *_ in self.rows(f"DESCRIBE {query}")]

    def query(self, sql):
        rows = self.rows(sql)
        names, types = zip(*((decode(name), str(duck)) for name, duck, *_ in self._connection.description), strict=True)
        if any(whole := [duck.endswith(",0)") for duck in types]):
            rows = [tuple(int(c) if w and c is not None else c for c, w in zip(r, whole, strict=True)) for r in rows]
        return Result(list(names), rows, list(types))
