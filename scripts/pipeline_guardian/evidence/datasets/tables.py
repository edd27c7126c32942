"""Tables and views."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, Reader, ReadingContext, unused
from pipeline_guardian.evidence.datasets.sources import SEE_TABLES, show
from pipeline_guardian.evidence.rows import Row, listing_fields
from pipeline_guardian.model.objects import Table, View
from pipeline_guardian.model.records import replace
from pipeline_guardian.sql.clauses import scan_query


def _with_definition(view: View, rows: list[Row], context: ReadingContext) -> View:
    row = context.newest(rows, view.name)
    view, text = replace(view, **listing_fields(row)), row.text("text")
    return replace(view, definition=text, query_inputs=scan_query(text or "", view.name[:-1]))


TABLES = Dataset(
    "tables",
    "SHOW TABLES IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "rows": Holds.NUMBER,
        "retention_time": Holds.NUMBER,
        "change_tracking": Holds.FLAG,
        "error_logging": Holds.FLAG,
    },
    also=unused("bytes cluster_by automatic_clustering is_external is_dynamic"),
    live=show("tables", SEE_TABLES),
    fetched_for=Table,
    inventory=True,
)
VIEWS = Dataset(
    "views",
    "SHOW VIEWS IN ACCOUNT",
    collected={**OWN_NAME, "created_on": Holds.TIME, "owner": Holds.NAME, "text": Holds.QUERY},
    also={"change_tracking": Holds.FLAG, **unused("is_secure is_materialized reserved")},
    live=show("views", "GRANT REFERENCES ON ALL VIEWS IN DATABASE <database>"),
    reader=Reader(View, _with_definition),
    inventory=True,
)

DECLARED = (TABLES, VIEWS)
