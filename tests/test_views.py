import json
import re
from xml.etree import ElementTree

import pytest

from builders import (
    BAD_NUMBER,
    FIELD,
    INCIDENTS,
    ROOT,
    WHY,
    broken,
    bundle,
    load_case,
    origins,
    run,
    short,
    stream,
    task,
)
from commands import guardian
from pipeline_guardian import analyze
from pipeline_guardian.answers.diagnose import diagnose
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.cli import status as status_command
from pipeline_guardian.cli.analyze import FORMATS
from pipeline_guardian.cli.main import main
from pipeline_guardian.render.brief import render_brief
from pipeline_guardian.render.details import render_details
from pipeline_guardian.render.mermaid import render_mermaid
from pipeline_guardian.render.postmortem import render_postmortem
from pipeline_guardian.render.text import render_text
from shapes import HOSTILE, hostile, layers

DEMO = str(ROOT / "fixtures/failing-task.json")
TWO = str(ROOT / "fixtures/incidents/dp-paused-near-and-past-14-days.json")


@pytest.fixture
def output(capsys):
    def run_command(*words, code=0):
        assert main(list(map(str, words))) == code
        captured = capsys.readouterr()
        return captured.err if code == 2 else captured.out

    return run_command


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.slow
def test_every_view_of_every_fixture_names_its_origin(form, output):
    for path in INCIDENTS:
        text = output("analyze", "--format", form, path)
        named = origins(analyze(load_case(path)))[: 1 if form == "sql" else None]
        assert all(origin.split(".")[-1][-20:] in text for origin in named), path.stem


def test_a_saved_report_gives_the_same_views(output, tmp_path):
    (tmp_path / "report.json").write_text(output("analyze", "--json", DEMO))
    for words in (["analyze", "--format", "html"], ["analyze"], ["status"]):
        assert output(*words, tmp_path / "report.json") == output(*words, DEMO)


@pytest.mark.parametrize(
    "evidence",
    [
        layers(60),
        layers(300, 1, BAD_NUMBER),
        bundle([[run(f"{'😀' * 200}{n}", 5, "語" * 999), stream(f"{'語' * 250}{n}", stale="true")] for n in range(40)]),
    ],
    ids=["many paths", "many incidents", "long names"],
)
def test_the_brief_fits_in_8_kb_and_counts_what_it_leaves_out(evidence):
    brief = render_brief(diagnose(evidence, settings={"runbook": True}))
    assert len(brief.encode()) <= 8192
    assert (
        brief.startswith("# Verdict: incident")
        and "--incident i-" in brief
        and "APPROVAL" in brief.partition("## Data safety")[0]
    )


def test_an_incident_or_an_object_narrows_the_view(output):
    def shown(*flags):
        return origins(json.loads(output("analyze", "--json", TWO, *flags)))

    assert shown("--incident", "2") == shown("--object", "members") == ["COVER.RAW.MEMBERS_PIPE"]
    assert shown("--object", "provider_list") == []
    assert "Did you mean COVER.RAW.MEMBERS" in output("analyze", TWO, "--object", "membres", code=2)


def test_junit_fails_from_the_gates_severity(output):
    suite = ElementTree.fromstring(output("analyze", "--format", "junit", "--fail-on", "critical", DEMO, code=1))
    assert [case.get("name") for case in suite.iter("testcase") if case.find("failure") is not None] == [
        "STREAM_STALE_SOON"
    ]
    assert suite.get("failures") == "1"


def test_hostile_text_stays_text_in_junit_and_mermaid(output, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(hostile()))
    assert HOSTILE[:20] in ElementTree.fromstring(output("analyze", "--format", "junit", tmp_path)).findall(
        ".//testcase"
    )[1].get("classname")
    assert all(
        line.count('"') in (0, 2) and "<img" not in line for line in render_mermaid(diagnose(hostile())).splitlines()
    )


def test_colour_follows_the_terminal():
    assert "\x1b[1;31m" in guardian("analyze", DEMO, env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout
    assert "31m" not in guardian("analyze", DEMO, env={"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "1"}).stdout


def test_status_has_a_line_for_each_pipeline(output):
    stuck, quiet = json.loads(output("status", "--json", TWO))["pipelines"]
    assert (stuck["state"], stuck["pending_files"], stuck["stuck_at"]) == ("critical", 653, "COVER.RAW.CLAIMS_PIPE")
    assert (quiet["state"], quiet["lag_seconds"], quiet["stuck_at"]) == ("no_signal", 600, None)
    assert max(map(len, guardian("status", TWO).stdout.splitlines())) <= 80


def test_watch_logs_in_once_and_waits_at_least_a_minute(server, monkeypatch, capsys):
    server.load(load_case(ROOT / "fixtures/failing-task.json"))
    waits = []

    class TimeFormat:
        def sleep(seconds):
            waits.append(seconds)
            if len(waits) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(status_command, "time", TimeFormat)
    main(["status", "-c", "prod", "--watch", "--interval", "5"])
    captured = capsys.readouterr()
    assert (waits, len(server.logins), captured.out.count("STUCK AT")) == ([60, 60], 1, 2)
    assert "keeps a warehouse running" in captured.err


def test_inspect_gives_timings_over_every_run_and_traces_an_old_one(output, tmp_path):
    roots = [run("R", 60 * n, took=n / 10, query_id=f"01aa-{n:04}", run_id=10**12 + n) for n in range(1, 101)]
    child = run("C", 5990, BAD_NUMBER, run_id=10**12 + 100)
    (tmp_path / "in.json").write_text(
        json.dumps(bundle(task("R"), task("C", after=["R"]), task("LAST", after=["C"]), roots, child))
    )
    view = json.loads(output("inspect", "r", tmp_path, "--json"))
    assert view["duration_seconds"] == {"count": 100, "p50": 300, "p95": 570, "max": 600}
    assert [each["node_id"] for each in view["outputs"]] == ["D.S.C"]
    for key in ("01aa-0100", 10**12 + 100):
        trace = json.loads(output("inspect", key, tmp_path, "--json"))["trace"]
        assert [(short(step["node_id"]), step["outcome"]) for step in trace] == [
            ("R", "succeeded"),
            ("C", "failed"),
            ("LAST", "no_run"),
        ]
    assert "Did you mean D.S.LAST?" in output("inspect", "lsat", tmp_path, code=2)


def test_inspect_collects_only_around_its_object(server, output):
    server.load(load_case(ROOT / "fixtures/failing-task.json"))
    assert "Oldest pending work" in output("inspect", "SHOP.RAW.NEW_ORDERS", "-c", "prod")


def test_explain(output):
    assert json.loads(output("explain", "stream-stale", "--json"))["severity"].startswith("critical;")
    assert "resource monitor" in output("explain", "quota")
    assert "Did you mean STREAM_STALE" in output("explain", "STREAM_STAL", code=2)


def one_incident_each():
    reports = (diagnose(load_case(path)["evidence"]) for path in [*INCIDENTS, *WHY, *FIELD])
    return [focus(report, incidents=["1"]) for report in reports if report.incidents]


def test_an_incident_fits_one_screen_and_a_brief_of_3_kb_and_says_nothing_obscure():
    obscure = re.compile(
        r"contradicted|evidenced|not named is|Needs the|\((?:data_format|schema_change|unknown)\)|not what it was"
    )
    for report in one_incident_each():
        text, brief = render_text(report).plain, render_brief(report)
        assert len(text.splitlines()) <= 35 and len(brief.encode()) < 3000, text
        assert report.incidents[0].title in " ".join(text.split())
        assert not obscure.search(text + brief + render_details(report).plain + render_postmortem(report))


def test_details_has_every_step_and_runbook_prints_their_sql(output):
    demo = ROOT / "fixtures/demo.json"
    steps = analyze(load_case(demo))["ordered_recovery"]
    details = " ".join(output("analyze", demo, "--details").split())
    assert [step["action"] for step in steps if step["action"] not in details] == []
    assert ["UNDROP TABLE" in output("analyze", demo, *flags) for flags in ([], ["--runbook"])] == [False, True]


def test_only_the_gaps_that_could_change_the_answer_are_shown(output, tmp_path):
    rows = broken(BAD_NUMBER, "CALL mine()"), task("OTHER", "EXECUTE IMMEDIATE :text"), run("OTHER", 5)
    (tmp_path / "in.json").write_text(json.dumps(bundle(*rows)))
    text = " ".join(output("analyze", tmp_path).split())
    assert ("D.S.MINE" in text, "D.S.OTHER" in text, "`pipes`" in text, "more gaps" in text) == (
        True,
        False,
        False,
        True,
    )


def test_hostile_text_stays_text_in_a_postmortem():
    outside_code = re.sub(r"`[^`\n]*`", "", render_postmortem(diagnose(hostile())))
    assert "<img" in outside_code and not re.search(r"(?<!\\)<", outside_code)
