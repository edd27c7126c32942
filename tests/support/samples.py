"""Evidence that several modules' tests share."""

import json

from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    LOADER,
    ROOT,
    ago,
    bundle,
    copy,
    dynamic,
    evaluation,
    load_case,
    pipe,
    procedure,
    refresh,
    run,
    runs,
    status,
    stream,
    table,
    task,
    view,
)

FAILING_TASK = ROOT / "fixtures/failing-task.json"
TWO_INCIDENTS = ROOT / "fixtures/incidents/dp-paused-near-and-past-14-days.json"

MANIFEST, RESULTS = (load_case(ROOT / f"fixtures/dbt/{name}.json") for name in ("manifest", "run_results"))

ACCOUNT = bundle(
    task("T", "CALL p()"),
    procedure("P", "INSERT INTO out SELECT * FROM st"),
    runs("T", 125, 65, 5, error=BAD_NUMBER),
    stream("ST"),
    table("SRC"),
    view("V", "SELECT * FROM out"),
    dynamic("DT", "v"),
    refresh("DT", 300),
    refresh("DT", 5),
    pipe("P"),
    status("P", forwarded=5),
    copy("P", 300),
    copy("P", 5),
    pipe("Q", "SRC2"),
    status("Q", forwarded=5),
    copy("Q", 300, target="SRC2"),
    copy("Q", 5, target="SRC2"),
)
HEALTHY_TASK = [table("SRC"), task("T", "INSERT INTO out SELECT * FROM src"), runs("T", 65, 5)]
OPTIONAL_SOURCES = {
    "SHOW ALERTS",
    "SHOW CHANNELS",
    "SHOW ICEBERG TABLES",
    "SHOW EXTERNAL TABLES",
    "TELEMETRY.EVENTS_VIEW",
    "ACCOUNT_USAGE.SNOWPIPE_STREAMING_CHANNEL_HISTORY",
}
FAILED_ALERT = evaluation("A", 100, "CONDITION_FAILED", BAD_COLUMN)
CHANNEL = "channels", {"name": "C", "database_name": "D", "schema_name": "S", "table_name": "SRC"}

FAILING_LOADER = [LOADER, run("LOAD", 30, BAD_NUMBER)]
HEALTHY_FILES = {"rows.json": json.dumps(bundle(LOADER, run("LOAD", 30)))}
FAILED_RUN_CSV = f"name,database_name,schema_name,state,scheduled_time,error_message\nT,D,S,FAILED,{ago(5)},Oops\n"
