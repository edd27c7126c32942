"""Terraform's state and plans."""

import json

import pytest

from pipeline_guardian import EvidenceError, analyze
from tests.support import terraform
from tests.support.builders import edges, seen


def test_a_terraform_state_gives_the_graph_and_no_secret():
    report = analyze(terraform.state())
    assert edges(report) == {
        *[("P", "SRC"), ("SRC", "ST"), ("ST", "ROOT"), ("ROOT", "OUT"), ("OUT", "DT")],
        *[("ROOT", "CHILD"), ("CHILD", "OLD")],
    }
    assert (seen(report), "hush" in json.dumps(report)) == ([], False)


def test_a_plans_replace_is_a_finding_in_a_review():
    report = analyze(terraform.plan(terraform.STREAM, "delete", "create"))
    assert seen(report) == ["CHANGE_LOSES_DATA ST medium source_replaced"]
    assert report["findings"][0]["evidence"].startswith("snowflake_stream_on_table.st replaces the stream")


def test_terraforms_own_state_file_names_the_command():
    with pytest.raises(EvidenceError, match="terraform show -json"):
        analyze({"terraform_version": "1.9.0", "lineage": "x", "resources": []})
