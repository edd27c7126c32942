"""The model of Snowflake on which repairs are rehearsed. Each test is a behaviour that Snowflake documents."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.support.rehearsal.engine import Account, SqlError

NOW = datetime(2026, 3, 11, 12, tzinfo=UTC)
HOUR, DAY = 3600, 86400
CONSUME = "INSERT INTO out SELECT id, v FROM st"
DELTA = "SELECT id, v, metadata$action, metadata$isupdate FROM {} ORDER BY 1, 3"
PIPE = "CREATE OR REPLACE PIPE p AUTO_INGEST = TRUE AS COPY INTO out FROM @files/in/ FILE_FORMAT = (TYPE = CSV)"


class Client:
    def __init__(self, account, **options):
        self.account, self.session = account, account.session(**options)

    def __call__(self, *statements):
        return [self.session.execute(statement) for statement in statements][-1].rows

    def one(self, *statements):
        return self(*statements)[0][0]

    def block(self, text):
        return self.one(f"EXECUTE IMMEDIATE $${text}$$")

    def refuses(self, statement, message):
        with pytest.raises(SqlError, match=message):
            self(statement)

    def other(self, **options):
        client = Client(self.account, **options)
        client("USE SCHEMA d.s")
        return client

    def ids(self, table="out"):
        return [row_id for (row_id,) in self(f"SELECT id FROM {table} ORDER BY id")]

    def states(self):
        return [(row["name"], row["state"]) for row in self.account.bundle()["datasets"]["task_history"]]


def opened(**options):
    sql = Client(Account(NOW, **options))
    sql("CREATE DATABASE d", "CREATE SCHEMA s", "CREATE ROLE etl", "CREATE STAGE files URL = 's3://b/x/'")
    sql("CREATE TABLE src (id INT, v VARCHAR)", "CREATE TABLE out LIKE src")
    sql("INSERT INTO src VALUES (1, 'a'), (2, 'b')", "CREATE STREAM st ON TABLE src")
    return sql


@pytest.fixture
def sql():
    return opened()


@pytest.fixture(scope="module")
def reader():
    return opened(timezone="America/New_York")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (r"'a\'b\x41\\' || $$\n$$ || 1", "a'bA\\\\n1"),
        ("CURRENT_TIMESTAMP()::TIMESTAMP_NTZ < SYSDATE() AND CURRENT_DATE = '2026-03-11'", True),
        ("DATEADD(day, 1, '2026-03-11'::DATE)", date(2026, 3, 12)),
        ("DATEDIFF(hour, '2026-03-11 00:59:00'::TIMESTAMP_LTZ, '2026-03-11 01:01:00'::TIMESTAMP_LTZ)", 1),
        ("DATE_TRUNC('day', CURRENT_TIMESTAMP())::VARCHAR", "2026-03-11 00:00:00.000 -0400"),
        ("DATE_TRUNC(hour, CONVERT_TIMEZONE('Asia/Tokyo', CURRENT_TIMESTAMP))::TIMESTAMP", datetime(2026, 3, 11, 21)),
        ("CONVERT_TIMEZONE('Europe/Warsaw', 'UTC', '2026-01-01 01:00:00'::TIMESTAMP_NTZ)", datetime(2026, 1, 1)),
        ("TO_VARCHAR(CONVERT_TIMEZONE('UTC', CURRENT_TIMESTAMP()), 'DD\"T\"HH24TZH:TZM')", "11T12+00:00"),
        ("DATEADD(minute, -60, '2026-03-11 14:00:00 +0100'::TIMESTAMP_TZ)", NOW),
        ("TO_TIMESTAMP_TZ('Wed, 11 Mar 2026 12:00:00 GMT', 'DY, DD MON YYYY HH24:MI:SS TZD')", NOW),
        ("TO_TIMESTAMP_TZ('Wed, 11 Mar 2026 08:00:00 GMT', 'DY, DD MON YYYY HH24:MI:SS GMT')", NOW),
        ("""PARSE_JSON('{"a": {"bC": "x"}}'):a.bC::STRING""", "x"),
        ("HASH(10) = HASH(10::NUMBER(5, 3)) AND HASH(10) <> HASH('10') AND HASH(NULL) <> HASH(NULL, NULL)", True),
        ("COUNT(DISTINCT h) FROM (SELECT HASH(* EXCLUDE (v)) h FROM src UNION ALL SELECT HASH(id) FROM src)", 2),
        ("COUNT_IF(id > 5) FROM src", None),
        ("LISTAGG(v, ',') WITHIN GROUP (ORDER BY v DESC) FROM src", "b,a"),
        ("LISTAGG(v) FROM out", ""),
        ("MAX(n) FROM (SELECT ROW_NUMBER() OVER (ORDER BY NULL) + SEQ4() n FROM TABLE(GENERATOR(ROWCOUNT => 3)))", 5),
        ("IFF(REGEXP_LIKE('ab', 'a') OR ENDSWITH('ab', 'a') OR NOT CONTAINS('ab', 'a'), 1, LENGTH(UUID_STRING()))", 36),
        ("column2 FROM VALUES (1, 2), (3, 4) QUALIFY ROW_NUMBER() OVER (ORDER BY column1 DESC) = 1", 4),
        ("* FROM (WITH src AS (SELECT id + 1 AS id FROM src) SELECT MAX(id) FROM src GROUP BY ALL)", 3),
        ("data_type FROM d.information_schema.columns WHERE table_name = 'SRC' AND ordinal_position = 2", "TEXT"),
    ],
)
def test_expressions(reader, query, expected):
    assert reader.one(f"-- why\nSELECT {query};") == expected


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ('SELECT "id" FROM src', "invalid identifier 'id'"),
        ("SELECT 1 AS rows", "syntax error"),
        ("SELECT 1; SELECT 2", "statement count"),
        ("SELECT 1 / 0", "Division by zero"),
        ("SELECT (SELECT id FROM src)", "more than one row"),
        ("SELECT id FROM src WHERE HASH(*) = 1", "only allowed in the SELECT"),
        ("SELECT * FROM src AT(TIMESTAMP => (SELECT CURRENT_TIMESTAMP()))", "constant"),
        ("INSERT INTO out SELECT id FROM src", "expecting 2 but got 1"),
        ("INSERT INTO out VALUES ('x', 'y')", "Numeric value 'x' is not recognized"),
        ("CREATE TABLE t AS SELECT id + 1 FROM src", "Missing column specification"),
        ("CREATE TABLE t AS SELECT id, * FROM src", "duplicate column"),
        ("MERGE INTO out USING st ON TRUE WHEN MATCHED THEN UPDATE ALL BY NAME", "same columns"),
        ("MERGE INTO out USING src ON TRUE WHEN MATCHED THEN DELETE WHEN MATCHED AND TRUE THEN DELETE", "Unreachable"),
        ("BEGIN LET n := 1; RETURN (SELECT n); END", "invalid identifier 'N'"),
        ("BEGIN LET n := 1; SHOW TASKS IN SCHEMA s ->> SELECT :n FROM $1; END", "Bind variables"),
        ("BEGIN LET n := 1; EXCEPTION WHEN OTHER THEN RETURN n; END", "invalid identifier 'N'"),
        ("DECLARE e EXCEPTION (-20001, 'a \"b\"'); BEGIN RAISE e; END", 'no " in its message'),
        ("BEGIN BEGIN TRANSACTION; DELETE FROM src; END", "rolled back"),
    ],
)
def test_refusals(reader, statement, message):
    reader.refuses(statement, message)


@pytest.mark.parametrize(
    "statement",
    ["CREATE VIEW v AS SELECT 1", "SELECT SOUNDEX('a')", "SELECT * FROM src SAMPLE (1)", "ALTER TABLE src ADD c INT"],
)
def test_no_handler_catches_what_is_not_modelled(reader, statement):
    with pytest.raises(NotImplementedError):
        reader.block(f"BEGIN {statement}; EXCEPTION WHEN OTHER THEN RETURN 1; END")


def test_any_character_may_be_in_a_quoted_name(sql):
    name = '"a\'""$$ -- /* ;\nb"'
    block = f"BEGIN CREATE TABLE {name} ({name} INT DEFAULT 7, b INT); INSERT INTO {name} (b) VALUES (1); END"
    sql("EXECUTE IMMEDIATE '{}'".format(block.replace("'", r"\'")))
    result = sql.session.execute(f"SELECT d.s.{name}.{name}, b + 1 FROM {name}")
    assert (result.columns, result.rows) == (["a'\"$$ -- /* ;\nb", "B + 1"], [(7, 2)])


def test_merge_takes_the_first_clause_that_applies_and_inserts_every_duplicate(sql):
    merge = """MERGE INTO src t USING (SELECT column2 v, column1 id FROM VALUES {}) s ON t.id = s.id
        WHEN MATCHED AND s.v = 'gone' THEN DELETE WHEN MATCHED AND s.v = 'up' THEN UPDATE SET t.v = t.v || s.v
        WHEN MATCHED THEN UPDATE ALL BY NAME WHEN NOT MATCHED THEN INSERT ALL BY NAME"""
    assert sql(merge.format("(1, 'gone'), (1, 'gone'), (2, 'up'), (3, 'c'), (3, 'c')")) == [(2, 1, 1)]
    sql.refuses(merge.format("(2, 'x'), (2, 'gone'), (4, 'd')"), "Duplicate row detected")
    assert sql(merge.format("(3, 'd')"), "SELECT * FROM src ORDER BY id") == [(2, "bup"), (3, "d"), (3, "d")]


def test_update_from_delete_using_and_overwrite(sql):
    sql("INSERT INTO out VALUES (1, 'x'), (1, 'x')")
    assert sql("UPDATE src SET v = o.v FROM out o WHERE o.id = src.id") == [(1, 1)]
    assert sql("DELETE FROM out USING src s, (SELECT 1) WHERE s.v = out.v") == [(2,)]
    sql("INSERT OVERWRITE INTO src SELECT id + 1, v FROM src")
    assert sql.ids("src") == [2, 3]


def test_a_stream_gives_net_changes_and_an_append_only_one_gives_rows_as_inserted(sql):
    sql("CREATE STREAM appended ON TABLE src APPEND_ONLY = TRUE", "INSERT INTO src VALUES (3, 'c'), (4, 'd')")
    sql("UPDATE src SET v = IFF(id = 2, v, 'z')", "DELETE FROM src WHERE id = 4")
    net = [(1, "a", "DELETE", True), (1, "z", "INSERT", True), (3, "z", "INSERT", False)]
    assert sql(DELTA.format("src CHANGES(INFORMATION => DEFAULT) AT(STREAM => 'st')")) == sql(DELTA.format("st")) == net
    assert sql(DELTA.format("appended")) == [(3, "c", "INSERT", False), (4, "d", "INSERT", False)]
    sql("CREATE STREAM twin CLONE st", "CREATE TEMP TABLE t AS SELECT * FROM st WHERE 0 = 1")
    assert (sql.ids("st"), sql(DELTA.format("twin"))) == ([], net)


def test_a_transaction_sees_commits_to_tables_but_not_to_streams(sql):
    other = sql.other()
    sql("INSERT INTO src VALUES (3, 'c')", "BEGIN", CONSUME, "ROLLBACK", "BEGIN", CONSUME)
    other("INSERT INTO src VALUES (4, 'd')")
    assert (sql.ids("src"), sql.ids("st"), sql.ids(), other.ids()) == ([1, 2, 3, 4], [3], [3], [])
    sql("CREATE TABLE commits (id INT)", "ROLLBACK")
    assert (other.ids("st"), other.ids()) == ([4], [3])


def test_time_travel_and_changes_keep_within_retention_and_tracking(sql):
    sql("SET t = CURRENT_TIMESTAMP()", "TRUNCATE src")
    assert sql.ids("src AT(TIMESTAMP => $t)") == [1, 2]
    assert sql.ids("src CHANGES(INFORMATION => DEFAULT) AT(TIMESTAMP => $t)") == [1, 2]
    assert sql.ids("src CHANGES(INFORMATION => DEFAULT) AT(STREAM => 'st') END(TIMESTAMP => $t)") == []
    sql.refuses("CREATE STREAM late ON TABLE out AT(TIMESTAMP => $t)", "Change tracking is not enabled")
    sql.account.advance(15 * DAY)
    sql("ALTER TABLE src SET DATA_RETENTION_TIME_IN_DAYS = 30")
    sql.refuses("SELECT * FROM src AT(TIMESTAMP => $t)", "Time travel data is not available")
    sql.refuses("SELECT * FROM st", "stale")


@pytest.mark.parametrize("revives", [True, False])
def test_a_stream_stays_with_its_table(revives):
    sql = opened(undrop_revives_streams=revives)
    sql("ALTER TABLE src SWAP WITH out", "DELETE FROM out", "ALTER TABLE src RENAME TO x")
    assert sql.ids("st") == [1, 2]
    sql("CREATE OR REPLACE TABLE out CLONE x")
    sql.refuses(CONSUME, "Base table 'D.S.OUT' dropped, cannot read from stream 'ST'.")
    sql("ALTER TABLE out RENAME TO y", "UNDROP TABLE out")
    assert sql.one('SHOW STREAMS IN SCHEMA d.s ->> SELECT "stale" FROM $1') == str(not revives).lower()


def test_privileges(sql):
    etl = sql.other(role="ETL")
    sql.other(role="SECURITYADMIN")("GRANT SELECT, INSERT ON TABLE out TO ROLE etl", "GRANT SELECT ON STREAM st TO etl")
    etl.refuses(CONSUME, "'D.S.SRC' does not exist or not authorized")
    etl.refuses("CREATE STREAM mine ON TABLE out", "Insufficient privileges")
    sql("GRANT SELECT ON TABLE src TO ROLE etl")
    etl(CONSUME)
    sql("CREATE OR REPLACE TABLE out LIKE src")
    etl.refuses(CONSUME, "'D.S.OUT' does not exist or not authorized")


def test_a_graph_runs_on_schedule_and_its_root_is_suspended_by_ten_failures(sql):
    sql(f"CREATE TASK a SCHEDULE = 'USING CRON 30 * * * * Asia/Tokyo' WHEN SYSTEM$STREAM_HAS_DATA('st') AS {CONSUME}")
    sql("CREATE TASK b AFTER a AS BEGIN INSERT INTO src VALUES (9, 'x'); SELECT 2; END;", "ALTER TASK b RESUME")
    sql("ALTER TASK a RESUME", "ALTER TASK a RESUME")
    sql.refuses("ALTER TASK b MODIFY AS SELECT 1", "root task is not suspended")
    sql.account.advance(HOUR)
    assert sql.states() == [("A", "SKIPPED"), ("A", "SCHEDULED")]
    sql("INSERT INTO src VALUES (3, 'c')")
    sql.account.fault = lambda task, text: "boom" if (task[-1], text) == ("B", "SELECT 2") else None
    sql.account.advance(DAY)
    assert (sql.ids(), sql.states()[-1]) == ([3] + [9] * 9, ("B", "FAILED_AND_AUTO_SUSPENDED"))
    sql.account.fault = None
    sql("EXECUTE TASK a RETRY LAST", "CALL SYSTEM$WAIT(1)")
    history = "SELECT state, attempt_number FROM TABLE(d.information_schema.task_history(TASK_NAME => 'b', {}))"
    assert sql(history.format("RESULT_LIMIT => 1")) == [("SUCCEEDED", 2)]
    sql.refuses(history.format("SCHEDULED_TIME_RANGE_START => DATEADD(day, -8, CURRENT_TIMESTAMP())"), "7 days")


def test_a_run_waits_for_a_lock_and_outlasts_a_suspension(sql):
    sql("CREATE TASK t SCHEDULE = '5 MINUTE' TIMEZONE = 'Asia/Tokyo' AS UPDATE src SET v = CURRENT_TIMESTAMP()")
    sql("ALTER TASK t RESUME", "BEGIN", "DELETE FROM src WHERE id = 1", "CALL SYSTEM$WAIT(1000)")
    sql.other()("ALTER TASK t SUSPEND")
    graphs = "SELECT state FROM TABLE(d.information_schema.current_task_graphs(ROOT_TASK_NAME => 'T'))"
    assert sql(graphs) == [("EXECUTING",)]
    assert sql("COMMIT", "CALL SYSTEM$WAIT(1)", graphs) == []
    assert sql("SELECT RIGHT(v, 5) FROM src") == [("+0900",)]
    sql("SHOW PARAMETERS LIKE 'TIMEZONE' IN TASK t")
    assert sql('SELECT "value", "level" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))') == [("Asia/Tokyo", "TASK")]


def test_a_pipe_and_copy_remember_apart_and_refresh_asks_both(sql):
    sql(PIPE)
    for path, text, notify in [("1", "1,a", True), ("2", "2,b", False), ("3", "3,c", False), ("bad", "x,y", True)]:
        sql.account.put_file("D.S.FILES", f"in/{path}", text, notify)
    sql("CALL SYSTEM$WAIT(60)", "COPY INTO out FROM @files/in/ FILES = ('1', '2')")
    sql.refuses("COPY INTO out FROM @files FILES = ('in/3', 'in/bad')", "Numeric value 'x'")
    assert sql("ALTER PIPE p REFRESH") == [("3", "SENT")]
    sql("CALL SYSTEM$WAIT(60)", "COPY INTO out FROM @files/in/ FILES = ('2', 'bad') ON_ERROR = SKIP_FILE")
    assert sql.ids() == [1, 1, 2, 3]
    assert sql(PIPE, "ALTER PIPE p REFRESH") == [("3", "SENT"), ("bad", "SENT")]
    recent = "TABLE(d.information_schema.copy_history(TABLE_NAME => 'out', START_TIME => DATEADD(day, -1, {})))"
    assert sql.one(f"SELECT COUNT(pipe_name) FROM {recent.format('CURRENT_TIMESTAMP()')}") == 0
    usage = "SELECT COUNT(pipe_name) FROM snowflake.account_usage.copy_history"
    assert (sql.one(usage), sql.one("CALL SYSTEM$WAIT(7200)", usage)) == (0, 3)
    listed = sql('LIST @files/in/1 ->> SELECT GET_RELATIVE_PATH(@d.s.files, "name"), "last_modified" FROM $1')
    assert listed == [("in/1", "Wed, 11 Mar 2026 12:00:00 GMT")]


def test_a_stale_pipe_has_lost_old_files_and_a_stopped_one_queues_none(sql):
    sql(PIPE, "ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE")
    for number in (1, 2):
        sql.account.put_file("files", f"in/{number}", f"{number},a")
        sql.account.advance(8 * DAY)
    sql.refuses("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = FALSE", "stale")
    sql("SELECT SYSTEM$PIPE_FORCE_RESUME('p', 'staleness_check_override')", "CALL SYSTEM$WAIT(60)", "DROP TABLE out")
    sql.account.put_file("files", "in/3", "3,a")
    assert sql.one("SELECT PARSE_JSON(SYSTEM$PIPE_STATUS('p')):executionState::STRING") == "STOPPED_MISSING_TABLE"
    sql("UNDROP TABLE out", "CALL SYSTEM$WAIT(60)")
    assert sql.ids() == [2]
    assert json.loads(json.dumps(sql.account.bundle()))["datasets"]["pipe_status"][0]["status"]["pendingFileCount"] == 0


def test_scripting(sql):
    assert (
        sql.block("""
        DECLARE
          seen VARCHAR DEFAULT ''; n NUMBER; found RESULTSET; oh EXCEPTION (-20001, 'Oh.');
        BEGIN
          found := (SELECT v FROM src ORDER BY id);
          FOR one IN found DO seen := seen || one.v; END FOR;
          FOR i IN 1 TO 2 DO EXECUTE IMMEDIATE 'INSERT INTO out (id) VALUES (' || i || ')'; END FOR;
          UPDATE out SET v = :seen;  -- a comment; with a semicolon
          seen := seen || ' ' || SQLROWCOUNT;
          n := (SELECT COUNT(*) FROM out WHERE v = LEFT(:seen, 2));
          seen := seen || ' ' || COALESCE(SQLROWCOUNT::VARCHAR, 'NULL');
          WHILE (TRUE) DO IF (n > 2) THEN BREAK; ELSE n := n + 1; END IF; END WHILE;
          BEGIN DROP TABLE nothing; EXCEPTION WHEN STATEMENT_ERROR THEN RAISE oh; END;
        EXCEPTION WHEN oh THEN RETURN seen || ' ' || n || ' ' || SQLERRM;
        END;""")
        == "ab 2 NULL 3 Oh."
    )


def test_a_killed_client_passes_handlers_and_holds_its_transaction_until_it_closes(sql):
    def interfere():
        if next(calls) == 2:
            raise KeyboardInterrupt

    calls, sql.session.before_statement = iter(range(9)), interfere
    with pytest.raises(KeyboardInterrupt):
        sql.block("BEGIN BEGIN TRANSACTION; DELETE FROM src; COMMIT; EXCEPTION WHEN OTHER THEN COMMIT; END")
    assert sql.ids("src") == []
    sql.session.close()
    assert sql.other()("DELETE FROM src") == [(2,)]
    assert sql.account.now - NOW < timedelta(seconds=1)
