"""What a finding code or a cause means."""

from typing import Any

from rich.text import Text

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.render.page import Page
from pipeline_guardian.render.references import action_of, for_any_object, kinds_of
from pipeline_guardian.rules.advice.causes import REMEDIES
from pipeline_guardian.rules.catalog import RULE_BY_CODE

Json = dict[str, Any]

TERMS = (*sorted(RULE_BY_CODE), *Cause)


def explanation(term: str) -> Json:
    if term not in RULE_BY_CODE:
        remedy = REMEDIES[Cause(term)]
        return {"cause": term, "fixed_by": remedy.fixed_by, "change": for_any_object(remedy.change)}
    rule = RULE_BY_CODE[Code(term)]
    return {
        "code": rule.code,
        "on": kinds_of(rule),
        "meaning": rule.meaning,
        "severity": rule.severity,
        "steps": [
            {"tier": step.phase.tier, "action": action_of(step), "risk": step.risk, "stop_if": step.stop_if}
            for step in rule.steps
        ],
        "invariants": [{"check": invariant.check, "statement": invariant.statement} for invariant in rule.invariants],
    }


def render_explanation(explained: Json, width: int = 80) -> Text:
    page = Page(width)
    if "cause" in explained:
        page.line(f"{explained['cause']} is a cause. {explained['change']}", mark="bold")
        return page.text
    page.line(f"{explained['code']} on {explained['on']}", mark="bold")
    page.line(explained["meaning"])
    page.line(f"Severity: {explained['severity']}.", "dim")
    page.heading("Recovery")
    for number, step in enumerate(explained["steps"], 1):
        page.line(f"[{step['tier']}] {step['action']}", first=f"{number}. ")
        if step["tier"] != "read_only":
            page.line(f"Risk ({step['risk']}). Stop if: {step['stop_if']}", "dim", "   ")
    page.bullets("Afterwards", [invariant["statement"] for invariant in explained["invariants"]])
    return page.text
