"""What pipes and tasks depend on: stages, procedures, and the objects that runs were seen to use."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import A_DAY_AGO, VIEWS, SqlTemplate, account_view, show

STAGES = Dataset(
    "stages",
    "SHOW STAGES IN ACCOUNT",
    collected={**OWN_NAME, "url": Holds.PATH, "created_on": Holds.TIME, "storage_integration": Holds.NAME},
    also=unused("has_credentials has_encryption_key region cloud notification_channel"),
    live=show("stages", "none that is read-only, so stages are optional", pages=False),
    optional=True,
)
PROCEDURES = Dataset(
    "procedures",
    "SELECT * FROM SNOWFLAKE.ACCOUNT_USAGE.PROCEDURES WHERE deleted IS NULL",
    collected={
        "procedure_name": Holds.NAME,
        "procedure_catalog": Holds.NAME,
        "procedure_schema": Holds.NAME,
        "argument_signature": Holds.SIGNATURE,
        "procedure_language": Holds.WORD,
        "procedure_definition": Holds.PROCEDURE,
        "last_altered": Holds.TIME,
        "created": Holds.TIME,
        "procedure_owner": Holds.NAME,
    },
    needs=("procedure_name",),
    live=SqlTemplate(
        "procedures",
        "SELECT {columns} FROM {database}.INFORMATION_SCHEMA.PROCEDURES WHERE procedure_name IN ({names})",
        "INFORMATION_SCHEMA.PROCEDURES",
        "GRANT USAGE ON DATABASE <database>",
    ),
    late=account_view(
        "procedures_view", "PROCEDURES", "deleted IS NULL AND procedure_name IN ({names})", "OBJECT_VIEWER"
    ),
    subject=("procedure_catalog", "procedure_schema", "procedure_name"),
    inventory=True,
    activity=("created", "last_altered"),
)

_ACCESSES = (
    "SELECT task_database, task_schema, task_name, '{0}' AS access, f.value:objectName::STRING AS object_name,"
    " f.value:objectDomain::STRING AS object_domain FROM seen, LATERAL FLATTEN(input => {1}) f"
)
ACCESS_HISTORY = Dataset(
    "access_history",
    f"SELECT * FROM SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY WHERE query_start_time > {A_DAY_AGO}",
    collected={
        "task_database": Holds.NAME,
        "task_schema": Holds.NAME,
        "task_name": Holds.NAME,
        "access": Holds.WORD,
        "object_name": Holds.NAME,
        "object_domain": Holds.WORD,
    },
    also={
        "direct_objects_accessed": Holds.JSON,
        "objects_modified": Holds.JSON,
        "root_query_id": Holds.WORD,
        "query_id": Holds.WORD,
        "query_start_time": Holds.TIME,
        **unused("base_objects_accessed"),
    },
    needs=("direct_objects_accessed", "objects_modified", "access"),
    late=SqlTemplate(
        "accesses",
        "WITH seen AS (SELECT t.database_name AS task_database, t.schema_name AS task_schema, t.name AS task_name,"
        f" a.direct_objects_accessed, a.objects_modified FROM {VIEWS}.ACCESS_HISTORY a JOIN {VIEWS}.TASK_HISTORY t"
        " ON t.query_id = COALESCE(a.root_query_id, a.query_id)"
        " WHERE a.query_start_time >= {start} AND t.scheduled_time >= {start} AND t.name IN ({names})) "
        + _ACCESSES.format("read", "direct_objects_accessed")
        + " UNION "
        + _ACCESSES.format("write", "objects_modified"),
        "ACCOUNT_USAGE.ACCESS_HISTORY",
        "Enterprise Edition, and GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER and SNOWFLAKE.USAGE_VIEWER",
        database_roles=("GOVERNANCE_VIEWER", "USAGE_VIEWER"),
    ),
    subject=("task_database", "task_schema", "task_name"),
    activity=(),
    optional=True,
)

DECLARED = (STAGES, PROCEDURES, ACCESS_HISTORY)
