"""One line for each pipeline."""

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.times import spoken
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.index import Index, plain
from pipeline_guardian.render.page import SEVERITY_STYLES, Page

_MOST = 40
_FIXED = (9, 7, 7, 5, 5)


def _fitted(text: str, width: int) -> str:
    """A name keeps its end, which says the most."""
    text = plain(text)
    while cell_len(text) > width:
        text = "…" + (text[1:].partition(".")[2] or text[2:][-width:])
    return set_cell_size(text, width)


def _roughly(seconds: float | None) -> str:
    return "?" if seconds is None else " ".join(spoken(seconds).split()[:2])


def render_status(report: Report, width: int = 80) -> Text:
    page, index, pipelines = Page(width), Index(report), report.pipelines
    if warning := index.warning():
        page.line(warning, "bold yellow")
    name = max((width - sum(_FIXED) - 6) // 2, 8)
    widths = (_FIXED[0], name, *_FIXED[1:], name)

    def row(*cells: str, style: str = "", first: str = "") -> None:
        fitted = [_fitted(cell, size) for cell, size in zip(cells, widths, strict=True)]
        page.text.append(fitted[0], first or style).append(f" {' '.join(fitted[1:])}".rstrip() + "\n", style)

    row("STATE", "ENDS IN", "LAST", "LAG", "FILES", "FAILS", "STUCK AT", style="bold")
    for pipeline in pipelines[:_MOST]:
        last = index.from_now(pipeline.last_delivery) if pipeline.last_delivery else None
        pending = "-" if pipeline.pending_files is None else str(pipeline.pending_files)
        ages = _roughly(last), _roughly(pipeline.lag_seconds)
        cells = pipeline.node_id, *ages, pending, str(pipeline.failures), pipeline.stuck_at or "-"
        row(pipeline.state.replace("_", " "), *cells, first=SEVERITY_STYLES.get(pipeline.state, "dim"))
    if rest := pipelines[_MOST:]:
        troubled = sum(bool(pipeline.incident) for pipeline in rest)
        page.line(
            f"... and {quantity(len(rest), 'more pipeline')}, {troubled:,} with findings: --json shows all.", "dim"
        )
    page.blank()
    page.line(
        f"As of {report.observed_at or 'an unknown time'}. Each line is one pipeline. LAST is the time since its"
        " last run or load, LAG the age of its data, and FILES those pending. No signal is not proof of health:"
        f" analyze lists {quantity(len(report.evidence_gaps), 'gap')}.",
        "dim",
    )
    return page.text
