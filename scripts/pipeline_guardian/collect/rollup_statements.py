"""The statements that have Snowflake aggregate a long history."""

from msgspec import Struct

from pipeline_guardian.collect.statements import LOADS, LOADS_VIEW, REFRESHES, REFRESHES_VIEW, TASK_RUNS, TASK_RUNS_VIEW
from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.evidence.privacy.return_values import SIGNS_OF_FAILURE
from pipeline_guardian.model.history import RECENT, SAMPLE
from pipeline_guardian.model.records import replace
from pipeline_guardian.sql.quoting import literal


class Rollup(Struct, frozen=True):
    """Two statements over a view: the rows to send whole, and the totals of each hour that has any other row."""

    dataset: str
    kept: SqlTemplate
    counted: SqlTemplate


def _rollup(view: SqlTemplate, dataset: str, *, of: str, time: str, state: str, marks: str) -> Rollup:
    """`marks` says of each row whether it is `plain` and `succeeded`, what it `added`, and the `ms` that it took."""
    ranked = (
        f"WITH marked AS ({view.template.replace('{columns}', f'{{columns}}, {marks}')}),"
        f" ranked AS (SELECT *, plain = 0 OR RANK() OVER (PARTITION BY {of} ORDER BY {time} DESC)"
        f" <= IFF(MIN(plain) OVER (PARTITION BY {of}) = 1, {SAMPLE}, {RECENT})"
        f" OR {time} = MIN({time}) OVER (PARTITION BY {of}, {state})"
        f" OR {time} = MAX({time}) OVER (PARTITION BY {of}, {state}, plain) AS kept"
        f" FROM marked WHERE {time} < {{edge}})"
    )
    counted = (
        f"{ranked}, hourly AS (SELECT {of}, DATEDIFF('hour', {{start}}, {time}) AS hour_number, COUNT(*) AS total,"
        " SUM(succeeded) AS successes, SUM(added) AS added_rows, MAX(GREATEST(ms, 0) * succeeded) AS longest"
        f" FROM ranked GROUP BY {of}, hour_number HAVING MIN(IFF(kept, 1, 0)) = 0)"
        f" SELECT {of}, {{start}} AS first_hour,"
        " LISTAGG(hour_number || ',' || total || ',' || successes || ',' || added_rows || ',' || longest, ' ')"
        f" WITHIN GROUP (ORDER BY hour_number) AS hours FROM hourly GROUP BY {of}"
    )
    return Rollup(
        dataset,
        replace(view, name=f"{view.name}_kept", template=f"{ranked} SELECT {{columns}} FROM ranked WHERE kept"),
        replace(view, name=f"{view.name}_counted", template=counted),
    )


def _run_marks(plain: str, added: str, due: str, start: str, end: str) -> str:
    return (
        f"IFF({plain}, 1, 0) AS plain, IFF(state = 'SUCCEEDED', 1, 0) AS succeeded, COALESCE({added}, 0) AS added,"
        f" COALESCE(DATEDIFF('millisecond', COALESCE({start}, {due}), {end}), 0) AS ms"
    )


_OWN_NAME, _LOADED_TABLE = "database_name, schema_name, name", "table_catalog_name, table_schema_name, table_name"
TASK_RUNS_ROLLUP = _rollup(
    TASK_RUNS_VIEW,
    "task_history",
    of=_OWN_NAME,
    time="scheduled_time",
    state="state",
    marks=_run_marks(
        "state = 'SUCCEEDED' AND NOT COALESCE(return_value, '') ILIKE ANY ("
        + ", ".join(literal(f"%{sign}%") for sign in SIGNS_OF_FAILURE)
        + ")"
        " OR state = 'SKIPPED' AND error_message ILIKE 'Conditional expression%'",
        *("0", "scheduled_time", "query_start_time", "completed_time"),
    ),
)
REFRESHES_ROLLUP = _rollup(
    REFRESHES_VIEW,
    "dynamic_table_refresh_history",
    of=_OWN_NAME,
    time="data_timestamp",
    state="state",
    marks=_run_marks(
        "state = 'SUCCEEDED' AND refresh_action IS DISTINCT FROM 'REINITIALIZE'",
        *("statistics:numInsertedRows::BIGINT", "data_timestamp", "refresh_start_time", "refresh_end_time"),
    ),
)
LOADS_ROLLUP = _rollup(
    LOADS_VIEW,
    "copy_history",
    of=f"{_LOADED_TABLE}, pipe_catalog_name, pipe_schema_name, pipe_name",
    time="last_load_time",
    state="status",
    marks="IFF(UPPER(status) = 'LOADED' AND COALESCE(error_count, 0) = 0, 1, 0) AS succeeded,"
    f" IFF(succeeded = 1 AND COUNT(*) OVER (PARTITION BY {_LOADED_TABLE}, stage_location, file_name) = 1,"
    " 1, 0) AS plain, COALESCE(row_count, 0) AS added, 0 AS ms",
)
LOAD_COUNT = replace(
    LOADS, name="load_count", template=LOADS.template.replace("{columns}", "COUNT(*) AS loads"), columns=()
)


def _unsettled(function: SqlTemplate, end: str) -> SqlTemplate:
    """One object's old runs that ended too lately for the view, or have not ended."""
    where = f" WHERE state = 'EXECUTING' OR {end} > {{settled}}"
    return replace(function, name=f"{function.name}_unsettled", template=function.template + where)


TASK_RUNS_UNSETTLED = _unsettled(TASK_RUNS, "completed_time")
REFRESHES_UNSETTLED = _unsettled(REFRESHES, "refresh_end_time")

ROLLUP_STATEMENTS = (
    LOAD_COUNT,
    *(sql for rollup in (TASK_RUNS_ROLLUP, REFRESHES_ROLLUP, LOADS_ROLLUP) for sql in (rollup.kept, rollup.counted)),
    TASK_RUNS_UNSETTLED,
    REFRESHES_UNSETTLED,
)
