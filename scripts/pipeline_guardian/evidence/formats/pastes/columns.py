"""The columns by which each dataset is recognised."""

from pipeline_guardian.evidence.datasets.catalog import DATASETS, columns_that_hold
from pipeline_guardian.evidence.datasets.declaration import ALIASES, Holds
from pipeline_guardian.evidence.formats.pastes.statements import PIPE_STATUS_CALL
from pipeline_guardian.evidence.rows import column_key
from pipeline_guardian.model.patterns import regex


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Columns that most results have, and that tell none apart.
COMMON = _words(
    "name database_name schema_name qualified_name created_on last_altered owner owner_role_type comment kind type id"
)
TELLING = {
    name: frozenset(dataset.columns) - COMMON
    for name, dataset in DATASETS.items()
    if dataset.needs and not dataset.explains
}
KNOWN = COMMON.union(*TELLING.values())
EXPLAINING = [dataset for dataset in DATASETS.values() if dataset.explains]
MARKED = [dataset for dataset in DATASETS.values() if dataset.marks]
EVERY_KNOWN = KNOWN.union(*(dataset.columns for dataset in (*EXPLAINING, *MARKED)))

# The result of COPY INTO, and LOAD_HISTORY, under the names that COPY_HISTORY gives the same columns.
LOAD_ALIASES = {
    "file": "file_name",
    "rows_parsed": "row_parsed",
    "rows_loaded": "row_count",
    "errors_seen": "error_count",
    "first_error": "first_error_message",
    "first_error_line": "first_error_line_number",
    "first_error_col_name": "first_error_column_name",
    "schema_name": "table_schema_name",
    "catalog_name": "table_catalog_name",
}
TIMES = columns_that_hold(Holds.TIME)
# Never empty and never more than one line, so that in a printed table they show where a row starts.
ANCHORS = _words(
    "name qualified_name state status file file_name procedure_name created_on scheduled_time stale pipe"
    " execution_status event_name privilege record_type"
)

# A row can hold a column's name as a value, and a SELECT list holds many.
_NO_COLUMN = regex(r"null$|none$|\d{4}-\d\d|select_|.*_from_.*[.(]")
NOW = _words("now current_timestamp current_timestamp() observed_at")
_IN_A_HEADER = EVERY_KNOWN.union(ALIASES, LOAD_ALIASES, NOW, ["role"])


def is_header(cells: list[str]) -> bool:
    keys = [column_key(cell) for cell in cells]
    if "current_timestamp()" in keys or any(PIPE_STATUS_CALL.match(cell.strip()) for cell in cells):
        return True
    return len(_IN_A_HEADER.intersection(keys)) >= 2 and not any(
        len(key) > 100 or _NO_COLUMN.match(key) for key in keys
    )
