"""One object, for a terminal."""

import json

from rich.text import Text

from pipeline_guardian.model.reports.inspection import Inspection, Neighbour, RunEntry
from pipeline_guardian.model.times import spoken
from pipeline_guardian.render.page import SEVERITY_STYLES, Page

_NEIGHBOURS, _STEPS = 12, 60
_OUTCOME_STYLES = {"failed": "bold red", "partial": "bold yellow", "succeeded": "green", "running": "cyan"}


def _runs(page: Page, runs: list[RunEntry]) -> None:
    quoted = None
    for run in runs:
        timings = {"queued": run.queued_seconds, "ran": run.duration_seconds}
        times = [f"{word} {spoken(seconds)}" for word, seconds in timings.items() if seconds is not None]
        details = ", ".join(filter(None, [run.node_id or "", run.at, *times, run.query_id, run.file]))
        page.line(f"{run.outcome} {details}", first="  ", rest="    ", mark=_OUTCOME_STYLES.get(run.outcome, "dim"))
        if run.error_message and run.error_message != quoted:
            page.line(f"Quoted error: {json.dumps(run.error_message, ensure_ascii=False)}", "italic", "    ")
        quoted = run.error_message


def render_inspection(inspection: Inspection, width: int = 80) -> Text:
    page = Page(width)
    owner = inspection.owner and f"owned by {inspection.owner}"
    about = ", ".join(filter(None, [inspection.kind.lower().replace("_", " "), inspection.state, owner]))
    page.line(f"{inspection.node_id} ({about})", mark="bold")
    if timeliness := inspection.timeliness:
        page.line(" ".join(filter(None, [timeliness.summary, timeliness.usual, "trace shows each step."])), first="  ")
    for finding in inspection.findings:
        page.line(f"{finding.code} {finding.evidence}", first="  ", rest="    ", mark=SEVERITY_STYLES[finding.severity])
    if pending := inspection.oldest_pending:
        page.line(f"Oldest pending work: {pending.what}, from {pending.since or 'an unknown time'}.", first="  ")
    if inspection.trace:
        page.heading("That run, step by step")
        _runs(page, inspection.trace[:_STEPS])
        if len(inspection.trace) > _STEPS:
            page.line(f"... and {len(inspection.trace) - _STEPS:,} more: --json shows all.", "dim", "  ")
    _neighbours(page, "Comes after", inspection.inputs)
    _neighbours(page, "Goes before", inspection.outputs)
    latest = f"Latest runs, of {inspection.run_count:,}"
    if inspection.recent or not timeliness:
        page.heading(latest if inspection.recent else "The evidence has no runs of it.")
    _runs(page, inspection.recent)
    for title, seconds in (("Duration", inspection.duration_seconds), ("Queueing", inspection.queued_seconds)):
        if seconds:
            percentiles = f"p50 {spoken(seconds.p50)}, p95 {spoken(seconds.p95)}, max {spoken(seconds.max)}"
            page.line(f"{title}: {percentiles}", mark="bold")
    return page.text


def _neighbours(page: Page, title: str, neighbours: list[Neighbour]) -> None:
    if len(neighbours) > _NEIGHBOURS:
        page.heading(f"{title} (the first {_NEIGHBOURS} of {len(neighbours):,})")
    elif neighbours:
        page.heading(title)
    for neighbour in neighbours[:_NEIGHBOURS]:
        via = ", ".join(neighbour.via)
        page.line(f"{neighbour.node_id} ({neighbour.kind.lower()}, by {via})", first="  ", rest="    ")
