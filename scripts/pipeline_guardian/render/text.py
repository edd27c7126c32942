"""The report for a terminal: each incident on one screen."""

import json
import re
from typing import NamedTuple

from rich.text import Text

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.reports.diagnosis import IncidentEntry, Report, StepEntry
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.incident_view import IncidentView
from pipeline_guardian.render.index import Index, first_steps, query_role_of, risk_of, runbook_role_of
from pipeline_guardian.render.page import SEVERITY_STYLES, Page

_SCREEN = 30
_IN_FULL, _BY_NAME, _GAPS = 3, 10, 6
_LONGEST_ERROR = 230


class _Limits(NamedTuple):
    objects: int
    windows: int
    steps: int
    gaps: int


# Tried in turn, until the incident fits one screen.
_LIMITS = (_Limits(6, 3, 9, 2), _Limits(4, 2, 8, 1), _Limits(3, 1, 7, 1), _Limits(3, 1, 6, 0), _Limits(2, 1, 4, 0))


def render_text(report: Report, width: int = 80, *, with_sql: bool = False) -> Text:
    page, index = Page(width), Index(report)
    if warning := index.warning():
        page.line(warning, "bold yellow")
    incidents = index.unfolded
    if len(incidents) != 1:
        page.line(index.short_headline(), "bold")
    # What fails the gate comes first, and is shown however little room there is.
    told = dict.fromkeys(report.evidence_gaps[: 1 if warning else 0])
    for gap in told:
        page.line(gap, "yellow")
    for incident in incidents[:_IN_FULL]:
        if page.text:
            page.blank()
        screen = _fitted(IncidentView(index, incident), index, width, told, with_sql=with_sql)
        page.text.append(screen.page.text)
        told |= dict.fromkeys(screen.gaps)
    _other_incidents(page, index, incidents[_IN_FULL:])
    if not incidents and (gaps := [gap for gap in report.evidence_gaps if gap not in told][:_GAPS]):
        page.bullets("Not checked", gaps, "  - ")
        told |= dict.fromkeys(gaps)
    page.blank()
    if dormant := index.dormant_line():
        page.line(dormant, "dim")
    untold = len(report.evidence_gaps) - len(told)
    more = f", and {quantity(untold, 'more gap' if told else 'gap')} in the evidence" if untold else ""
    details = f" --details shows everything{more}." if report.incidents or untold else ""
    page.line(" ".join([f"{index.as_of()}. Nothing was changed.{details}", *index.asides()]), "dim")
    return page.text


def _other_incidents(page: Page, index: Index, incidents: list[IncidentEntry]) -> None:
    if incidents:
        page.heading("Other incidents (--incident NUMBER shows one)")
    for number, incident in enumerate(incidents[:_BY_NAME], _IN_FULL + 1):
        left = f" ({index.time_left(incident)})" if incident.deadline else ""
        line = f"{incident.severity.upper()} {incident.title}{left}"
        page.line(line, first=f"{number:>3}. ", mark=SEVERITY_STYLES[incident.severity])
    if rest := incidents[_BY_NAME:]:
        page.line(f"... and {quantity(len(rest), 'more incident')}: --object NAME finds those that reach it.", "dim")


def _fitted(view: IncidentView, index: Index, width: int, told: dict[str, None], *, with_sql: bool) -> "_Screen":
    """With the SQL, every step is wanted, and no screen would hold it."""
    choices = [_LIMITS[0]._replace(steps=100)] if with_sql else _LIMITS
    for limits in choices:
        screen = _Screen(view, index, Page(width), limits, told, with_sql=with_sql)
        if screen.page.text.plain.count("\n") <= _SCREEN:
            break
    return screen


class _Screen:
    def __init__(
        self, view: IncidentView, index: Index, page: Page, limits: _Limits, told: dict[str, None], *, with_sql: bool
    ) -> None:
        self._view, self._index, self.page, self._limits = view, index, page, limits
        # The title names the database, so the lines below it need not, unless another has a schema of that name.
        database = view.incident.origin.partition(".")[0]
        self._database = regex(rf'(?<![\w$."]){re.escape(database)}\.(?=([\w$]+)\.[\w$"])')
        self._schemas_elsewhere = index.schemas_outside(database)
        self.gaps = [gap for gap in view.incident.gaps if gap not in told][: limits.gaps]
        self._opening()
        self._broken()
        self._missing()
        self._steps(with_sql=with_sql)
        for number, gap in enumerate(self.gaps):
            if not number:
                page.blank()
            page.line(gap, "dim", "Unknown  " if not number else " " * 9)

    def _short(self, text: str) -> str:
        return self._database.sub(lambda found: found[0] if found[1] in self._schemas_elsewhere else "", text)

    def _opening(self) -> None:
        page, view, incident = self.page, self._view, self._view.incident
        status = f" ({incident.status})" if incident.status else ""
        title = f"{incident.severity.upper()}  {incident.title}{status}"
        page.line(title, "bold", rest="  ", mark=SEVERITY_STYLES[incident.severity])
        page.line(self._short(view.reason), first="  ")
        for label, text in view.quotes():
            cut = text if len(text) <= _LONGEST_ERROR else "..." + text[-_LONGEST_ERROR:].partition(" ")[2]
            page.line(f"{label}: {json.dumps(cut, ensure_ascii=False)}", "italic", "  ")
        if notes := " ".join(view.notes()):
            page.line(self._short(notes), first="  ")
        if deadline := self._index.deadline(incident):
            page.line(self._short(deadline), "bold red" if incident.severity == "critical" else "yellow", "  ")

    def _broken(self) -> None:
        broken = self._view.broken
        if len(broken) == 1 and self._view.incident.title.endswith(next(iter(broken.values()))):
            return
        shown = {self._short(node): state for node, state in list(broken.items())[: self._limits.objects]}
        column = min(max(map(len, shown)), self.page.width // 2)
        self.page.heading("Broken")
        for name, state in shown.items():
            self.page.line(f"{name:{column}}  {state}", first="  ", rest="    ")
        if len(broken) > len(shown):
            self.page.line(f"... and {quantity(len(broken) - len(shown), 'more object')}", "dim", "  ")

    def _missing(self) -> None:
        if sentences := " ".join(self._view.missing(self._limits.windows)):
            self.page.blank()
            self.page.line(f"Missing  {self._short(sentences)}", rest="  ", mark="bold")

    def _steps(self, *, with_sql: bool) -> None:
        page, index = self.page, self._index
        wanted = index.steps[self._view.incident.id] if with_sql else self._view.essential_steps
        steps = first_steps(wanted, index.on_node, self._limits.steps)
        changes = any(step.requires_approval for step in steps)
        hint = "" if with_sql else "; --runbook prints the SQL"
        page.heading(f"Fix (each change needs approval{hint})" if changes else "Next")
        # A step keeps its number when --runbook adds the routine checks.
        numbers = {step.order: number for number, step in enumerate(self._view.essential_steps, 1)}
        for step in steps:
            label = f"{numbers[step.order]:>3}. " if step.order in numbers else "   - "
            page.line(self._short(step.action), "" if step.requires_approval else "green", label)
            if with_sql:
                add_sql_of(page, step)
            elif not changes and step is steps[0]:
                page.sql(step.sql, "       ")
        if len(wanted) > len(steps):
            page.line(f"... and {quantity(len(wanted) - len(steps), 'more step')}", "dim", "     ")


def add_sql_of(page: Page, step: StepEntry) -> None:
    indent = " " * 5
    if not step.requires_approval:
        if step.sql_role:
            page.line(query_role_of(step).strip(), "dim", indent)
        page.sql(step.sql, indent + "  ")
        return
    page.line(f"{risk_of(step)} Stop if: {step.stop_if} {runbook_role_of(step)}".strip(), "dim", indent)
    if step.runbook:
        page.verbatim(step.runbook, indent + "  ", "magenta")
