"""The statements that give a dataset's rows. The collector's gate fills their {slots}."""

import hashlib

from msgspec import Struct

SHOW_LIMIT = RESULT_LIMIT = 10_000
FUNCTIONS, VIEWS = "SNOWFLAKE.INFORMATION_SCHEMA", "SNOWFLAKE.ACCOUNT_USAGE"
A_DAY_AGO = "DATEADD('day', -1, CURRENT_TIMESTAMP())"
SEE_TABLES = "GRANT REFERENCES ON ALL TABLES IN DATABASE <database>"
MONITOR_EXECUTION = "GRANT MONITOR EXECUTION ON ACCOUNT"


class SqlTemplate(Struct, frozen=True):
    name: str
    template: str
    # Where the rows come from, and what lets a role read them.
    source: str
    grant: str
    columns: tuple[str, ...] = ()
    # The roles of the SNOWFLAKE database that an Account Usage view needs.
    database_roles: tuple[str, ...] = ()

    @property
    def is_a_listing(self) -> bool:
        return "{within}" in self.template

    @property
    def sha256(self) -> str:
        return "sha256:" + hashlib.sha256(" ".join([self.template, *self.columns]).encode()).hexdigest()


def show(name: str, grant: str, *, pages: bool = True) -> SqlTemplate:
    command = f"SHOW {name.replace('_', ' ').upper()}"
    template = f"{command} IN {{within}}" + (f" LIMIT {SHOW_LIMIT}{{after}}" if pages else "")
    return SqlTemplate(name, template, command, grant)


def table_function(name: str, function: str, arguments: str, grant: str) -> SqlTemplate:
    template = f"SELECT {{columns}} FROM TABLE({FUNCTIONS}.{function}({arguments}))"
    return SqlTemplate(name, template, f"INFORMATION_SCHEMA.{function}()", grant)


def account_view(name: str, view: str, where: str, role: str | None = "USAGE_VIEWER") -> SqlTemplate:
    """`role` is None for a view that Snowflake lists under none of its database roles."""
    template = f"SELECT {{columns}} FROM {VIEWS}.{view} WHERE {where}"
    grant = f"GRANT DATABASE ROLE SNOWFLAKE.{role}" if role else "GRANT IMPORTED PRIVILEGES ON DATABASE SNOWFLAKE"
    return SqlTemplate(name, template, f"ACCOUNT_USAGE.{view}", grant, database_roles=(role,) if role else ())


def in_window(time: str, database: str) -> str:
    return f"{time} >= {{start}} AND {time} <= {{end}} AND ({{everywhere}} OR {database} IN ({{databases}}))"


def all_of_function(call: str) -> str:
    return f"SELECT * FROM TABLE({FUNCTIONS}.{call})"
