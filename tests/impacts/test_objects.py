"""What `impact` says when a whole object is dropped, replaced, stopped or given away."""

import pytest

from tests.support.builders import Deployed, dynamic, grant, pipe, status, task
from tests.support.forecasts import (
    BREAKS,
    DIRECT,
    DROP_NOTE,
    FAILS_THE_GATE,
    QUIET,
    STREAM,
    STREAMED,
    TABLES,
    forecast,
    in_brief,
    report_on,
    started,
)

LOSES, LEFT = "LOSES_DATA ST high", "LEAVES_SUSPENDED T high"
KEEPS_ITS_OFFSET = "CREATE OR REPLACE STREAM st ON TABLE o AT (STREAM => 'st');"
NEW_O = "CREATE OR REPLACE TABLE o (id INT, amt INT, note TEXT);"
SUSPEND, RESUME = "ALTER TASK t SUSPEND;", "ALTER TASK t RESUME;"
ROOT = "CREATE TASK t SCHEDULE = '5 MINUTE' AS DELETE FROM o;"
GRAPH = f"{ROOT} CREATE TASK c AFTER t AS DELETE FROM d; ALTER TASK c RESUME; {RESUME}"
NEW_ROOT = f"{SUSPEND} DROP TASK t; {ROOT}"
PIPED = "CREATE STAGE f URL = 's3://b/' STORAGE_INTEGRATION = lake; CREATE PIPE p AS COPY INTO o FROM @f;"
NEW_LAKE = "CREATE OR REPLACE STORAGE INTEGRATION lake TYPE = EXTERNAL_STAGE ENABLED = TRUE;"
NUMBERS = "CREATE SEQUENCE seq;" + started("INSERT INTO d SELECT seq.NEXTVAL, amt FROM o")
EXECUTES = "CREATE TASK other AS DELETE FROM d;" + started("EXECUTE TASK other")
CHANGES = started("INSERT INTO d SELECT id, amt FROM o CHANGES (INFORMATION => DEFAULT) AT (OFFSET => -300)")
READS_MV = "CREATE MATERIALIZED VIEW mv AS SELECT id, amt FROM o;" + started("INSERT INTO d SELECT * FROM mv")
UNTRACKED = "ALTER TABLE o SET CHANGE_TRACKING = FALSE;"
AS_DYNAMIC = "DROP TABLE d; CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' WAREHOUSE = wh AS SELECT id, amt FROM o;"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("CREATE OR REPLACE SCHEMA d.s;", f"{BREAKS}, LOSES_DATA D high, {LOSES}"),
        ("CREATE OR REPLACE DATABASE d;", f"{BREAKS}, LOSES_DATA D high, {LOSES}"),
        ("DROP SCHEMA d.s; CREATE SCHEMA d.s;", f"{BREAKS}, LOSES_DATA D high, {LOSES}"),
        (f"CREATE OR REPLACE SCHEMA d.s; {TABLES} {STREAMED}", LOSES),
        ("CREATE OR REPLACE SCHEMA d.s CLONE d.backup;", f"{LEFT}, {LOSES}"),
        ("CREATE SCHEMA IF NOT EXISTS d.s;", QUIET),
        ("CREATE OR ALTER SCHEMA d.s;", QUIET),
        ("CREATE OR REPLACE SCHEMA d.other;", QUIET),
        ("CREATE OR REPLACE DATABASE dev CLONE d;", QUIET),
        ("DROP SCHEMA d.s;", QUIET),
        ("DROP SCHEMA d.s; UNDROP SCHEMA d.s;", QUIET),
    ],
)
def test_replacing_a_schema_drops_what_it_holds(change, expected):
    assert forecast(STREAMED, change) == expected


def test_a_replaced_schema_names_the_tables_that_it_loses():
    (finding,) = report_on("", "CREATE OR REPLACE SCHEMA d.s;")["findings"]
    assert finding["evidence"] == (
        "p.sql:2 replaces the schema D.S. That drops the tables D.S.D, D.S.O, which the change does not create again."
        " The rows will be lost."
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (KEEPS_ITS_OFFSET, QUIET),
        ("CREATE OR REPLACE STREAM d.s.st ON TABLE d.s.o AT (STREAM => 'D.S.ST') APPEND_ONLY = TRUE;", QUIET),
        ("CREATE STREAM st2 ON TABLE o AT (STREAM => 'st'); DROP STREAM st; ALTER STREAM st2 RENAME TO st;", QUIET),
        ("CREATE OR REPLACE STREAM st CLONE st;", QUIET),
        ("ALTER TABLE o RENAME TO o2; CREATE OR REPLACE STREAM st ON TABLE o2 AT (STREAM => 'st');", QUIET),
        ("CREATE OR REPLACE STREAM st ON TABLE o;", LOSES),
        (NEW_O + KEEPS_ITS_OFFSET, LOSES),
        (
            f"INSERT INTO d SELECT id, amt FROM st; {NEW_O} CREATE OR REPLACE STREAM st ON TABLE o;",
            "LOSES_DATA ST medium",
        ),
    ],
)
def test_a_stream_keeps_its_offset_only_on_the_same_table(change, expected):
    assert forecast(STREAMED, change) == expected


def test_the_safe_form_for_a_replaced_source_does_not_carry_the_offset_over():
    steps = report_on(STREAMED, f"{NEW_O} CREATE OR REPLACE STREAM st ON TABLE o;")["ordered_recovery"]
    assert ("with no AT clause" in str(steps), "STREAM =>" in str(steps)) == (True, False)


@pytest.mark.parametrize(
    ("deployed", "change", "expected"),
    [
        (GRAPH, NEW_ROOT + RESUME, "LEAVES_SUSPENDED C high"),
        (GRAPH, f"{NEW_ROOT} ALTER TASK c RESUME; {RESUME}", "LEAVES_SUSPENDED C high"),
        (GRAPH, f"{NEW_ROOT} ALTER TASK c ADD AFTER t; ALTER TASK c RESUME; {RESUME}", QUIET),
        (GRAPH, f"{SUSPEND} DROP TASK c; DROP TASK t;", QUIET),
        (DIRECT, NEW_ROOT, LEFT),
        (DIRECT, NEW_ROOT + RESUME, QUIET),
        (DIRECT, SUSPEND + DROP_NOTE, LEFT),
        (STREAMED, SUSPEND + DROP_NOTE, LEFT),
        (STREAMED, f"{SUSPEND} ALTER TABLE o DROP COLUMN amt;", LEFT),
        (STREAMED, SUSPEND + DROP_NOTE + RESUME, QUIET),
        (READS_MV, "ALTER MATERIALIZED VIEW mv SUSPEND;", "LEAVES_SUSPENDED MV high"),
        (READS_MV, "ALTER MATERIALIZED VIEW mv SUSPEND; ALTER MATERIALIZED VIEW mv RESUME;", QUIET),
        (READS_MV, "ALTER MATERIALIZED VIEW mv SUSPEND RECLUSTER;", QUIET),
        (DIRECT, SUSPEND, "LEAVES_SUSPENDED T low"),
    ],
)
def test_a_task_that_is_stopped_for_an_edit_must_start_again(deployed, change, expected):
    assert forecast(deployed, change) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("ALTER SCHEMA d.s SET PIPE_EXECUTION_PAUSED = TRUE;", "LEAVES_SUSPENDED P high"),
        ("ALTER ACCOUNT SET PIPE_EXECUTION_PAUSED = TRUE;", "LEAVES_SUSPENDED P high"),
        ("ALTER SCHEMA d.other SET PIPE_EXECUTION_PAUSED = TRUE;", QUIET),
        ("ALTER SCHEMA d.s SET PIPE_EXECUTION_PAUSED = FALSE;", QUIET),
        ("ALTER SCHEMA s SET PIPE_EXECUTION_PAUSED = TRUE; ALTER SCHEMA s UNSET PIPE_EXECUTION_PAUSED;", QUIET),
        ("ALTER SCHEMA s SET PIPE_EXECUTION_PAUSED = TRUE; ALTER PIPE p SET PIPE_EXECUTION_PAUSED = FALSE;", QUIET),
        ("ALTER SCHEMA s SET PIPE_EXECUTION_PAUSED = FALSE; ALTER ACCOUNT SET PIPE_EXECUTION_PAUSED = TRUE;", QUIET),
    ],
)
def test_a_schema_or_the_account_pauses_its_pipes(change, expected):
    assert in_brief(Deployed(change, [pipe("P"), status("P")]).report()) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("GRANT OWNERSHIP ON ALL TASKS IN SCHEMA d.s TO ROLE ops COPY CURRENT GRANTS;", LEFT),
        ("GRANT OWNERSHIP ON ALL TASKS IN DATABASE d TO ROLE ops REVOKE CURRENT GRANTS;", LEFT),
        (f"GRANT OWNERSHIP ON ALL TASKS IN SCHEMA d.s TO ROLE ops COPY CURRENT GRANTS; {RESUME}", QUIET),
        ("GRANT OWNERSHIP ON ALL TASKS IN SCHEMA d.other TO ROLE ops;", QUIET),
        ("GRANT OWNERSHIP ON FUTURE TASKS IN SCHEMA d.s TO ROLE ops;", QUIET),
        ("GRANT OWNERSHIP ON ALL TABLES IN SCHEMA d.s TO ROLE ops COPY CURRENT GRANTS;", QUIET),
        ("GRANT OWNERSHIP ON ALL TABLES IN SCHEMA d.s TO ROLE ops REVOKE CURRENT GRANTS;", "DROPS_GRANTS T medium"),
        ("DROP ROLE etl;", LEFT),
        ("DROP ROLE marts;", "DROPS_GRANTS DT medium"),
        ("DROP ROLE readers;", "DROPS_GRANTS T high"),
        ("DROP ROLE interns;", QUIET),
        ("CREATE ROLE IF NOT EXISTS etl;", QUIET),
    ],
)
def test_a_new_owner_or_a_dropped_role(change, expected):
    rows = [task("T", "INSERT INTO d SELECT id FROM o"), dynamic("DT", "x.y.far", owner="MARTS")]
    grants = [grant("USAGE", "ROLE", "READERS"), grant("SELECT", "TABLE", "D.S.O", "READERS")]
    assert in_brief(Deployed(change, [rows, grants]).report()) == expected


@pytest.mark.parametrize(
    ("deployed", "change", "expected"),
    [
        (PIPED, "DROP STORAGE INTEGRATION lake;", "BREAKS_READER P high"),
        (PIPED, NEW_LAKE, "BREAKS_READER P high"),
        (PIPED, "ALTER INTEGRATION lake SET ENABLED = FALSE;", "BREAKS_READER P high"),
        (PIPED, "ALTER STORAGE INTEGRATION lake SET COMMENT = 'ours';", QUIET),
        (PIPED, f"{NEW_LAKE} ALTER STAGE f SET STORAGE_INTEGRATION = lake;", QUIET),
        (PIPED, "ALTER STAGE f SET STORAGE_INTEGRATION = sea; DROP INTEGRATION lake;", QUIET),
        (PIPED, "DROP INTEGRATION other;", QUIET),
        (NUMBERS, "DROP SEQUENCE seq;", BREAKS),
        (NUMBERS, "ALTER SEQUENCE seq RENAME TO seq2;", BREAKS),
        (NUMBERS, "DROP SEQUENCE other;", QUIET),
        (started("CREATE TEMP TABLE tmp LIKE o"), "DROP TABLE o;", BREAKS),
        (started("CREATE TEMP TABLE tmp LIKE o"), NEW_O, QUIET),
        (EXECUTES, "DROP TASK other;", BREAKS),
        (EXECUTES, "CREATE OR REPLACE TASK other AS DELETE FROM o;", QUIET),
        (CHANGES, UNTRACKED, BREAKS),
        (STREAMED, UNTRACKED, "BREAKS_READER ST high"),
        (DIRECT, UNTRACKED, QUIET),
        (CHANGES, "ALTER TABLE o SET CHANGE_TRACKING = TRUE;", QUIET),
        (DIRECT, AS_DYNAMIC, BREAKS),
        (DIRECT, "DROP TABLE d; CREATE VIEW d AS SELECT id, amt FROM o;", BREAKS),
        (DIRECT, f"{SUSPEND} DROP TASK t; {AS_DYNAMIC}", QUIET),
        (STREAM, "CREATE TABLE o (id INT, amt INT, note TEXT);", "WILL_BE_REFUSED O high"),
        (STREAM, "CREATE TABLE IF NOT EXISTS o (id INT);", QUIET),
        (DIRECT, "DROP ROLE etl;", FAILS_THE_GATE),
    ],
)
def test_what_a_reader_needs_must_stay(deployed, change, expected):
    assert forecast(deployed, change) == expected
