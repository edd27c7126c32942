"""The statements that a recovery prints: whole, in an order that Snowflake accepts, and valid."""

import re

import pytest
import sqlglot
from sqlglot import exp

from pipeline_guardian import analyze
from pipeline_guardian.recovery.fixes.catalog import writer_of
from pipeline_guardian.rules.engine.rule import Fix
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    FIELD,
    FROM_A_STREAM,
    HOUR,
    INCIDENTS,
    MISSING,
    ROOT,
    TIMEOUT,
    WHY,
    ago,
    broken,
    bundle,
    copy,
    load_case,
    pipe,
    query,
    report_of,
    run,
    runs,
    status,
    stream,
    suspended,
    table,
    task,
)
from tests.support.naive_fixes import script_for
from tests.support.warehouse import statements_of

INTERNAL = "SQL execution internal error: Processing aborted due to error 300010:1; incident 1."
REPLACED = "Base table 'D.S.SRC' dropped, cannot read from stream 'ST'"
STALE = [stream("ST", stale="true", created_on=ago(9 * DAY), mode="DEFAULT"), broken(REPLACED, FROM_A_STREAM)]
GRAPH = [task("R"), task("T", "INSERT OVERWRITE INTO out SELECT * FROM src", ["R"]), runs("R", 65, 5), run("T", 64)]
OLD_PIPE = pipe("P", definition="COPY INTO src FROM @files/in/ FILE_FORMAT = csv PATTERN = 'hush.*'", owner="L")
CASES = {
    "a revoke": (
        [broken(MISSING), query("REVOKE SELECT ON TABLE src FROM ROLE etl", 150)],
        ["GRANT SELECT ON TABLE D.S.SRC TO ROLE ETL", "EXECUTE TASK D.S.T RETRY LAST"],
    ),
    "an account privilege": (
        [broken("Cannot execute task, EXECUTE TASK privilege must be granted to owner role")],
        ["GRANT EXECUTE TASK ON ACCOUNT TO ROLE ETL", "EXECUTE TASK D.S.T RETRY LAST"],
    ),
    "a drop": (
        [broken(MISSING), query("DROP TABLE src", 150)],
        ["UNDROP TABLE D.S.SRC", "EXECUTE TASK D.S.T RETRY LAST"],
    ),
    "a rename": (
        [broken(MISSING), query("ALTER TABLE src RENAME TO old", 150)],
        ["ALTER TABLE IF EXISTS D.S.OLD RENAME TO D.S.SRC", "EXECUTE TASK D.S.T RETRY LAST"],
    ),
    "a smaller warehouse": (
        [
            broken(TIMEOUT),
            query("ALTER WAREHOUSE wh SET WAREHOUSE_SIZE = XSMALL", 150),
            query("SELECT 1", 200, warehouse_name="WH", warehouse_size="X-Large"),
        ],
        ["ALTER WAREHOUSE WH SET WAREHOUSE_SIZE = 'X-LARGE'", "EXECUTE TASK D.S.T RETRY LAST"],
    ),
    "an edit of the graph rules out a retry": (
        [broken(TIMEOUT)],
        [
            "ALTER TASK D.S.T SUSPEND",
            "ALTER TASK D.S.T SET USER_TASK_TIMEOUT_MS = <milliseconds>",
            "ALTER TASK D.S.T RESUME",
            "EXECUTE TASK D.S.T",
        ],
    ),
    "a child is retried through its root": ([GRAPH, run("T", 4, INTERNAL)], ["EXECUTE TASK D.S.R RETRY LAST"]),
    "the graph was altered since": (
        [task("T", last_committed_on=ago(2)), run("T", 5, INTERNAL)],
        ["EXECUTE TASK D.S.T"],
    ),
    "the run is over 14 days old": ([task("T", schedule=None), run("T", 15 * DAY, INTERNAL)], ["EXECUTE TASK D.S.T"]),
    "a child under a started root": (
        [task("R"), runs("R", 5), suspended("T", 200, after=["R"])],
        ["ALTER TASK D.S.R SUSPEND", "ALTER TASK D.S.T RESUME", "ALTER TASK D.S.R RESUME"],
    ),
    "a whole graph": (
        [suspended("R", 200), suspended("A", 200, after=["R"]), suspended("B", 200, after=["A"])],
        ["ALTER TASK D.S.B RESUME", "ALTER TASK D.S.A RESUME", "ALTER TASK D.S.R RESUME"],
    ),
    "a pause of an hour": (
        [OLD_PIPE, status("P", "PAUSED", pending=2, ingested=HOUR)],
        ["ALTER PIPE D.S.P SET PIPE_EXECUTION_PAUSED = FALSE"],
    ),
    "a pause of 20 days": (
        [OLD_PIPE, status("P", "PAUSED", pending=2, ingested=20 * DAY)],
        [
            "SELECT SYSTEM$PIPE_FORCE_RESUME('D.S.P', 'staleness_check_override, ownership_transfer_check_override')",
            "EXECUTE IMMEDIATE 'COPY INTO D.S.SRC FROM @D.S.FILES FILES = (' || file_names || ')"
            " FILE_FORMAT = ''D.S.CSV'' ON_ERROR = SKIP_FILE LOAD_UNCERTAIN_FILES = TRUE'",
            "ALTER PIPE D.S.P REFRESH",
        ],
    ),
    "a dropped stage": (
        [OLD_PIPE, status("P", "STOPPED_STAGE_DROPPED", ingested=DAY)],
        [
            "CREATE OR REPLACE PIPE D.S.P AUTO_INGEST = TRUE AS COPY INTO D.S.SRC FROM @D.S.FILES/in/"
            " FILE_FORMAT = 'D.S.CSV' PATTERN = <this text in the original SQL>",
            f"ALTER PIPE D.S.P REFRESH MODIFIED_AFTER = '{ago(DAY)}'",
        ],
    ),
    "failed files": (
        [pipe("P"), copy("P", 9, "a.csv", BAD_NUMBER), copy("P", 5, "it's.csv", BAD_NUMBER)],
        ["COPY INTO D.S.SRC FROM @D.S.FILES/in/ FILES = ('a.csv', 'it''s.csv') ON_ERROR = SKIP_FILE"],
    ),
}
# sqlglot keeps these as opaque commands, or refuses them. Each pattern follows the syntax on Snowflake's page.
NAME = r'"[^"]+"(?:\."[^"]+")*'
BEYOND_THE_PARSER = [
    rf"ALTER TASK (?:GRAPH )?{NAME} (?:RESUME|SUSPEND|SET USER_TASK_TIMEOUT_MS = \d+|ADD AFTER {NAME})",
    rf"EXECUTE TASK {NAME}(?: RETRY LAST)?",
    rf"ALTER PIPE {NAME} (?:SET PIPE_EXECUTION_PAUSED = FALSE|REFRESH(?: MODIFIED_AFTER = (?:x|'[\w:-]+'))?)",
    rf"ALTER DYNAMIC TABLE {NAME} (?:RESUME|REFRESH|SET TARGET_LAG = \S+|SET MAX_DATA_EXTENSION_TIME_IN_DAYS = \d+)",
    rf"ALTER WAREHOUSE {NAME} SET (?:WAREHOUSE_SIZE = '[\w-]+'|RESOURCE_MONITOR = \w+)",
    rf"ALTER RESOURCE MONITOR {NAME} SET CREDIT_QUOTA = \d+",
    rf"ALTER STAGE {NAME} SET STORAGE_INTEGRATION = \S+",
    rf"UNDROP (?:TABLE|DYNAMIC TABLE|SCHEMA|DATABASE) {NAME}",
    rf"CREATE (?:OR REPLACE )?STREAM {NAME} (?:COPY GRANTS )?ON (?:TABLE|VIEW|DYNAMIC TABLE|STAGE) \S+"
    r"(?: AT \(STREAM => '[^']+'\))?(?: (?:APPEND|INSERT)_ONLY = TRUE)?",
    rf"CREATE (?:OR REPLACE STREAM|STREAM IF NOT EXISTS) {NAME} CLONE {NAME}|DROP STREAM {NAME}",
    rf"GRANT EXECUTE (?:MANAGED )?TASK ON ACCOUNT TO ROLE {NAME}",
    rf"GRANT \w+ ON (?:STREAM|DYNAMIC TABLE|WAREHOUSE|STAGE) {NAME} TO ROLE \S+",
    rf"SHOW (?:STREAMS|TASKS|PIPES|(?:DYNAMIC|EXTERNAL) TABLES|STAGES) "
    rf"(?:LIKE '[^']+' )?IN (?:(?:SCHEMA|DATABASE) {NAME}|ACCOUNT)",
    rf"SHOW GRANTS (?:TO ROLE|ON (?:STREAM|TASK|PIPE|DYNAMIC TABLE)) {NAME}",
    rf"SHOW (?:PARAMETERS IN TASK {NAME}|RESOURCE MONITORS|LOCKS IN ACCOUNT)",
]


def report_with_runbook(*rows):
    return report_of(*rows, settings={"runbook": True})


def printed(*rows):
    steps = report_with_runbook(*rows)["ordered_recovery"]
    return [statement.replace('"', "") for step in steps for statement in statements_of(step.get("runbook", ""))]


@pytest.mark.parametrize("case", CASES)
def test_the_statements_are_whole_and_in_order(case):
    rows, expected = CASES[case]
    assert printed(*rows) == expected


def test_a_replaced_source_is_undropped_before_its_retention_ends():
    replace = query("CREATE OR REPLACE TABLE src (id INT)", 150)
    report = report_with_runbook(STALE, replace, table("SRC", retention_time=3))
    assert report["incidents"][0]["deadline"] == ago(150 - 3 * DAY)
    assert printed(STALE, replace)[:3] == [
        "ALTER TASK D.S.T SUSPEND",
        "ALTER TABLE D.S.SRC RENAME TO D.S.SRC_REPLACED",
        "UNDROP TABLE D.S.SRC",
    ]


def test_there_is_no_undrop_without_time_travel():
    rows = query("CREATE OR REPLACE TABLE src (id INT)", 150), table("SRC", retention_time=0)
    statements = " ".join(printed(STALE, *rows))
    assert "CREATE OR REPLACE STREAM" in statements and "UNDROP" not in statements


def test_a_table_that_was_replaced_twice_is_undropped_by_its_id():
    replaces = [query("CREATE OR REPLACE TABLE src (id INT)", at) for at in (150, 90)]
    assert printed(STALE, replaces)[2].startswith("UNDROP TABLE IDENTIFIER(<the id of the old one>")


def evidence_of_every_kind():
    yield from (load_case(path)["evidence"] for path in [*INCIDENTS, *WHY, *FIELD])
    yield from (bundle(rows) for rows, _ in CASES.values())
    yield load_case(ROOT / "fixtures/demo.json")


@pytest.fixture(scope="module")
def reports():
    return [analyze(evidence, settings={"runbook": True}) for evidence in evidence_of_every_kind()]


def filled_in(sql):
    if built := re.fullmatch("EXECUTE IMMEDIATE '(.*)'", sql):
        sql = built[1].replace("' || file_names || '", "''x''").replace("''", "'")
    sql = re.sub(r"<(?:milliseconds|seconds|credits|this number[^>]*)>", "1", sql)
    sql = (
        re.sub(r" <APPEND_ONLY[^>]*>", "", sql)
        .replace("<the stage and path>", "@x")
        .replace("<its earlier type>", "INT")
    )
    return re.sub(r"<[a-z][^<>]*>", "x", re.sub(r"<(?:this text|each missed)[^>]*>", "'x'", sql))


def parses(sql):
    try:
        return not sqlglot.parse_one(sql, read="snowflake").find(exp.Command)
    except sqlglot.ParseError:
        return False


def test_an_independent_parser_accepts_every_statement(reports):
    entries = [
        invariant for report in reports for invariant in report["ordered_recovery"] + report["post_fix_invariants"]
    ]
    texts = {entry["sql"] for entry in entries} | {
        statement for entry in entries for statement in statements_of(entry.get("runbook", ""))
    }
    wrappers = rf"^CREATE OR REPLACE PIPE {NAME} AUTO_INGEST = TRUE AS |^LIST \S+ ->> "
    statements = {re.sub(wrappers, "", filled_in(text)) for text in texts}
    unknown = [
        statement for statement in statements if not any(re.fullmatch(form, statement) for form in BEYOND_THE_PARSER)
    ]
    assert len(unknown) > 200
    assert sorted(statement for statement in unknown if not parses(statement)) == []


def test_each_runbook_says_who_runs_it_and_no_step_begins_with_it(reports):
    steps = [step for report in reports for step in report["ordered_recovery"]]
    assert sum("runbook" in step for step in steps) > 50
    assert [step for step in steps if ("runbook" in step) != ("runbook_role" in step)] == []
    assert [step["action"] for step in steps if re.match(r"It\b|.*\{name\}", step["action"])] == []


def as_one_line(name):
    return " ".join(script_for(name).replace('"', "").split())


def test_more_time_for_a_stream_is_never_less():
    days = re.findall(r"SET MAX_DATA_EXTENSION_TIME_IN_DAYS = (\d+)", as_one_line("stale-soon-long-extension"))
    assert 60 < int(days[0]) <= 90


def test_the_owner_of_the_source_prepares_it_for_the_new_stream():
    script = as_one_line("source-owned-by-another").partition("BEGIN")[2]
    assert re.search(r"SET CHANGE_TRACKING = TRUE; GRANT SELECT ON TABLE D.S.SRC TO ROLE ETL; USE ROLE ETL;", script)
    assert script.index("SET CHANGE_TRACKING") < script.index("CREATE OR REPLACE STREAM")


@pytest.mark.parametrize("name", ["shared-stream-external", "shared-stream-dynamic"])
def test_a_source_without_the_changes_clause_gets_a_clone_of_its_stream(name):
    script = as_one_line(name)
    assert "CLONE D.S.STRM" in script and not re.search(r"CHANGES ?\(|AT ?\(STREAM", script)


def test_a_recreated_pipe_starts_after_its_last_load():
    script = as_one_line("pipe-recreated")
    assert "INTEGRATION = 'EVENTS'" in script
    assert re.findall(r"MODIFIED_AFTER = '(\S+)'", script) == ["2026-03-21T06:09:00Z"]


@pytest.mark.parametrize("name", ["pipe-stopped-long", "pipe-paused-long"])
def test_old_files_are_copied_by_name_unless_a_load_has_them(name):
    script = as_one_line(name)
    assert script.index("COPY_HISTORY") < script.index("LOAD_UNCERTAIN_FILES = TRUE") < script.index("P REFRESH")
    assert "/ 1000" in script


def runbooks(report):
    return [step.get("runbook") or step["sql"] for step in report["ordered_recovery"]]


def test_a_stale_stream_is_recreated_in_its_own_mode_and_only_if_it_cannot_be_read():
    stale = stream("ST", stale="true", mode="APPEND_ONLY", source_type="Table", owner="LOADER")
    (block,) = (step for step in runbooks(report_of(stale, settings={"runbook": True})) if "CREATE" in step)
    read, _, on_error = block.partition("EXCEPTION WHEN STATEMENT_ERROR")
    assert 'SELECT COUNT(*) FROM "D"."S"."ST"' in read and statements_of(read) == []
    assert statements_of(on_error) == [
        'CREATE OR REPLACE STREAM "D"."S"."ST" COPY GRANTS ON TABLE "D"."S"."SRC" APPEND_ONLY = TRUE'
    ]


def test_older_files_are_copied_before_a_pipe_is_refreshed():
    rows = pipe("P"), status("P", "STOPPED_STAGE_DROPPED", ingested=9 * DAY)
    last = runbooks(report_of(*rows, settings={"runbook": True}))[-1]
    assert 0 < last.index("COPY INTO") < last.index(" REFRESH")


def test_a_recreated_integration_is_set_on_the_stage_again():
    error = "SQL compilation error: Integration 'I' associated with the stage 'FILES' cannot be found."
    report = report_of(pipe("P"), copy("P", 5, error=error), settings={"runbook": True})
    assert '-- ALTER STAGE "D"."S"."FILES" SET STORAGE_INTEGRATION = <the integration>;' in runbooks(report)


def test_every_kind_of_fix_has_a_writer():
    assert all(callable(writer_of(fix)) for fix in Fix)
