"""Recognises an export in a form that is not read, so that a folder does not pass without it."""

import re
from pathlib import PurePosixPath

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.formats.pastes.leftovers import has_snowflakes_columns, looks_like_evidence
from pipeline_guardian.model.patterns import regex

NOT_READ = "this kind of file is not read. Save its rows as CSV, JSON or .xlsx, or move it out of the folder."

_OF_ROWS = (".parquet", ".pq", ".avro", ".orc", ".feather", ".arrow", ".pkl", ".numbers", ".db", ".sqlite", ".duckdb")
_OF_FILES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar", ".zst", ".lz4", ".br", ".snappy")
MARKUP = frozenset([".html", ".htm", ".mht", ".mhtml", ".xml", ".rtf", ".yaml", ".yml"])
# A page's styles and scripts can be far longer than its tables.
_TABLE = regex(r"(?is)<table\b(?:(?!</?table\b).){0,100000}+")
_TAG = regex(r"<[^<>]*+>")
_NAME_IN_XML = regex(r"(?<=[<>])\w++(?=[<>])|(?<=\s)\w++(?==\")")
_A_TIME_OR_A_STATE = regex(r"\d{4}-\d\d-\d\d[T ]\d\d:|(?i:>(?:started|suspended)<)")


def holds_rows_or_files(path: PurePosixPath) -> bool:
    return path.suffix.lower() in _OF_ROWS + _OF_FILES


def is_named_after_a_result(path: PurePosixPath) -> bool:
    """Such as "Task history (2).pdf". A diagram may well be called tasks.png."""
    words = "_".join(re.findall("[a-z]+", path.name.lower()))
    return "show_" in words or any(name in words for name in DATASETS if name.endswith(("_history", "_status")))


def markup_holds_a_result(path: PurePosixPath, text: str) -> bool:
    if "htm" in path.suffix.lower() or path.suffix.lower() == ".mht":
        return any(looks_like_evidence(_TAG.sub(" ", table[0])) for table in _TABLE.finditer(text))
    # In XML, a column's name is a tag, an attribute or a cell. One in a sentence, as in a test report, is not.
    names = " ".join(_NAME_IN_XML.findall(text)) if path.suffix.lower() == ".xml" else text
    return has_snowflakes_columns(names) and bool(_A_TIME_OR_A_STATE.search(text))
