"""Tells a bundle, a receipt, a snapshot or a report from any other JSON."""

from collections.abc import Mapping
from typing import Any

ENVELOPES = ("datasets", "nodes", "collector_receipt", "sql_files")
Envelope = dict[str, Any]


def is_envelope(value: object) -> bool:
    return isinstance(value, dict) and (
        not value.keys().isdisjoint(ENVELOPES) or {"evidence", "expect"} <= value.keys()
    )


def is_another_graph(value: object) -> bool:
    """Workflow and drawing tools save a list of "nodes" too. None of theirs has a kind."""
    if not isinstance(value, dict) or value.keys() & ENVELOPES != {"nodes"} or not isinstance(value["nodes"], list):
        return False
    return not any(str(key).lower() == "kind" for node in value["nodes"] if isinstance(node, dict) for key in node)


def is_report(value: object) -> bool:
    return isinstance(value, Mapping) and {"verdict", "findings"} <= value.keys()
