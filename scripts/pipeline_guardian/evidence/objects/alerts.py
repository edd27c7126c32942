"""Reads alerts, from SHOW ALERTS and their history."""

from collections.abc import Iterator

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.history.raw_history import RawHistory
from pipeline_guardian.evidence.history.runs import outcome_of
from pipeline_guardian.evidence.history.summaries import summarize_runs
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.objects.task_graphs import SUSPENDED
from pipeline_guardian.evidence.rows import Row, listing_fields, own_name
from pipeline_guardian.model.history import Outcome, Run
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Alert
from pipeline_guardian.model.records import replace
from pipeline_guardian.sql.scanner import scan

_OUTCOMES = {
    "TRIGGERED": Outcome.SUCCEEDED,
    "CONDITION_FALSE": Outcome.SUCCEEDED,
    "CONDITION_FAILED": Outcome.FAILED,
    "ACTION_FAILED": Outcome.FAILED,
}


def read_alerts(intake: Intake) -> Iterator[Alert]:
    for name, rows in intake.gather_objects(Alert, dict.fromkeys(("alerts", "alert_history"), own_name)).items():
        evaluations = rows["alert_history"]
        runs = RawHistory([_run(row, name, intake) for row in evaluations], [row.origin for row in evaluations])
        history = summarize_runs(runs, keep_every_run=intake.keep_every_run)
        alert = Alert(id=printed(name), name=name, history=history)
        if history.latest and history.latest.auto_suspended and not history.next_due:
            alert = replace(alert, suspended=True, auto_suspended=True)
        if row := intake.newest_if_any(rows["alerts"], name):
            alert = _with_listing(alert, row, intake)
        row = row or next((evaluation for evaluation in evaluations if evaluation.text("condition")), None)
        if row and (condition := row.text("condition")):
            scope = name[:-1]
            alert = replace(alert, condition=scan(condition, scope), action=scan(row.text("action") or "", scope))
        yield alert


def _with_listing(alert: Alert, row: Row, intake: Intake) -> Alert:
    state = row.word("state")
    if state not in SUSPENDED:
        intake.not_understood("alert state", state, alert.name, "SHOW ALERTS", hides_faults=row.has("state"))
    auto_suspended = bool(row.flag("was_auto_suspended")) if row.has("was_auto_suspended") else alert.auto_suspended
    suspended = SUSPENDED.get(state or "", auto_suspended or None)
    return replace(
        alert,
        **listing_fields(row),
        warehouse=row.object_name("warehouse"),
        suspended=suspended,
        auto_suspended=auto_suspended,
    )


def _run(row: Row, name: Name, intake: Intake) -> Run:
    state = row.word("state")
    outcome = _OUTCOMES.get(state or "") or outcome_of(state)
    if outcome is Outcome.UNKNOWN:
        intake.not_understood("run state", state, name, DATASETS["alert_history"].query)
    code, message = (row.text(row.first_filled(f"sql_{column}", column)) for column in ("error_code", "error_message"))
    ended = row.time("completed_time")
    return Run(
        outcome,
        row.time("scheduled_time") or ended or 0.0,
        ended=ended,
        failure=intake.failure(code, message) if outcome is Outcome.FAILED else None,
        query_id=row.label("action_query_id" if state == "ACTION_FAILED" else "condition_query_id"),
        auto_suspended=bool(row.flag("was_auto_suspended")),
        action=state,
    )
