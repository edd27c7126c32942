"""Copies, prints and hashes records. A Struct is defined and copied many times faster than a dataclass."""

import hashlib
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:  # mypy checks the names and types of the changes only for this one
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["replace", "repr_without", "short_hash"]


def repr_without(record: Struct, *hidden: str) -> str:
    """For a record that holds SQL as it was typed, which may have a customer's values in it."""
    shown = (f"{name}={getattr(record, name)!r}" for name in record.__struct_fields__ if name not in hidden)
    return f"{type(record).__name__}({', '.join(shown)})"


def short_hash(*parts: str) -> str:
    """Twelve hex digits that are the same in every run, for an id or a value that is only compared."""
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:12]
