"""Checks the seal on a receipt."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, Final

from pipeline_guardian.evidence.formats.statement_digests import SHIPPED_STATEMENTS
from pipeline_guardian.evidence.packed import PackedArray
from pipeline_guardian.model.evidence import Gap, Integrity

RECEIPT_VERSION: Final = "1"
_RECOLLECT = "Run pipeline-guardian collect again."


def is_receipt(document: dict[str, Any]) -> bool:
    return "receipt_sha256" in document or "sql_sha256" in document


def digest(receipt: dict[str, Any]) -> str:
    hashed = hashlib.sha256()
    for piece in _canonical({key: value for key, value in receipt.items() if key != "receipt_sha256"}):
        hashed.update(piece.encode("utf-8", "surrogatepass"))
    return "sha256:" + hashed.hexdigest()


def _canonical(value: object) -> Iterator[str]:
    """Its compact JSON with sorted keys, in pieces, so that packed rows are never all unpacked at once."""
    if isinstance(value, PackedArray):
        for number, rows in enumerate(value.unpacked_slices()):
            yield ("," if number else "[") + _compact(rows)[1:-1]
        yield "]"
    elif isinstance(value, dict) and value and all(isinstance(key, str) for key in value):
        for number, key in enumerate(sorted(value)):
            yield f"{',' if number else '{'}{_compact(key)}:"
            yield from _canonical(value[key])
        yield "}"
    else:
        yield _compact(value)


def _compact(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)


def _is_ours(receipt: dict[str, Any]) -> bool:
    hashes = receipt.get("sql_sha256")
    if not (isinstance(hashes, dict) and hashes and SHIPPED_STATEMENTS.issuperset(map(str, hashes.values()))):
        return False
    return receipt.get("schema_version") == RECEIPT_VERSION and receipt.get("surface") == "pipeline"


def check_receipt(receipt: dict[str, Any]) -> tuple[Integrity, list[Gap]]:
    """Its integrity, and the gaps that keep it from counting as complete."""
    integrity: Integrity = "verified"
    gaps = []
    if receipt.get("receipt_sha256") != digest(receipt):
        integrity = "mismatch"
        gaps.append(Gap("The receipt does not match its digest, so it changed after it was sealed", _RECOLLECT))
    elif not _is_ours(receipt):
        integrity = "foreign"
        gaps.append(Gap("The receipt is intact, but its statements are not ones that this version knows", _RECOLLECT))
    if receipt.get("truncation_possible") or receipt.get("errors"):
        partial = Gap("The receipt is partial: it records errors or possible truncation", _RECOLLECT)
        coverage = receipt.get("coverage")
        lacking = [
            name
            for name, entry in (coverage.items() if isinstance(coverage, dict) else ())
            if isinstance(entry, dict) and entry.get("status") in ("denied", "truncated")
        ]
        # Where it says which datasets, it casts no doubt on the others.
        gaps += [partial._replace(bears_on=f"`{name}`") for name in lacking] or [partial]
    return integrity, gaps
