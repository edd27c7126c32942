"""What only the collector writes."""

from pipeline_guardian.evidence.datasets.declaration import Dataset, Holds
from pipeline_guardian.evidence.datasets.sources import SqlTemplate

REPLICA_DATABASES = Dataset(
    "replica_databases",
    "SHOW REPLICATION DATABASES",
    collected={"name": Holds.NAME},
    needs=(),
    live=SqlTemplate(
        "replica_databases",
        "SHOW REPLICATION DATABASES",
        "SHOW REPLICATION DATABASES",
        "GRANT USAGE ON DATABASE <database>",
    ),
    activity=(),
    filterable=False,
    optional=True,
    occasional=True,
)
HISTORY_ROLLUPS = Dataset("history_rollups", "pipeline-guardian collect", needs=(), activity=(), filterable=False)

DECLARED = (REPLICA_DATABASES, HISTORY_ROLLUPS)
