"""The entry points, as processes."""

import json
import sys

import pytest

from pipeline_guardian import analyze
from tests.support.builders import INCIDENTS, ROOT, load_case
from tests.support.commands import guardian
from tests.support.samples import FAILING_TASK


def test_the_script_prints_the_librarys_report_from_standard_input(tmp_path):
    script = (sys.executable, ROOT / "scripts/analyze_pipeline_state.py")
    result = guardian(stdin=FAILING_TASK.read_text(), program=script, cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)) == (0, analyze(load_case(FAILING_TASK)))


@pytest.mark.slow
def test_the_report_does_not_depend_on_the_hash_seed():
    paths = [path for path in INCIDENTS if "quota" in path.name or "pipes" in path.name]
    (printed,) = {guardian("analyze", "--json", *paths, env={"PYTHONHASHSEED": seed}).stdout for seed in "123"}
    assert len(json.loads(printed)["incidents"]) > 1


def test_analysis_never_imports_the_connector():
    code = "import sys; from pipeline_guardian.cli.main import main; main(); sys.exit('snowflake' in sys.modules)"
    result = guardian("analyze", ROOT / "fixtures/demo.json", program=(sys.executable, "-c", code))
    assert (result.returncode, "MERGE_ORDERS" in result.stdout) == (0, True)
