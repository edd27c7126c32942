"""Snowflake's results that are recognised and not used. They are named and skipped, and fail no gate."""

from typing import NamedTuple

from pipeline_guardian.evidence.formats.pastes.columns import COMMON, KNOWN
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.model.evidence import Gap, remark
from pipeline_guardian.model.patterns import regex


class UnusedResult(NamedTuple):
    title: str
    # Any one of these columns marks it.
    marks: frozenset[str]
    # The columns that it shares with the datasets. A result that has any other of theirs is not this.
    shares: frozenset[str]

    def gap(self, place: str) -> Gap:
        return remark(f"The rows of {self.title} are not used, and were skipped", "Nothing needs to be done.", place)


def _unused(title: str, marks: str, shares: str = "") -> UnusedResult:
    return UnusedResult(title, frozenset(marks.split()), COMMON.union(shares.split()))


_OF_A_TABLE = "table_name table_schema table_schema_name table_catalog_name"
_BY_COLUMNS = (
    _unused("SHOW DATABASES, SCHEMAS or ROLES", "is_default is_current", "retention_time"),
    _unused("SHOW REPLICATION DATABASES", "is_primary"),
    _unused("SHOW LOCKS", "acquired_on", "query_id status"),
    _unused("a usage history", "credits_used", f"start_time end_time pipe_name {_OF_A_TABLE}"),
    _unused("SHOW PARAMETERS", "level default", "value"),
    _unused("DESCRIBE", "null? property_value parent_property"),
    _unused("a Scripting block", "anonymous_block"),
    _unused("LIST", "md5 last_modified"),
    _unused("a statement that changed rows", "number_of_rows_inserted number_of_rows_updated number_of_rows_deleted"),
)
_ACKNOWLEDGED = regex(r"success|0 files processed|is scheduled to run")
_ACKNOWLEDGEMENT = _unused("a statement's acknowledgement", "")
_SENT_TO_A_PIPE = _unused("ALTER PIPE ... REFRESH", "")
_FUNCTION = regex(r"(?:count|current_\w+|system\$stream_\w+|get_ddl)\(")
_SINGLE_VALUE = _unused("a single function", "")


def unused_result(result: Result) -> UnusedResult | None:
    columns = set(result.columns)
    if columns == {"status"} and result.rows and all(map(_ACKNOWLEDGED.search, result.values("status"))):
        return _ACKNOWLEDGEMENT
    if columns == {"file_name", "status"} and result.values("status") == {"sent"}:
        return _SENT_TO_A_PIPE
    if columns and all(map(_FUNCTION.match, columns)):
        return _SINGLE_VALUE
    ours = columns & KNOWN
    return next((unused for unused in _BY_COLUMNS if unused.marks & columns and ours <= unused.shares), None)
