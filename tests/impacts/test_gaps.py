"""What `impact` could not read or see fails its gate."""

import pytest

from pipeline_guardian import impact
from tests.support.builders import bundle, runs, table, task
from tests.support.forecasts import BREAKS, DIRECT, DROP_AMT, FAILS_THE_GATE, forecast


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("COMMENT ON TABLE o IS 'the team's orders';", FAILS_THE_GATE),
        ('SELECT "id FROM o;', f"{BREAKS}, {FAILS_THE_GATE}"),
        ("SELECT $$ one;", FAILS_THE_GATE),
        ("/* a note", FAILS_THE_GATE),
        ("COMMENT ON TABLE o IS 'the team''s orders';", BREAKS),
        ("COMMENT ON TABLE o IS 'the team\\'s orders'; -- it's theirs", BREAKS),
        ("SELECT $$it's$$; /* it's */ // it's", BREAKS),
    ],
)
def test_what_is_never_closed_does_not_hide_the_rest_silently(first, expected):
    assert forecast(DIRECT, f"{first}\n{DROP_AMT}") == expected


def test_two_stray_apostrophes_do_not_close_each_other_silently():
    comment = "COMMENT ON TABLE o IS 'the team's orders';"
    assert forecast(DIRECT, f"{comment}\n{DROP_AMT}\n{comment}") == FAILS_THE_GATE
    assert forecast(DIRECT, f"COMMENT ON TABLE o IS 'orders;\nall of them';\n{DROP_AMT}") == BREAKS


@pytest.mark.parametrize("body", ["CALL hidden()", "EXECUTE IMMEDIATE :text"])
@pytest.mark.parametrize(
    ("change", "is_partial"),
    [
        ("ALTER TABLE d.s.src DROP COLUMN amount;", True),
        ("ALTER TABLE d.s.src RENAME TO d.s.old;", True),
        ("CREATE OR REPLACE TABLE d.s.src (id INT);", True),
        ("ALTER TABLE d.s.src ADD COLUMN note TEXT;", False),
        ("CREATE OR REPLACE TABLE d.s.new (id INT, x INT); ALTER TABLE d.s.new DROP COLUMN x;", False),
    ],
)
def test_hidden_sql_matters_only_to_a_change_that_could_break_it(body, change, is_partial):
    report = impact({"sql_files": {"a.sql": change}}, bundle(task("T", body), runs("T", 5), table("SRC")))
    assert report["collector_ingestion"]["partial"] is is_partial
