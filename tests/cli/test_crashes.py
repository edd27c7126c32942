"""An unexpected error is one line."""

import subprocess

import pytest

from pipeline_guardian.cli.main import main
from pipeline_guardian.commands import analyze as analyze_command
from tests.support.builders import ROOT
from tests.support.commands import COMMAND


@pytest.mark.parametrize("crash", [MemoryError(), KeyError("hush"), RecursionError()])
def test_a_crash_is_one_line_and_exit_2(crash, monkeypatch, capsys):
    def fail(*_):
        raise crash

    monkeypatch.setattr(analyze_command, "request_of", fail)
    assert main(["analyze", "--json", "--fail-on", "high", str(ROOT / "fixtures/demo.json")]) == 2
    errors = capsys.readouterr().err
    assert errors.count("\n") == 1 and "hush" not in errors


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_full_disk_is_one_line_and_exit_2(form):
    with open("/dev/full", "w") as full:
        command = [COMMAND, "analyze", "--format", form, ROOT / "fixtures/demo.json"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "No space left" in result.stderr
