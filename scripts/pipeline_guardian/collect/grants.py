"""The grants that let a role collect. None of them lets it change, run or read the rows of anything."""

from collections.abc import Iterator

from pipeline_guardian.collect.scope import Scope
from pipeline_guardian.collect.statements import INVENTORIES
from pipeline_guardian.model.names import Name
from pipeline_guardian.sql.quoting import identifier, literal

ROLE = "PIPELINE_GUARDIAN"
# By dataset: the privilege, and the kinds of object that it is granted on.
_ON_OBJECTS = {
    "schemas": ("USAGE", ("SCHEMAS",)),
    "tasks": ("MONITOR", ("TASKS",)),
    "dynamic_tables": ("MONITOR", ("DYNAMIC TABLES",)),
    "alerts": ("MONITOR", ("ALERTS",)),
    "streams": ("SELECT", ("STREAMS",)),
    "tables": ("REFERENCES", ("TABLES", "ICEBERG TABLES", "EXTERNAL TABLES", "EVENT TABLES")),
    "views": ("REFERENCES", ("VIEWS", "MATERIALIZED VIEWS")),
}


def grants_to_see(dataset: str, database: str, role: str) -> list[str]:
    """For one inventory. `database` and `role` are quoted, or placeholders."""
    if dataset == "pipes":
        return [f"GRANT MONITOR ON FUTURE PIPES IN DATABASE {database} TO ROLE {role};", _on_all_pipes(database, role)]
    if dataset not in _ON_OBJECTS:
        return [f"{INVENTORIES[dataset].grant.replace('<database>', database)} TO ROLE {role};"]
    privilege, kinds = _ON_OBJECTS[dataset]
    return [
        f"GRANT {privilege} ON {which} {kind} IN DATABASE {database} TO ROLE {role};"
        for kind in kinds
        for which in ("ALL", "FUTURE")
    ]


def _on_all_pipes(database: str, role: str) -> str:
    """Snowflake has no grant on all existing pipes."""
    parts = (f'REPLACE("{column}", \'"\', \'""\')' for column in ("database_name", "schema_name", "name"))
    pipe = " || '\".\"' || ".join(parts)
    block = f"""
BEGIN
  SHOW PIPES IN DATABASE {database};
  LET found RESULTSET := (
    SELECT '"' || {pipe} || '"' AS pipe_name
    FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())));
  LET pipes CURSOR FOR found;
  FOR one IN pipes DO
    EXECUTE IMMEDIATE 'GRANT MONITOR ON PIPE ' || one.pipe_name || {literal(f" TO ROLE {role}")};
  END FOR;
END;
"""
    return f"EXECUTE IMMEDIATE {literal(block) if '$$' in block else f'$${block}$$'};"


def grants(scope: Scope, warehouse: Name | None, user: str = "<user>") -> Iterator[str]:
    to = f"TO ROLE {ROLE};"
    yield "-- For an administrator to review and run. Replace whatever is in <angle brackets>."
    yield f"CREATE ROLE IF NOT EXISTS {ROLE};"
    yield f"GRANT ROLE {ROLE} TO USER {user};"
    yield f"GRANT USAGE ON WAREHOUSE {identifier(warehouse) if warehouse else '<warehouse>'} {to}"
    yield f"GRANT MONITOR EXECUTION ON ACCOUNT {to}"
    yield "-- Each database that feeds these needs the same grants: add a --database for it."
    names = {container[0] for container in scope.containers} | {name[0] for name in scope.objects if len(name) == 3}
    for database in [identifier((name,)) for name in sorted(names)] or ["<database>"]:
        yield f"GRANT USAGE ON DATABASE {database} {to}"
        for dataset in (*_ON_OBJECTS, "pipes"):
            yield from grants_to_see(dataset, database, ROLE)
    yield "-- A schema's own future grants on a kind of object, to any role, override the database's. Look with"
    yield "-- SHOW FUTURE GRANTS IN SCHEMA <schema>, and repeat those FUTURE grants IN SCHEMA there."
    yield "-- For each TASK GRAPH object, if there are any:"
    yield f"-- GRANT MONITOR ON TASK GRAPH <task graph> {to}"
    yield "-- Never add SELECT on a stream's source: with both, the role could consume the stream."
    yield "-- Optional and account-wide. For longer history, tables' rows by the hour, and a recreated pipe's loads:"
    yield f"-- GRANT DATABASE ROLE SNOWFLAKE.USAGE_VIEWER {to}"
    yield "-- For procedure bodies. Without this or their .sql files, what each CALL reads and writes is unknown:"
    yield f"-- GRANT DATABASE ROLE SNOWFLAKE.OBJECT_VIEWER {to}"
    yield "-- For who changed, wrote or last read what, and for observed lineage. It also shows every query's text:"
    yield f"-- GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER {to}"
    yield "-- For the same without that view's 45 minutes of delay, on each warehouse that tasks and deployments use:"
    yield f"-- GRANT MONITOR ON WAREHOUSE <warehouse> {to}"
    yield "-- For revoked privileges, and to tell a missing object from a missing privilege:"
    yield f"-- GRANT DATABASE ROLE SNOWFLAKE.SECURITY_VIEWER {to}"
    yield "-- For the commits of streaming channels, and the time at which a pipe paused or stopped:"
    yield f"-- GRANT APPLICATION ROLE SNOWFLAKE.EVENTS_VIEWER {to}"
    yield "-- For the credits that a resource monitor has used:"
    yield f"-- GRANT MONITOR ON RESOURCE MONITOR <monitor> {to}"
    yield "-- For edits of tasks, waits for locks and failing alerts. It opens every Account Usage view:"
    yield f"-- GRANT IMPORTED PRIVILEGES ON DATABASE SNOWFLAKE {to}"
    yield "-- Then check the role with: pipeline-guardian doctor -c <connection>"
