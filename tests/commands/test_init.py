"""`init` writes settings that work as they are, and prints the set-up."""

import json
import tomllib

from tests.support.builders import DAY, ago, bundle, table
from tests.support.rule_cases.breaks import counts, job, since, usual
from tests.support.rule_cases.dormancy import clone, reads, working

ACCOUNT = [job(usual), working(sql="SELECT 1"), table("OUT", created_on=ago(400 * DAY)), clone(), reads("out", at=90)]


def written(folder, output, saved, *rows):
    folder({})
    said = output("init", saved(bundle(*rows)))
    with open("pipeline-guardian.toml", "rb") as file:
        return tomllib.load(file), said


def test_it_suggests_the_scope_the_owners_and_a_freshness_that_holds(folder, output, saved):
    settings, said = written(folder, output, saved, ACCOUNT)
    assert (settings["databases"], settings["exclude"]) == (["D"], ["COPY"])
    assert settings["objects"] == {"D.S.*": {"owner": "ETL"}, "D.S.OUT": {"freshness": "3h"}}
    for part in ("TYPE = SERVICE", "CREATE ROLE", "CREATE WAREHOUSE", "CREATE RESOURCE MONITOR", "*/15 * * * *"):
        assert part in said
    report = json.loads(output("analyze", saved(bundle(ACCOUNT)), "--json"))
    assert (report["incidents"], report["muted"][0]["node_id"]) == ([], "COPY.S.LOAD")


def test_no_freshness_is_learnt_from_an_outage(folder, output, saved):
    settings, _ = written(folder, output, saved, job(since(30, 0)), reads("out", at=90))
    assert "D.S.OUT" not in settings["objects"]


def test_no_freshness_is_suggested_that_could_not_be_checked(folder, output, saved):
    written(folder, output, saved, table("SRC", last_altered=ago(70)), counts("SRC", usual), reads("src", at=90))
    assert "freshness requirement" not in output("analyze", "in.json", "--json")


def test_a_name_stays_text(folder, output, saved):
    odd = 'a"b\\\n[x]'
    settings, _ = written(folder, output, saved, [(kind, row | {"schema_name": odd}) for kind, row in working()])
    assert list(settings["objects"].values()) == [{"owner": "ETL"}]


def test_settings_are_never_overwritten(folder, output, saved, tmp_path):
    folder({"pipeline-guardian.toml": "# mine"})
    assert "exists already" in output("init", saved(bundle(ACCOUNT)), code=2)
    assert (tmp_path / "pipeline-guardian.toml").read_text() == "# mine"
