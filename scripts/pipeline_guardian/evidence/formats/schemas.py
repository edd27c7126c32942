"""Refuses a value that breaks a JSON Schema, in the words of the schema's descriptions, or that no file could hold.

msgspec decides quickly that a value is right. Its errors may quote a secret, so the schema says what is wrong.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex

if TYPE_CHECKING:
    from jsonschema import ValidationError

NESTED_TOO_DEEPLY = "its brackets or tables are nested too deeply. Take out the extra levels."
_DEEPEST = 50
_HALF_A_CHARACTER = regex(r"[\ud800-\udfff]")


def load_schema(name: str) -> dict[str, Any]:
    """A wheel holds the schemas inside the package; a checkout or a copied skill holds them at its top."""
    package = Path(__file__).resolve().parents[2]
    folder = package / "schemas" if (package / "schemas").is_dir() else package.parent.parent / "schemas"
    schema: dict[str, Any] = json.loads((folder / f"{name}.schema.json").read_text(encoding="utf-8"))
    return schema


def check_against(schema: str, value: Any, prefix: str) -> None:
    from jsonschema import Draft202012Validator  # it takes longer to import than a small analysis does to run

    # jsonschema's own messages quote the value, which may be a secret.
    problems = sorted(
        (".".join(map(str, error.absolute_path)), _expectation(error))
        for error in Draft202012Validator(load_schema(schema)).iter_errors(value)
    )
    if problems:
        place, expected = problems[0]
        raise EvidenceError(f"{prefix}{safe_label(place) or 'the document'}: {expected}.")


def _expectation(error: "ValidationError") -> str:
    from jsonschema.exceptions import best_match

    schema = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties" and isinstance(error.instance, dict):
        unknown = min(map(str, error.instance.keys() - schema["properties"].keys()))
        return f"{safe_label(unknown)!r} is not known here. Use one of: {', '.join(schema['properties'])}"
    if error.validator == "required":
        return error.message if "description" not in schema else f"expected {schema['description']}"
    choices = f"one of {', '.join(map(str, schema['enum']))}" if "enum" in schema else schema.get("type")
    if error.validator == "anyOf" and "description" not in schema:  # a value or null
        return _expectation(best_match(error.context))
    return f"expected {schema.get('description', choices)}"


def check_well_formed(value: object, prefix: str, path: tuple[object, ...] = ()) -> None:
    """For settings and saved reports, at whose faults the libraries would stop."""
    if isinstance(value, str):
        if not value.isascii() and (half := _HALF_A_CHARACTER.search(value)):
            place = safe_label(".".join(map(str, path))) or "the document"
            raise EvidenceError(
                f"{prefix}{place}: it holds half of a Unicode character (\\u{ord(half[0]):04x}). Remove or retype it."
            )
    elif isinstance(value, Mapping | list | tuple):
        if len(path) > _DEEPEST:
            raise EvidenceError(f"{prefix}{safe_label(str(path[0]))}: {NESTED_TOO_DEEPLY}")
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            check_well_formed(key, prefix, path)
            check_well_formed(inner, prefix, (*path, key))
