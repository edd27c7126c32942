"""The result of verify, for a terminal."""

from rich.text import Text

from pipeline_guardian.model.reports.verification import FROM_ITS_QUERY, Verification
from pipeline_guardian.render.index import listed_with_rest
from pipeline_guardian.render.page import Page

_MOST = 40
_HEADLINES = {
    "mended": ("bold green", "every check passes. That covers this incident, and nothing else."),
    "still_broken": ("bold red", "a check fails."),
    "worse": ("bold white on red", "there are new faults."),
    "not_shown": ("bold yellow", "the evidence does not show that the fix worked."),
}
_STYLES = {"fail": "bold red", "unknown": "bold yellow", "pass": "green"}


def render_verification(verification: Verification, width: int = 80) -> Text:
    page, results = Page(width), verification.invariants
    style, headline = _HEADLINES[verification.result]
    if verification.result == "mended" and any(check.accepted for check in results):
        style, headline = "bold yellow", "a missed window was accepted, and not measured. The other checks pass."
    headline = headline if results else "BEFORE has no incident to check."
    page.line(f"{verification.result.upper()}: {headline}", mark=style)
    counts = ", ".join(f"{number} {result}" for result, number in verification.counts.items())
    page.line(f"{counts}. From {verification.before} to {verification.after}.", "dim")
    asked: set[str] = set()
    for check in sorted(results, key=lambda check: list(_STYLES).index(check.result))[:_MOST]:
        page.blank()
        page.line(f"{check.result.upper()} {check.node_id}: {check.statement}", rest="  ", mark=_STYLES[check.result])
        page.line(check.evidence[:1].upper() + check.evidence[1:].removesuffix(".") + ".", "dim", "  ")
        if check.sql and check.settled_by and check.settled_by.endswith(FROM_ITS_QUERY):
            needed = check.settled_by.removesuffix(FROM_ITS_QUERY)
            where = "the query above" if check.sql in asked else "this query"
            page.line(f"To settle it, supply {needed}, from {where}.", first="  ")
            if check.sql not in asked:
                page.sql(check.sql, "    ")
            asked.add(check.sql)
        elif check.settled_by:
            page.line(f"To settle it, supply {check.settled_by}.", first="  ")
    if any(check.result == "unknown" and "source" in (check.settled_by or "") for check in results):
        page.blank()
        page.line(
            "To accept a missed window without proof, give its [[backfills]] entry in the settings a reason.", "dim"
        )
    if tables := verification.may_lack_rows:
        page.blank()
        names = listed_with_rest(tables[:3], len(tables), "more table")
        page.line(
            f"Nothing shows whether {names} caught up on the missed rows. Compare counts with the source.", "yellow"
        )
    if len(results) > _MOST:
        page.line(f"... and {len(results) - _MOST} more: --json shows all.", "dim")
    risks = [fault for fault in verification.new_faults if fault.severity == "medium"][:_MOST]
    page.bullets("New risks downstream", [f"{fault.code} {fault.node_id}: {fault.evidence}" for fault in risks])
    return page.text
