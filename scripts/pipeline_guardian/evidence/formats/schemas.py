"""The JSON Schemas, and the run-time check of a document's envelope.

msgspec decides quickly that a value is right. Its errors may quote a secret, so the schema says what is wrong.
"""

import json
from pathlib import Path
from typing import Any, Literal, TypedDict

import msgspec

from pipeline_guardian.evidence.formats.envelopes import ENVELOPES
from pipeline_guardian.evidence.packed import PackedArray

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


def load_schema(name: str) -> dict[str, Any]:
    """A wheel holds the schemas inside the package; a checkout or a copied skill holds them at its top."""
    package = Path(__file__).resolve().parents[2]
    folder = package / "schemas" if (package / "schemas").is_dir() else package.parent.parent / "schemas"
    schema: dict[str, Any] = json.loads((folder / f"{name}.schema.json").read_text(encoding="utf-8"))
    return schema


def check_envelope(document: dict[str, Any], prefix: str) -> None:
    """Rows are left out: the row readers check every cell that they use."""
    envelope = {key: _without_rows(value) if key in ("nodes", "edges") else value for key, value in document.items()}
    if isinstance(document.get("datasets"), dict):
        envelope["datasets"] = {name: _without_rows(rows) for name, rows in document["datasets"].items()}
    if not _is_an_envelope(envelope):
        check_against("evidence", envelope, prefix)


def _is_an_envelope(envelope: dict[str, Any]) -> bool:
    try:
        checked = msgspec.convert(envelope, _Envelope)
    except (msgspec.ValidationError, UnicodeEncodeError):
        return False
    # msgspec turns a tuple or a set into a list. The readers would meet the original.
    unchanged = all(value == envelope[key] for key, value in checked.items() if key in ("datasets", "nodes", "edges"))
    return unchanged and not checked.keys().isdisjoint(ENVELOPES)


def check_against(schema: str, value: Any, prefix: str) -> None:
    """jsonschema takes longer to import than a small analysis does to run."""
    from pipeline_guardian.evidence.formats.schema_errors import refuse_what_breaks

    refuse_what_breaks(load_schema(schema), value, prefix)


def _without_rows(value: object) -> object:
    if isinstance(value, dict) and isinstance(value.get("rows"), list | PackedArray):
        return {**value, "rows": []}
    return [] if isinstance(value, list | PackedArray) else value
