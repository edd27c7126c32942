from tests.support.builders import sql

STREAM = "CREATE STREAM st ON TABLE src;"
TWO_STEPS = "INSERT INTO a SELECT * FROM st; INSERT INTO b SELECT * FROM a;"
EITHER = "IF (x) THEN INSERT INTO a SELECT * FROM st; ELSE INSERT INTO b SELECT * FROM st; END IF;"
REFILL = "CREATE TASK t AS CREATE OR REPLACE TABLE src AS SELECT 1;"

CASES = {
    "STREAM_CONSUMED_OUTSIDE_TRANSACTION": [
        ("T medium sql_error", "two steps", sql(STREAM, f"CREATE TASK t AS BEGIN {TWO_STEPS} END;")),
        (
            "T medium sql_error",
            "in Python",
            sql(
                STREAM,
                "CREATE TASK t AS CALL p();",
                "CREATE PROCEDURE p() RETURNS TEXT LANGUAGE PYTHON EXECUTE AS CALLER AS $$",
                "def run(s):",
                "    s.table('st').cache_result().write.save_as_table('a')",
                "$$;",
            ),
        ),
        (None, "either or", sql(STREAM, f"CREATE TASK t AS BEGIN {EITHER} END;")),
        (
            "T medium sql_error",
            "a step after the branches",
            sql(STREAM, f"CREATE TASK t AS BEGIN {EITHER} INSERT INTO c SELECT * FROM a; END;"),
        ),
        (None, "one transaction", sql(STREAM, f"CREATE TASK t AS BEGIN BEGIN TRANSACTION; {TWO_STEPS} COMMIT; END;")),
    ],
    "TABLE_REPLACED_UNDER_READER": [
        ("SRC medium source_replaced", "by a task", sql(STREAM, REFILL)),
        (
            "SRC medium source_replaced",
            "by a deployment",
            sql("CREATE OR REPLACE TABLE src (a INT);", "CREATE DYNAMIC TABLE dt LAG = '1 hour' AS SELECT * FROM src;"),
        ),
        (
            "SRC low source_replaced",
            "a reset",
            sql("CREATE OR REPLACE TABLE src (a INT);", "CREATE OR REPLACE STREAM st ON TABLE src;"),
        ),
        (None, "no reader", sql(REFILL)),
        (None, "overwritten", sql(STREAM, "CREATE TASK t AS INSERT OVERWRITE INTO src SELECT 1;")),
    ],
}
