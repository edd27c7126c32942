"""The seven properties of a table, and the counts that settle them."""

from tests.support.builders import (
    BAD_NUMBER,
    HOUR,
    LOADER,
    copy,
    count,
    dynamic,
    refresh,
    report_of,
    run,
    short,
    status,
)


def properties(report, name):
    entry = next(table for table in report["affected_tables"] if short(table["node_id"]) == name)
    return {key: value["status"] for key, value in entry["properties"].items() if value["status"] != "unknown"}, entry[
        "freshness"
    ]


def test_a_success_shows_only_that_it_ran_and_lag_is_measured_through_the_chain():
    report = report_of(LOADER, run("LOAD", 300), run("LOAD", 240, BAD_NUMBER), dynamic("DT"), refresh("DT", 5))
    statuses, freshness = properties(report, "DT")
    assert statuses == {"ran": "evidenced", "arrived": "contradicted", "fresh": "contradicted"}
    assert (freshness["chain_lag_seconds"], freshness["configured_lag_seconds"], freshness["limited_by"]) == (
        18_000,
        600,
        "D.S.LOAD",
    )
    assert properties(report, "SRC")[0]["ran"] == "contradicted"


def test_each_count_settles_only_its_own_property():
    trouble = [status("P", pending=9, oldest=HOUR), copy("P", 5)]
    base = properties(report_of(trouble), "SRC")[0]

    def added(**measures):
        return dict(properties(report_of(trouble, count(**measures)), "SRC")[0].items() - base.items())

    assert added(duplicate_keys=0) == {"valid": "evidenced"}
    assert added(failed_assertions=2) == {"semantically_correct": "contradicted"}
    assert added(target_total=5, source_total=5) == {"reconciled": "evidenced"}
    assert added(target_count=4, source_count=5) == {"complete": "contradicted", "reconciled": "contradicted"}
