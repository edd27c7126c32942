"""The answer of `verify`."""

from typing import Literal

from msgspec import Struct

from pipeline_guardian.model.reports.fields import CodeName, Id, NodeId, Query, Sentence, SeverityName, Text, Time

InvariantResult = Literal["pass", "fail", "unknown"]
OverallResult = Literal["mended", "still_broken", "worse", "not_shown"]
# `settled_by` ends with this when the invariant's own query would settle it.
FROM_ITS_QUERY = ", from the query in `sql`"


class CheckedInvariant(Struct, kw_only=True):
    id: Id
    node_id: NodeId
    statement: Text
    check: Text
    incident: Id | None
    sql: Query | None
    result: InvariantResult
    evidence: Sentence
    settled_by: str | None
    # It passes because the settings accept it with a reason, and nothing was measured.
    accepted: bool = False


class NewFault(Struct, kw_only=True):
    id: Id
    code: CodeName
    node_id: NodeId
    severity: SeverityName
    evidence: Sentence


class Verification(Struct, kw_only=True):
    schema_version: Literal["1"]
    result: OverallResult
    before: Time | None
    after: Time | None
    counts: dict[InvariantResult, int]
    invariants: list[CheckedInvariant]
    new_faults: list[NewFault]
    # Nothing shows whether these tables catch up by themselves, so no invariant covers them.
    may_lack_rows: list[NodeId]
