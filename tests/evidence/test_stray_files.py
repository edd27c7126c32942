"""A manifest that a pipe refuses every day is no lost data. A small file of data is."""

import pytest

from tests.support.builders import BAD_NUMBER, DAY, HOUR, copy, report_of, seen

LOADED = [copy("P", at, f"{at // DAY}/part-{at}.csv", row_count=1000) for at in range(8 * DAY, 0, -6 * HOUR)]


def refused(name, *days, rows=1):
    return [copy("P", day * DAY - 9, f"{day}/{name}", BAD_NUMBER, row_parsed=rows) for day in days]


@pytest.mark.parametrize("files", [refused("_SUCCESS", 2), refused("index.json", *range(1, 9))])
def test_a_marker_is_remarked_on_and_is_no_failure(files):
    report = report_of(LOADED, files)
    assert not seen(report, "PIPE_LOAD_FAILURE")
    assert any("such as manifests" in gap for gap in report["evidence_gaps"])


@pytest.mark.parametrize(
    "files", [refused("index.json", 1, 2), refused("part-7.csv", *range(1, 9)), refused("manifest.csv", 2, rows=900)]
)
def test_a_file_that_may_hold_data_is_a_failure(files):
    assert seen(report_of(LOADED, files), "PIPE_LOAD_FAILURE") == ["PIPE_LOAD_FAILURE P high data_format"]


def test_markers_do_not_date_a_real_failure():
    report = report_of(LOADED, refused("_SUCCESS", 7), refused("part-7.csv", 1, rows=900))
    assert report["findings"][0]["evidence"].startswith("copy_history: 1 file failed")
