"""In DuckDB, the printed query returns exactly the rows that were planted."""

import pytest

from tests.support.builders import BAD_NUMBER, ago, broken, copy, pipe, report_of, stream
from tests.support.warehouse import Warehouse

NULL = "DML operation to table OUT failed on column REGION with error: NULL result in a non-nullable column"
BAD_DATE, ZERO = "Date 'hush' is not recognized", "Division by zero"
TWICE = "Duplicate row detected during DML action Row Values: [5]"
ROWS = [
    (1, "12", "2026-01-01", 2, "a", "eu"),
    (2, "n/a", "2026-01-02", 1, "a", "eu"),
    (3, None, "someday", 3, "a", "eu"),
    (4, "7", None, 0, "b", "us"),
    (5, "1", "2026-01-03", 4, "a", None),
    (5, "2", "2026-01-03", 4, "a", "xx"),
]
THEN_UPDATE = "ON t.id = s.id WHEN MATCHED THEN UPDATE SET"


def query_for(*rows):
    steps = report_of(*rows)["ordered_recovery"]
    return next((step["sql"] for step in steps if step["action"].startswith(("Find the", "List the rows"))), None)


@pytest.mark.parametrize(
    ("error", "body", "ids"),
    [
        (BAD_NUMBER, "INSERT INTO out SELECT id, price::NUMBER(8,2), day::DATE FROM src", [2]),
        (BAD_DATE, "INSERT INTO out SELECT id, price::NUMBER(8,2), CAST(s.day AS DATE) FROM src s", [3]),
        (BAD_NUMBER, "INSERT INTO out SELECT TO_NUMBER(TRIM(price), 8, 2) FROM src WHERE id > 1", [2]),
        (BAD_NUMBER, "INSERT INTO out SELECT price::INT FROM src WHERE id > 2", []),
        (BAD_NUMBER, "INSERT INTO out WITH a AS (SELECT id, price p FROM src) SELECT p::INT FROM a", [2]),
        (BAD_NUMBER, f"MERGE INTO out t USING src s {THEN_UPDATE} n = s.price::INT", [2]),
        (
            f"DML operation to table OUT failed on column N with error: {BAD_NUMBER}",
            "INSERT INTO out (id, n) SELECT id, price FROM src",
            [2],
        ),
        (
            NULL,
            "INSERT INTO out (id, region) SELECT s.id, r.code FROM src s LEFT JOIN ref r ON r.code = s.area",
            [5, 5],
        ),
        (NULL, f"MERGE INTO out t USING src s {THEN_UPDATE} t.region = UPPER(s.area)", [5]),
        (TWICE, f"MERGE INTO out t USING (SELECT * FROM src WHERE id > 1) s {THEN_UPDATE} n = 1", [5]),
        (ZERO, "INSERT INTO out SELECT id / 2, 10 / units, id / NULLIF(id - 1, 0) FROM src", [4]),
        (ZERO, "INSERT INTO out SELECT id, 1 / (units - 1) FROM src", [2]),
        (ZERO, "INSERT INTO out SELECT units - 1 AS n, 1 / n, IFF(units = 0, 0, 1 / units) FROM src", [2]),
        (ZERO, "UPDATE src t SET id = 1 / t.units FROM ref r WHERE r.code = t.area", [4]),
        (TWICE, "MERGE INTO out t USING src s ON t.id = s.id WHEN MATCHED AND s.area IS NULL THEN DELETE", []),
        (ZERO, "INSERT INTO out SELECT kind, COUNT(*) / SUM(units) AS each FROM src GROUP BY 1", ["b"]),
    ],
)
def test_the_query_returns_the_planted_rows(error, body, ids):
    warehouse = Warehouse("src (id INT, price TEXT, day TEXT, units INT, kind TEXT, area TEXT)", "ref (code TEXT)")
    warehouse.insert("src", ROWS)
    warehouse.insert("ref", [("eu",), ("us",)])
    assert [row[0] for row in warehouse.run(query_for(broken(error, body)))] == ids


def test_it_reaches_back_to_the_rows_that_the_first_failed_run_read():
    body = "INSERT INTO out SELECT price::INT FROM src WHERE ts > DATEADD(hour, -1, CURRENT_TIMESTAMP())"
    warehouse = Warehouse("src (price TEXT, ts TIMESTAMPTZ)")
    warehouse.insert("src", [("old", ago(500)), ("n/a", ago(150)), ("1", ago(9))])
    assert [row[0] for row in warehouse.run(query_for(broken(BAD_NUMBER, body)))] == ["n/a"]


def test_a_load_is_validated():
    assert "VALIDATE_PIPE_LOAD(PIPE_NAME => " in query_for(pipe("P"), copy("P", 5, error=BAD_NUMBER))
    assert query_for(broken(BAD_NUMBER, "COPY INTO out FROM @files")).endswith("JOB_ID => 'T-5'))")


def test_there_is_no_query_on_a_stale_stream_or_on_hidden_sql():
    assert query_for(broken(BAD_NUMBER, "INSERT INTO out SELECT a::INT FROM st"), stream("ST", stale="true")) is None
    assert query_for(broken(BAD_NUMBER, "CALL hidden()")) is None
