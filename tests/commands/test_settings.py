"""What the settings change, and which are refused."""

import json

import pytest

from pipeline_guardian import EvidenceError, analyze, verify
from tests.support.builders import BAD_NUMBER, DAY, LOADER, ago, bundle, dynamic, report_of, run, seen, suspended
from tests.support.samples import FAILED_RUN_CSV, FAILING_LOADER, HEALTHY_FILES


def test_owners_and_extra_edges():
    settings = {
        "objects": {"d.s.*": {"owner": "data"}, "load": {"owner": "ingest"}},
        "edges": [{"from": "D.S.SRC", "to": "BI.S.BOARD"}],
    }
    (incident,) = report_of(FAILING_LOADER, settings=settings)["incidents"]
    assert (incident["owner"], incident["endpoints"]) == ("ingest", ["BI.S.BOARD"])


def test_a_threshold():
    rows = dynamic("DT", age=14)
    assert (len(seen(report_of(rows))), seen(report_of(rows, settings={"thresholds": {"lag_tolerance": 0.5}}))) == (
        1,
        [],
    )


def test_a_muted_finding_is_counted_until_the_mute_expires():
    def muted_until(minutes):
        return report_of(
            suspended("T", DAY), settings={"mutes": [{"object": "T", "reason": "migration", "expires": ago(minutes)}]}
        )

    muted, expired = muted_until(-5), muted_until(5)
    assert (muted["verdict"], muted["muted_count"], muted["muted"][0]["reason"]) == (
        "no_matching_signal",
        1,
        "migration",
    )
    assert (expired["verdict"], expired["muted_count"]) == ("incident", 0)
    assert any("mute has expired" in gap for gap in expired["evidence_gaps"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mutes": [{"object": "T", "reason": "r"}]}, "mutes.0: 'expires' is a required"),
        ({"objects": {"T": {"ower": "x"}}}, "'ower' is not known here"),
        ({"objects": {"T": {"freshness": "soon"}}}, "freshness: not a duration"),
        ({"backfills": [{"object": "T", "start": ago(1), "end": ago(9)}]}, "ends before it starts"),
    ],
)
def test_bad_settings_name_the_place(settings, message):
    with pytest.raises(EvidenceError, match=message):
        report_of(LOADER, settings=settings)


def test_a_mute_is_not_called_expired_when_the_evidence_has_no_time():
    mutes = [{"object": "T", "reason": "migration", "expires": "2030-01-01"}]
    gaps = analyze("name,state\nT,suspended", settings={"mutes": mutes})["evidence_gaps"]
    assert ["expired" in gap for gap in gaps if "mute" in gap] == [False]


def test_mutes_do_not_apply_to_verify():
    settings = {"mutes": [{"object": "*", "reason": "noise", "expires": "2030-01-01"}]}
    after = bundle(FAILING_LOADER, run("LOAD", 5, BAD_NUMBER))
    assert verify(bundle(FAILING_LOADER, at=20), after, settings=settings)["result"] == "still_broken"


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 2000 + "]" * 2000, "[" + ".".join("a" * 200) + "]"], ids=["list", "key"]
)
def test_settings_that_nest_too_deeply_are_named(command, text):
    code, printed = command(HEALTHY_FILES | {"s.toml": text}, "analyze", "rows.json", "--settings", "s.toml")
    assert (code, "s.toml: " in printed, "nested too deeply" in printed) == (2, True, True)


def test_half_a_character_is_named(command):
    with pytest.raises(EvidenceError, match=r"settings: date_order: it holds half"):
        analyze(FAILED_RUN_CSV, settings={"date_order": "\ud800"})
    saved = {"old.json": json.dumps(analyze(FAILED_RUN_CSV) | {"verdict": "\ud800"})}
    code, printed = command(HEALTHY_FILES | saved, "analyze", "rows.json", "--previous", "old.json")
    assert (code, "old.json: verdict: it holds half" in printed) == (2, True)
