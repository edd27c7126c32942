"""The result of verify, for a terminal."""

from rich.text import Text

from pipeline_guardian.model.reports.verification import FROM_ITS_QUERY, Verification
from pipeline_guardian.model.wording import listed, quantity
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
    if verification.result == "mended" and any(each.accepted for each in results):
        style, headline = "bold yellow", "a missed window was accepted, and not measured. The other checks pass."
    page.line(
        f"{verification.result.upper()}: {headline if results else 'BEFORE has no incident to check.'}", mark=style
    )
    counts = ", ".join(f"{number} {result}" for result, number in verification.counts.items())
    page.line(f"{counts}. From {verification.before} to {verification.after}.", "dim")
    asked: set[str] = set()
    for each in sorted(results, key=lambda each: list(_STYLES).index(each.result))[:_MOST]:
        page.blank()
        page.line(f"{each.result.upper()} {each.node_id}: {each.statement}", rest="  ", mark=_STYLES[each.result])
        page.line(each.evidence[:1].upper() + each.evidence[1:].removesuffix(".") + ".", "dim", "  ")
        if each.sql and each.settled_by and each.settled_by.endswith(FROM_ITS_QUERY):
            where = "the query above" if each.sql in asked else "this query"
            page.line(f"To settle it, supply {each.settled_by.removesuffix(FROM_ITS_QUERY)}, from {where}.", first="  ")
            if each.sql not in asked:
                page.sql(each.sql, "    ")
            asked.add(each.sql)
        elif each.settled_by:
            page.line(f"To settle it, supply {each.settled_by}.", first="  ")
    if any(each.result == "unknown" and "source" in (each.settled_by or "") for each in results):
        page.blank()
        page.line(
            "To accept a missed window without proof, give its [[backfills]] entry in the settings a reason.", "dim"
        )
    if tables := verification.may_lack_rows:
        page.blank()
        names = listed([*tables[:3], *([quantity(len(tables) - 3, "more table")] if tables[3:] else [])])
        page.line(
            f"Nothing shows whether {names} caught up on the missed rows. Compare counts with the source.", "yellow"
        )
    if len(results) > _MOST:
        page.line(f"... and {len(results) - _MOST} more: --json shows all.", "dim")
    if lesser := [each for each in verification.new_faults if each.severity == "medium"]:
        page.heading("New risks downstream")
        for fault in lesser[:_MOST]:
            page.line(f"{fault.code} {fault.node_id}: {fault.evidence}", first=" - ")
    return page.text
