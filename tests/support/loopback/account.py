"""Executes statements as Snowflake documents them: its defaults, caps, ranges, latencies and privileges."""

import json
import re
import threading
from datetime import timedelta

import duckdb
import sqlglot
from sqlglot import exp

from .tables import DATASET_OF, DOCUMENTED, by_source, create_table, moment

CAP = 10_000
LOCATOR = "AB12345"
_IDENTIFIER = r'"(?:[^"]|"")*"|[\w$]+'
_SHOW = re.compile(
    rf"SHOW (?P<what>[A-Z ]+?)(?: LIKE '(?P<like>\w*)')?"
    rf"(?: IN (?:ACCOUNT|(?:DATABASE|SCHEMA) (?P<within>(?:{_IDENTIFIER}|\.)+)))?"
    r"(?: LIMIT (?P<limit>\d+)(?: FROM (?P<after>'.*'))?)?",
    re.DOTALL,
)
# source -> (the column that it is late by, minutes late, the states that it never lists)
_VIEWS = {
    "ACCOUNT_USAGE.TASK_HISTORY": ("COALESCE(completed_time, scheduled_time)", 45, "'SCHEDULED', 'EXECUTING'"),
    "ACCOUNT_USAGE.DYNAMIC_TABLE_REFRESH_HISTORY": ("data_timestamp", 180, "'SCHEDULED', 'SKIPPED'"),
    "ACCOUNT_USAGE.ALERT_HISTORY": ("completed_time", 45, None),
    "ACCOUNT_USAGE.COPY_HISTORY": ("last_load_time", 120, None),
    "ACCOUNT_USAGE.ACCESS_HISTORY": ("query_start_time", 180, None),
    "ACCOUNT_USAGE.TABLE_DML_HISTORY": ("end_time", 360, None),
    "ACCOUNT_USAGE.QUERY_HISTORY": ("end_time", 45, None),
    "ACCOUNT_USAGE.TASK_VERSIONS": ("graph_version_created_on", 180, None),
    "ACCOUNT_USAGE.WAREHOUSE_EVENTS_HISTORY": ("timestamp", 180, None),
    "ACCOUNT_USAGE.LOCK_WAIT_HISTORY": ("requested_at", 180, None),
}


class SqlError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def parts(name):
    return tuple(
        part[1:-1].replace('""', '"') if part[0] == '"' else part.upper() for part in re.findall(_IDENTIFIER, name)
    )


def text(value):
    return "'" + str(value).replace("'", "''") + "'"


def _name(row):
    keys = [("database_name", "schema_name", "name"), ("procedure_catalog", "procedure_schema", "procedure_name")]
    return next((tuple(row[key] for key in columns) for columns in keys if set(columns) <= row.keys()), None)


class Account:
    def __init__(self, bundle):
        self.now = moment(bundle["observed_at"])
        self.rows = by_source(bundle["datasets"])
        self.pipes = {parts(row["pipe"]): row["status"] for row in self.rows.get("pipe_status", [])}
        self.schemas = {name[:2] for rows in self.rows.values() for row in rows if (name := _name(row))}
        # What a test may take away: sources by name, tables and pipes by their parts, and (source, column) pairs.
        self.denied, self.missing_columns, self.owners_rights = set(), set(), set()
        self.has_warehouse = True
        # Sources that return nothing and no error, as for a role with no privilege, and objects that SHOW omits.
        self.silent, self.hidden = set(), set()
        # By table: when it was last truncated.
        self.truncated = {}
        self._database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self._database.execute("SET GLOBAL TimeZone = 'UTC'")
        self._created, self._lock = set(), threading.Lock()

    def execute(self, sql):
        """Returns ([(column, type)], rows)."""
        with self._lock:
            try:
                return self._show(sql) if sql.startswith("SHOW") else self._select(sql)
            except duckdb.BinderException as error:
                column = re.search(r'column (?:named )?"(\w+)"', str(error))
                if column is None:
                    raise
                raise SqlError(904, f"SQL compilation error: invalid identifier '{column[1].upper()}'") from None

    def _query(self, sql):
        result = self._database.execute(sql)
        return [(column[0], str(column[1])) for column in result.description], result.fetchall()

    def _allow(self, thing):
        if thing in self.denied:
            raise SqlError(2003, f"SQL compilation error:\nObject '{thing}' does not exist or not authorized.")

    def _table(self, source):
        if source not in DOCUMENTED:
            raise SqlError(2003, f"Object '{source}' does not exist or not authorized.")
        self._allow(source)
        if source not in self._created:
            create_table(self._database, source, self.rows.get(DATASET_OF[source], []))
            self._created.add(source)
        if source in self.silent:
            return f'(SELECT * FROM "{source}" WHERE FALSE)'
        hidden = [column for where, column in self.missing_columns if where == source]
        return f'(SELECT * EXCLUDE ({", ".join(hidden)}) FROM "{source}")' if hidden else f'"{source}"'

    def _show(self, sql):
        if role := re.fullmatch("SHOW GRANTS TO ROLE (.+)", sql, re.DOTALL):
            grants = self._table("SHOW GRANTS TO ROLE")
            return self._query(f"SELECT * FROM {grants} WHERE grantee_name = {text(parts(role[1])[0])}")
        show = _SHOW.fullmatch(sql)
        within, source = parts(show["within"] or ""), f"SHOW {show['what']}"
        if within and not any(schema[: len(within)] == within for schema in self.schemas):
            raise SqlError(2043, "Object does not exist, or operation cannot be performed.")
        if show["what"] in ("DATABASES", "SCHEMAS"):
            names = {schema[len(within)] for schema in self.schemas if schema[: len(within)] == within}
            return [("name", "VARCHAR")], [(name,) for name in sorted(names)]
        if show["what"] in ("REPLICATION DATABASES", "WAREHOUSES", "RESOURCE MONITORS"):
            return self._query(f"SELECT * FROM {self._table(source)}")
        pages = show["what"] not in ("PIPES", "STAGES", "CHANNELS")
        if show["limit"] and (not pages or int(show["limit"]) > CAP):
            raise SqlError(1003, "SQL compilation error: syntax error: unexpected 'LIMIT'.")
        where = [
            f"{column} = {text(part)}" for column, part in zip(("database_name", "schema_name"), within, strict=False)
        ]
        where += [f"name > {sqlglot.transpile(show['after'], 'snowflake', 'duckdb')[0]}"] if show["after"] else []
        where += [f"name ILIKE {text(show['like'])}"] if show["like"] else []
        where += [f"name <> {text(name)}" for name in self.hidden]
        query = f"SELECT * FROM {self._table(source)} WHERE {' AND '.join(where) or 'TRUE'}"
        columns, rows = self._query(
            f"{query} ORDER BY database_name, schema_name, name LIMIT {show['limit'] or CAP + 1}"
        )
        if len(rows) > CAP and pages:
            raise SqlError(90153, "The result set size exceeded the max number of rows(10000) supported for SHOW.")
        return columns, rows[:CAP]

    def _select(self, sql):
        tree = sqlglot.parse_one(sql, "snowflake").transform(self._scalar)
        own = {cte.alias.upper() for cte in tree.find_all(exp.CTE)}
        sources = [node for node in tree.find_all(exp.TableFromRows, exp.Table) if node.name.upper() not in own]
        if (sources or isinstance(tree, exp.Union)) and not self.has_warehouse:
            raise SqlError(606, "No active warehouse selected in the current session.")
        for number, node in enumerate(sources):
            query = self._view(node) if isinstance(node, exp.Table) else self._function(node.this)
            self._database.execute(f"CREATE OR REPLACE TEMP VIEW source_{number} AS {query}")
            node.replace(exp.to_table(f"source_{number}", alias=node.args.get("alias")))
        columns, rows = self._query(tree.sql("duckdb"))
        return [(name.upper(), kind) for name, kind in columns], rows

    def _scalar(self, node):
        if isinstance(node, exp.CurrentTimestamp):
            return exp.cast(exp.Literal.string(self.now.isoformat()), "timestamptz")
        if isinstance(node, exp.Lateral):  # FLATTEN, which sqlglot mistranslates
            array = node.find(exp.Kwarg).expression.sql("duckdb")
            return exp.maybe_parse(
                f"(SELECT UNNEST(CAST({array} AS JSON[])) AS value) AS {node.alias}", dialect="duckdb"
            )
        if isinstance(node, exp.JSONExtract):  # a VARIANT string cast to text has no quotes
            return exp.JSONExtractScalar(this=node.this, expression=node.expression)
        if isinstance(node, exp.CurrentAccount):
            return exp.Literal.string(LOCATOR)
        if isinstance(node, exp.CurrentRole):
            return exp.Literal.string("PIPELINE_GUARDIAN")
        if isinstance(node, exp.Anonymous) and node.name.upper() == "SYSTEM$PIPE_STATUS":
            pipe = parts(node.expressions[0].name)
            self._allow("SYSTEM$PIPE_STATUS"), self._allow(pipe)
            if pipe not in self.pipes:
                raise SqlError(2003, f"Pipe '{'.'.join(pipe)}' does not exist or not authorized.")
            status = self.pipes[pipe]
            return exp.Literal.string(status if isinstance(status, str) else json.dumps(status))
        return node

    def _view(self, node):
        source = f"{node.db}.{node.name}".upper()
        query = f"SELECT * FROM {self._table(source)} WHERE TRUE"
        if source == "INFORMATION_SCHEMA.PROCEDURES":
            hidden = ", ".join(map(text, ["", *self.owners_rights]))
            return f"{query} AND procedure_catalog = {text(node.catalog)} AND procedure_name NOT IN ({hidden})"
        if source == "INFORMATION_SCHEMA.TABLES":
            return f"{query} AND table_catalog = {text(node.catalog)}"
        if source in _VIEWS:
            column, minutes, never = _VIEWS[source]
            query += f" AND {column} <= {text(self.now - timedelta(minutes=minutes))}"
            query += f" AND state NOT IN ({never})" if never else ""
        return query

    def _function(self, call):
        function = call.find(exp.Anonymous)
        source = f"INFORMATION_SCHEMA.{function.name.upper()}()"
        query = f"SELECT * FROM {self._table(source)} WHERE TRUE"
        given = {
            keyword.this.name.upper(): self._query(f"SELECT {keyword.expression.sql('duckdb')}")[1][0][0]
            for keyword in function.expressions
        }
        limit = given.get("RESULT_LIMIT", 100)
        if not given.keys() <= set(DOCUMENTED[source]["arguments"]) or not 1 <= limit <= CAP:
            raise SqlError(1003, f"SQL compilation error: invalid argument for function {function.name}")
        match function.name.upper():
            case "TASK_HISTORY":
                query += self._range(
                    "scheduled_time", given.get("SCHEDULED_TIME_RANGE_START"), given.get("SCHEDULED_TIME_RANGE_END"), 7
                )
                for argument in given.keys() & {"DATABASE_NAME", "SCHEMA_NAME"}:
                    query += f" AND {argument} = {text(parts(given[argument])[0])}"
                # It is case-blind, and takes no quotes.
                query += f" AND upper(name) = {text(given['TASK_NAME'].upper())}" if "TASK_NAME" in given else ""
                return f"{query} ORDER BY scheduled_time DESC LIMIT {limit}"
            case "DYNAMIC_TABLE_REFRESH_HISTORY":
                end = given.get("DATA_TIMESTAMP_END", self.now)
                query += self._range("data_timestamp", given.get("DATA_TIMESTAMP_START", end - timedelta(1)), end, 7)
                prefix = given.get("NAME_PREFIX") or ".".join(parts(given.get("NAME", "")))
                query += (
                    f" AND starts_with(upper(concat_ws('.', database_name, schema_name, name)), {text(prefix.upper())})"
                )
                return f"{query} ORDER BY data_timestamp DESC LIMIT {limit}"
            case "COPY_HISTORY":
                table = parts(given["TABLE_NAME"])
                self._allow(table)
                query += self._range("last_load_time", given["START_TIME"], given.get("END_TIME"), 14)
                query += f" AND (table_catalog_name, table_schema_name, table_name) = ({', '.join(map(text, table))})"
                return self._as_remembered(query, table)
            case "ALERT_HISTORY":
                query += self._range(
                    "scheduled_time", given.get("SCHEDULED_TIME_RANGE_START"), given.get("SCHEDULED_TIME_RANGE_END"), 7
                )
                query += f" AND upper(name) = {text(given['ALERT_NAME'].upper())}" if "ALERT_NAME" in given else ""
                return f"{query} ORDER BY scheduled_time DESC LIMIT {limit}"
            case "QUERY_HISTORY":
                query += self._range("end_time", given.get("END_TIME_RANGE_START"), given.get("END_TIME_RANGE_END"), 7)
                return f"{query} ORDER BY end_time DESC LIMIT {limit}"
            case "DYNAMIC_TABLES":
                return f"{query} LIMIT {limit}"
        return f"{query} AND valid_to IS NULL"

    def _as_remembered(self, loads, table):
        """COPY_HISTORY() forgets what came before a TRUNCATE or a recreated pipe, and masks hidden pipes."""
        loads += f" AND last_load_time > {text(self.truncated[table])}" if table in self.truncated else ""
        pipes = (
            f"(SELECT name, created_on FROM {self._table('SHOW PIPES')})" if "SHOW PIPES" not in self.denied else None
        )
        loads += (
            f" AND NOT EXISTS (FROM {pipes} WHERE name = pipe_name AND created_on > last_load_time)" if pipes else ""
        )
        hidden = ", ".join(map(text, ["", *self.hidden]))
        masked = (
            f"IF(pipe_name IN ({hidden}), NULL, {column}) AS {column}"
            for column in ("pipe_name", "pipe_schema_name", "pipe_catalog_name")
        )
        return f"SELECT * REPLACE ({', '.join(masked)}) FROM ({loads})"

    def _range(self, column, start, end, days):
        if start and start < self.now - timedelta(days):
            raise SqlError(90001, f"Cannot retrieve data from more than {days} days ago.")
        return "".join(f" AND {column} {sign} {text(bound)}" for sign, bound in ((">=", start), ("<=", end)) if bound)
