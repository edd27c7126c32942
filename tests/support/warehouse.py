"""Runs Snowflake SQL on DuckDB, in the schema D.S and at a chosen time."""

import re

import duckdb
import sqlglot
from sqlglot import exp

from tests.support.builders import ago

_CHANGES = re.compile(
    r"(?:GRANT|ALTER|UNDROP|DROP|CREATE|COPY|INSERT|MERGE|UPDATE|DELETE|EXECUTE TASK|SELECT SYSTEM\$)(?! SESSION)"
    r"|EXECUTE IMMEDIATE '(?!ALTER SESSION)"
)


def statements_of(runbook):
    """Those that change something, without the checks around them."""
    lines = (line.removeprefix("-- ").strip() for line in runbook.splitlines())
    return [line.removesuffix(";") for line in lines if _CHANGES.match(line)]


class Warehouse:
    def __init__(self, *tables):
        self._database = duckdb.connect()
        self._database.execute("ATTACH ':memory:' AS d; CREATE SCHEMA d.s; USE d.s; SET TimeZone = 'UTC'")
        for definition in tables:
            self._database.execute(f"CREATE TABLE {definition}")

    def insert(self, table, rows):
        self._database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def run(self, sql, minutes_ago=0):
        now = exp.cast(exp.Literal.string(ago(minutes_ago)), "timestamptz")

        def at_that_time(node):
            if isinstance(node, exp.CurrentTimestamp | exp.CurrentDate):
                return exp.cast(now.copy(), "date") if isinstance(node, exp.CurrentDate) else now.copy()
            return node

        tree = sqlglot.parse_one(re.sub(r"METADATA\$", "METADATA_", sql), read="snowflake").transform(at_that_time)
        return self._database.execute(tree.sql("duckdb")).fetchall()

    def rows(self, table):
        return self._database.execute(f"SELECT * FROM {table} ORDER BY ALL").fetchall()
