"""Tells a bundle, a receipt, a snapshot or a report from any other JSON, and checks the keys around the rows."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import msgspec

from pipeline_guardian.evidence.formats.schemas import check_against
from pipeline_guardian.evidence.packed import PackedArray

ENVELOPES = ("datasets", "nodes", "collector_receipt", "sql_files")
Envelope = dict[str, Any]
_Time = str | float | None


class _Window(TypedDict, total=False):
    start: _Time
    end: _Time


class _Coverage(TypedDict, total=False):
    status: Literal["collected", "truncated", "denied", "skipped"]
    source: str | None
    collected_at: _Time
    settled_through: _Time
    window: _Window | None


class _Table(TypedDict):
    columns: list[str]
    rows: list[Any]


class _Receipt(TypedDict):
    datasets: Any


class _Envelope(TypedDict, total=False):
    """It accepts nothing that evidence.schema.json refuses."""

    observed_at: _Time
    collected_at: _Time
    evidence_source: str | None
    datasets: dict[str, list[Any] | _Table]
    coverage: dict[str, _Coverage]
    collector_receipt: _Receipt
    sql_files: dict[str, str]
    receipt_sha256: str
    nodes: list[Any]
    edges: list[Any]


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


def check_envelope(document: dict[str, Any], prefix: str) -> None:
    """Rows are left out: the row readers check every cell that they use."""
    envelope = {key: _without_rows(value) if key in ("nodes", "edges") else value for key, value in document.items()}
    if isinstance(document.get("datasets"), dict):
        envelope["datasets"] = {name: _without_rows(rows) for name, rows in document["datasets"].items()}
    if not _is_valid(envelope):
        check_against("evidence", envelope, prefix)


def _is_valid(envelope: dict[str, Any]) -> bool:
    try:
        checked = msgspec.convert(envelope, _Envelope)
    except (msgspec.ValidationError, UnicodeEncodeError):
        return False
    # msgspec turns a tuple or a set into a list. The readers would meet the original.
    unchanged = all(value == envelope[key] for key, value in checked.items() if key in ("datasets", "nodes", "edges"))
    return unchanged and not checked.keys().isdisjoint(ENVELOPES)


def _without_rows(value: object) -> object:
    if isinstance(value, dict) and isinstance(value.get("rows"), list | PackedArray):
        return {**value, "rows": []}
    return [] if isinstance(value, list | PackedArray) else value
