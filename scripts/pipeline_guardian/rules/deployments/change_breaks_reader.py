"""CHANGE_BREAKS_READER: its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_row
from pipeline_guardian.rules.deployments.shared import rule_for_a_change

RULE = rule_for_a_change(
    Code.CHANGE_BREAKS_READER,
    headline="will break",
    meaning="After the change, the object will fail or go stale. What it uses is dropped or renamed, a stream's source"
    " is replaced, a column is added under an INSERT by position, a pipe's stage moves, or a procedure's signature"
    " changes.",
    severity="high; medium where it only may break",
    safe_form="Change {name} in the same deployment, or keep what it uses until nothing does.",
    invariant=shown_by_a_new_row("still_works", "It works after the deployment.", Trait.FAILED, Trait.STOPS_DELIVERY),
)
