"""Past incidents, for a terminal. Those that still need something come first."""

from rich.text import Text

from pipeline_guardian.model.reports.history import IncidentHistory, PastIncident
from pipeline_guardian.model.times import roughly
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.index import HOW_TO_CLOSE_A_BACKFILL, at_time, instant_of
from pipeline_guardian.render.page import SEVERITY_STYLES, Page

_MOST = 20


def render_history(history: IncidentHistory, width: int = 80) -> Text:
    page, incidents = Page(width), history.incidents
    owed = sum(len(past.owed) for past in incidents)
    as_of = f", as of {at_time(history.observed_at)}" if history.observed_at else ""
    page.line(f"{quantity(len(incidents), 'incident')}, and {quantity(owed, 'backfill')} owed{as_of}.", "bold")
    in_order = sorted(incidents, key=lambda past: (not past.owed, past.ended is not None))
    shown = in_order[: max(_MOST, sum(bool(past.owed) for past in incidents))]
    for past in shown:
        page.blank()
        page.line(f"{past.severity.upper()}  {past.title}", "bold", rest="  ", mark=SEVERITY_STYLES[past.severity])
        page.line(f"{_when(past, history.observed_at)} Id {past.id}.", first="  ")
        page.line(past.reason, first="  ")
        for debt in past.owed:
            page.line(debt.summary, "bold yellow", "  ")
    if owed or len(shown) < len(incidents):
        page.blank()
    if owed:
        page.line(HOW_TO_CLOSE_A_BACKFILL, "dim")
    if len(shown) < len(incidents):
        page.line(f"... and {quantity(len(incidents) - len(shown), 'earlier incident')}: --json shows all.", "dim")
    return page.text


def _when(past: PastIncident, now: str | None) -> str:
    if past.began is None or past.last_seen is None:
        return "Its evidence had no time."
    lasted = roughly(instant_of(past.ended or past.last_seen) - instant_of(past.began))
    if past.ended:
        return f"It began at {at_time(past.began)}, and worked again within {lasted}."
    if past.last_seen == now:
        return f"Open since {at_time(past.began)}, for {lasted} so far."
    return f"From {at_time(past.began)}. It was last seen at {at_time(past.last_seen)}, and nothing showed it fixed."
