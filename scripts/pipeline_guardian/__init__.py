"""Read-only diagnosis of Snowflake task, stream, dynamic table and Snowpipe incidents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline_guardian.library import analyze, impact, verify
    from pipeline_guardian.model.evidence import EvidenceError

__all__ = ["EvidenceError", "analyze", "impact", "verify"]


def __getattr__(name: str) -> object:
    """Loaded on first use, so that the command starts before the analyzer is imported."""
    if name in __all__:
        return getattr(import_module(".library", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
