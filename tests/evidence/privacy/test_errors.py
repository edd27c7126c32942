"""An error keeps its cause and its names, and loses its values."""

import re

import msgspec
import pytest

from pipeline_guardian import analyze
from pipeline_guardian.evidence.privacy.errors import read_failure, redacted_error
from tests.support.builders import procedure, report_of, run, task
from tests.support.expectations import ERROR_TEXTS, ErrorCase, check_text


@pytest.mark.parametrize(
    ("code", "message", "cause"),
    [
        ("002003", "SQL compilation error:\nObject 'A.B' does not exist or not authorized.", "missing_or_unauthorized"),
        ("2003", None, "missing_or_unauthorized"),
        ("91930.0", None, "change_tracking"),
        (None, "SQL access control error: Insufficient privileges to operate on schema 'S'", "privilege"),
        (None, "Cannot execute task, EXECUTE TASK privilege must be granted to owner role", "privilege"),
        (
            "100183",
            "Execution error in stored procedure P: Date '31/31' is not recognized At Statement.execute",
            "data_format",
        ),
        ("100357", "Python Interpreter Error: Traceback (most recent call last): KeyError: 'a'", "user_code"),
        (
            "100357",
            "Python Interpreter Error: SnowparkSQLException: 000904 (42000): invalid identifier 'A'",
            "schema_change",
        ),
        (None, "NULL result in a non-nullable column", "constraint"),
        (None, "Numeric value 'Stream X is stale' is not recognized", "data_format"),
        ("000625", "Statement '01a' has locked table 'T' in transaction 1", "lock"),
        ("000630", "Statement reached its statement or warehouse timeout of 60 second(s) and was canceled.", "timeout"),
        ("000603", "SQL execution internal error: Processing aborted due to error 300010:1", "internal"),
        (None, "Remote file 'a/b.csv' was not found.", "file_missing"),
        ("000603", "SQL execution canceled", "warehouse"),
        ("000604", "SQL execution canceled", "operator"),
        ("000604", "SQL execution was cancelled by the client due to a timeout", "timeout"),
        (None, "Request failed for external function F with remote service error: 429 'slow down'", "quota"),
        (None, "Request failed for external function F with remote service error: 500 'oops'", "user_code"),
        (
            None,
            "Request failed for external function C with remote service error: 400 'max tokens exceeded'",
            "data_format",
        ),
        (None, "Integration 'MAIL' is not enabled", "missing_or_unauthorized"),
        (None, "Email recipients in the given list at indexes [1] are not allowed.", "privilege"),
        (None, "Scoped transaction started in stored procedure is incomplete and it was rolled back.", "sql_error"),
        (None, "The parquet file 'a/b.parquet'\nfor table 'D.S.T'\nwas inaccessible.", "file_missing"),
        (None, "Schema evolution failed: too many new columns", "schema_change"),
        (None, "Cause: [This request is not authorized to perform this operation. (Status Code: 403)]", "stage_access"),
        (None, "The specified bucket does not exist (Error Code: NoSuchBucket)", "stage_access"),
        (None, "Caller does not have storage.objects.get access to the object", "stage_access"),
        (None, "Dynamic Table 'D' needs to be recreated because a base table changed.", "source_replaced"),
        ("777777", "Something new", "unknown"),
    ],
)
def test_the_innermost_error_decides_the_cause(code, message, cause):
    assert read_failure(code, message).cause == cause


@pytest.mark.parametrize(
    "message",
    [
        "Numeric value 'O'Hush' is not recognized",
        'Duplicate row detected during DML action\nRow Values: [1, "Hush"]',
        "Something new about 'Hush'",
        "Failure using stage area: https://b.example/x?sig=Hush",
        "login failed, password = 'Hush'",
    ],
)
def test_values_and_secrets_are_removed(message):
    assert "Hush" not in repr(read_failure(None, message))


def test_names_survive():
    assert "'A.B.C'" in read_failure(None, "Object 'A.B.C' does not exist or not authorized.").message


@pytest.mark.parametrize("case", ERROR_TEXTS)
def test_an_error_reads_the_same_from_a_receipt(case):
    case = msgspec.convert(case, ErrorCase)
    failure = read_failure(None, case.error_message)
    check_text(case, failure.message)
    assert read_failure(None, redacted_error(case.error_message)) == failure


def test_a_name_in_the_code_is_known_and_a_word_in_its_literals_is_not():
    code = "def main(s):\n    zorblat = 'from quux'  # fnord\n    s.sql(\"SELECT plugh FROM t WHERE a = 'xyzzy'\")"
    rows = task("T", "CALL p()"), procedure("P", code), run("T", 5, "zorblat or plugh or quux or fnord or xyzzy")
    quoted = next(finding["quoted"] for finding in report_of(*rows)["findings"] if finding["code"] == "TASK_FAILED")
    assert quoted["error_message"] == "zorblat or plugh or [redacted] or [redacted] or [redacted]"


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Max retries exceeded with url: /services/T1/B1/Zq9hush (Caused by NewConnectionError)", "NewConnectionError"),
        ("HTTPSConnectionPool(host='api.example.com', port=443) Zq9hush", "host='api.example.com', port=443"),
        ("401 Authorization: Token hush", "401 Authorization"),
        ("401 Cookie: id=1; other=hush", "401 Cookie"),
        ("X-Whatever: hush hush", ": [redacted]"),
        ("could not connect: postgresql://etl:ab/Zq9hush@db:5432/hush", "@db:5432/"),
        ("GET https://api.example.com/people/hush@b.example/notes failed", "https://api.example.com/"),
        ("env DB_PASS=hush rejected", "rejected"),
        ("login failed with password hush", "login failed"),
        ("Customer Zq9 Hush of 14 Hush Lane is unknown", "Customer [redacted] of [redacted] is unknown"),
        ("no route to 555 019 9090 or 9090909090", "no route to [redacted] or [redacted]"),
        ("Error parsing Geo input: 14 hush lane. Did not recognize valid GeoJSON", "Did not recognize"),
        ("bad row (7, hush, 2)", "bad row"),
        ("String 'a\nhush' is too long and would be truncated", "is too long"),
        ('Traceback (most recent call last):\n    """).collect()\nValueError: bad "hush" here', "ValueError: bad"),
        ('Traceback (most recent call last): sql("""select hush ValueError: bad input', "ValueError: bad input"),
        ("it's 'unclosed hush\nDivision by zero", "Division by zero"),
        ("is no longer incrementalizable because of reason 'Sources with a 'MASKING POLICY' differ'", "MASKING POLICY"),
        ("smtplib.SMTPRecipientsRefused: {'hush@b.example': 1}", "smtplib.SMTPRecipientsRefused"),
        ("""IntegrityError: (1062, "Duplicate entry 'hush-1' for key 'a.b'")""", "Duplicate entry"),
        ("Sliding window frame unsupported for Hush", "Sliding window frame"),
        ("Client error '404 Not Found' for url 'https://a.example.com/hush'", "404 Not Found"),
        ("Traceback (most recent call last): " + "frame " * 99 + "Division by zero " + "at x " * 99, "Division by"),
    ],
)
def test_an_error_keeps_its_diagnosis_and_loses_its_values(message, kept):
    failure = read_failure(None, message)
    assert kept in failure.message
    assert not re.search("zq9|hush|9090", failure.message, re.IGNORECASE)
    assert read_failure(None, redacted_error(message)) == failure


def test_an_error_may_name_an_object_of_the_graph():
    report = report_of(task("T", "INSERT INTO berths SELECT 1"), run("T", 5, "BERTHS and ZEBRAS disagree"))
    assert report["findings"][0]["quoted"]["error_message"] == "BERTHS and [redacted] disagree"


def test_a_role_that_the_user_lacks_is_a_missing_privilege():
    error = "Requested role 'LOADER' is not\nassigned to the executing user."
    assert (
        analyze([{"name": "T", "state": "FAILED", "error_message": error, "query_id": "q", "run_id": 1}])["findings"][
            0
        ]["cause"]
        == "privilege"
    )
