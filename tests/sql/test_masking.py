"""A procedure's body loses its literals."""

import pytest

from pipeline_guardian.sql.masking.code import mask_code
from pipeline_guardian.sql.procedures.languages import scan_procedure


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("SQL", 'CREATE USER u PASSWORD = "hush"'),
        ("SQL", "ALTER USER u SET password=hush"),
        ("SQL", 'CALL f(api_key => "hush")'),
        ("JAVASCRIPT", "function f(s) { return /'/.test(s) ? 'hush' : 1 }"),
        ("JAVASCRIPT", 'if (a) /["/]/.test(s); var k = "hush";'),
        ("JAVASCRIPT", "var a = b / 2, k = 'hush', c = d / 3;"),
        ("JAVASCRIPT", "var a = `x ${b ? `hush ${ {k: `hush`}.k } hush` : 'hush'} hush`;"),
        ("JAVASCRIPT", "x = [/hush/, 1]"),
        ("PYTHON", 'k = f"a {x or "hush"} hush"'),
        ("PYTHON", 'k = """a \\""" hush"""'),
    ],
)
def test_a_body_loses_every_literal(language, code):
    masked = mask_code(code, language, lambda _: None)
    assert "hush" not in masked and len(masked) == len(code)


def test_a_long_procedure_is_masked_in_a_few_readings():
    def statement(n):
        sql = f"WITH cte{n} AS (SELECT 'hush{n}' FROM src{n}) SELECT * FROM cte{n}"
        sql = f"MERGE INTO out{n} a{n} USING ({sql}) b{n} ON a{n}.id = b{n}.id WHEN NOT MATCHED THEN INSERT VALUES (1)"
        return f"var t{n} = 'x'; snowflake.execute({{sqlText: `{sql}`}});"

    def read(code):
        readings.append(code)
        return scan_procedure(code, "JAVASCRIPT", ("D", "S"))

    readings = []
    masked = mask_code("\n".join(map(statement, range(100))), "JAVASCRIPT", read)
    assert "hush" not in masked and "src99" in masked and len(readings) < 10
