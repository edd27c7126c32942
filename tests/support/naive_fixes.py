"""The scripts for fixtures/naive-fixes/, where the obvious fix loses or doubles rows."""

from tests.support.builders import ROOT
from tests.support.rehearsal.play import guardian

NAIVE_FIXES = ROOT / "fixtures/naive-fixes"


def settings_for(name):
    return ["--settings", path] if (path := NAIVE_FIXES / f"{name}.toml").exists() else []


def script_for(name):
    code, script = guardian("analyze", NAIVE_FIXES / f"{name}.json", "--format", "sql", *settings_for(name))
    assert code == 0, script
    return script
