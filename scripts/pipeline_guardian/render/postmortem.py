"""Each incident as the draft of a postmortem, in Markdown."""

from collections.abc import Iterator

from pipeline_guardian.model.reports.diagnosis import Report, StepEntry
from pipeline_guardian.render.incident_view import IncidentView, what_is_known
from pipeline_guardian.render.index import Index, at_time, runbook_role_of
from pipeline_guardian.render.markdown import code, prose, sql_block
from pipeline_guardian.render.why import why_lines

_CATCHES_UP = {True: "yes", False: "only after a backfill", None: "unknown"}


def render_postmortem(report: Report) -> str:
    index = Index(report)
    lines = [line for incident in report.incidents for line in _incident(IncidentView(index, incident), index)]
    notes = filter(None, [index.warning(), f"{index.as_of()}.", *index.asides()])
    closing = " ".join([*notes, "A change is listed because it fits, which does not prove that it was the cause."])
    return "\n".join([*(lines or [f"# {index.headline()}", ""]), "---", closing, ""])


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"## {title}", *lines, ""] if lines else []


def _table(columns: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *rows)] if rows else []


def _incident(view: IncidentView, index: Index) -> Iterator[str]:
    incident = view.incident
    yield from (f"# {prose(incident.title)}", "")
    summary = [prose(incident.summary), "", f"- Severity: {incident.severity}. {prose(index.facts(incident))}."]
    summary += (f"- {label}: {code(text)}" for label, text in view.quotes())
    summary += (
        f"- {prose(why.sentence)} {code(why.statement) if why.statement else ''}".rstrip()
        for why in why_lines(incident)
    )
    yield from _section("Summary", summary)
    moments = [[at_time(moment.at), prose(moment.what)] for moment in incident.timeline]
    yield from _section("Timeline", _table(["time", "what happened"], moments))
    impact = [f"- {code(node)} {prose(state)}." for node, state in view.broken.items()]
    impact += (f"- {code(table.node_id)}: {what_is_known(table)}" for table in index.tables_of[incident.id])
    yield from _section("Impact", impact)
    windows = [
        [
            prose(window.node_id),
            at_time(window.start) if window.start else "unknown",
            at_time(window.end) if window.end else "still open",
            _CATCHES_UP[window.catches_up],
            prose(window.why),
        ]
        for window in incident.missed_windows
    ]
    yield from _section("Missed windows", _table(["table", "from", "to", "catches up", "why"], windows))
    yield from _section("Steps", list(_steps(view.essential_steps)))
    checks = [f"- {code(invariant.node_id)}: {invariant.statement}" for invariant in index.invariants[incident.id]]
    yield from _section("What must hold afterwards", checks)
    yield from _section("Not checked", [f"- {prose(gap)}" for gap in incident.gaps])


def _steps(steps: list[StepEntry]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        approval = f" This needs approval. {prose(runbook_role_of(step))}".rstrip() if step.requires_approval else ""
        yield f"{number}. {prose(step.action)}{approval}"
        yield from sql_block(step.runbook, "    ") if step.runbook else ()
