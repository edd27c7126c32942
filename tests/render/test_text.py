"""The text view, and its details."""

import json
import re

from pipeline_guardian import analyze
from pipeline_guardian.answers.diagnose import diagnose
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.render.brief import render_brief
from pipeline_guardian.render.details import render_details
from pipeline_guardian.render.postmortem import render_postmortem
from pipeline_guardian.render.text import render_text
from tests.support.builders import BAD_NUMBER, FIELD, INCIDENTS, ROOT, WHY, broken, bundle, load_case, run, task


def one_incident_each():
    reports = (diagnose(load_case(path)["evidence"]) for path in [*INCIDENTS, *WHY, *FIELD])
    return [focus(report, incidents=["1"]) for report in reports if report.incidents]


def test_an_incident_fits_one_screen_and_a_brief_of_3_kb_and_says_nothing_obscure():
    obscure = re.compile(
        r"contradicted|evidenced|not named is|Needs the|\((?:data_format|schema_change|unknown)\)|not what it was"
    )
    reports = one_incident_each()
    assert len(reports) > 70
    for report in reports:
        text, brief = render_text(report).plain, render_brief(report)
        assert len(text.splitlines()) <= 35 and len(brief.encode()) < 3000, text
        assert report.incidents[0].title in " ".join(text.split())
        assert not obscure.search(text + brief + render_details(report).plain + render_postmortem(report))


def test_details_has_every_step_and_runbook_prints_their_sql(output):
    demo = ROOT / "fixtures/demo.json"
    steps = analyze(load_case(demo))["ordered_recovery"]
    details = " ".join(output("analyze", demo, "--details").split())
    assert steps and [step["action"] for step in steps if step["action"] not in details] == []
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
