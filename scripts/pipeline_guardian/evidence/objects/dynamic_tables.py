"""Reads dynamic tables, from the four datasets that describe them."""

from collections.abc import Iterator

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.history.raw_history import RawHistory, joined
from pipeline_guardian.evidence.history.runs import raw_refresh_histories, refresh_verdict
from pipeline_guardian.evidence.history.summaries import summarize_runs
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row, own_name
from pipeline_guardian.model.history import Outcome, Run, Tally
from pipeline_guardian.model.names import Name, name_as_given, printed, qualify
from pipeline_guardian.model.objects import DynamicTable, Input, Kind
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import latest, parse_duration
from pipeline_guardian.sql.clauses import scan_option, scan_query

_LISTING, _GRAPH, _STATUS = "dynamic_tables", "dynamic_table_graph_history", "dynamic_table_status"
_SUSPENDED = {"RUNNING": False, "ACTIVE": False, "SUSPENDED": True}
_KINDS = {kind.value: kind for kind in (Kind.TABLE, Kind.VIEW, Kind.DYNAMIC_TABLE)}


def read_dynamic_tables(intake: Intake) -> Iterator[DynamicTable]:
    histories = raw_refresh_histories(intake)
    namers = dict.fromkeys((_LISTING, _GRAPH, _STATUS), own_name)
    for name, rows in intake.gather_objects(DynamicTable, namers, histories).items():
        table = _from_refreshes(name, joined(histories, rows.spellings), intake)
        status = intake.newest_if_any(rows[_STATUS], name)
        sources = (_current_version(rows[_GRAPH]), status, intake.newest_if_any(rows[_LISTING], name))
        # Later sources overwrite earlier ones, so the newest has the last word.
        for row in sorted(filter(None, sources), key=lambda row: row.origin.at or 0.0):
            table = _with_state(_with_lag(_with_definition(table, row), row, intake), row, intake)
        yield _with_last_outcome(table, status, intake) if status else table


def _from_refreshes(name: Name, raw_history: RawHistory[Run], intake: Intake) -> DynamicTable:
    history = summarize_runs(raw_history, keep_every_run=intake.keep_every_run)
    delivered = history.last_success.when if history.last_success else None
    return DynamicTable(
        id=printed(name),
        name=name,
        history=history,
        target_lag=raw_history.last("target_lag_sec"),
        data_timestamp=delivered,
        data_checked_at=history.through if delivered else None,
    )


def _current_version(rows: list[Row]) -> Row | None:
    def age(row: Row) -> tuple[float, bool, float, str]:
        return row.origin.at or 0.0, row.time("valid_to") is None, row.time("valid_from") or 0.0, row.fingerprint()

    return rows[0] if len(rows) == 1 else max(rows, key=age, default=None)


def _with_definition(table: DynamicTable, row: Row) -> DynamicTable:
    scope = table.name[:-1]
    text, reason = row.text(row.first_filled("text", "query_text")), row.label("refresh_mode_reason")
    declared = (scan_option(text, "REFRESH_MODE") or "").upper() if text else None
    has_inputs = row.value("inputs") is not None
    return replace(
        table,
        listed=True,
        seen_at=row.origin.at,
        owner=row.object_name("owner") or table.owner,
        created_on=row.time("created_on") or table.created_on,
        replica=table.replica or bool(row.flag("is_replica")),
        warehouse=row.object_name("warehouse") or table.warehouse,
        refresh_mode=row.word("refresh_mode") or table.refresh_mode,
        configured_mode=row.word("configured_refresh_mode") or declared or table.configured_mode,
        mode_reason=reason or table.mode_reason,
        definition=text or table.definition,
        query_inputs=scan_query(text, scope) if text else table.query_inputs,
        reported_inputs=tuple(_inputs(row, scope)) if has_inputs else table.reported_inputs,
    )


def _inputs(row: Row, scope: Name) -> Iterator[Input]:
    for given in row.items("inputs"):
        if isinstance(given, str):
            yield Input(qualify(name_as_given(given), scope))
        else:
            entry = row.nested("inputs", given or {})
            name = entry.reference("name") or entry.refuse("name", "an input has no name. Copy the whole cell again.")
            kind = _KINDS.get(entry.word("kind") or "")
            yield Input(qualify(name, scope), kind, boundary=bool(entry.flag("insiderefreshboundary")))


def _with_lag(table: DynamicTable, row: Row, intake: Intake) -> DynamicTable:
    if delivered := row.time(row.first_filled("data_timestamp", "latest_data_timestamp")):
        checked = latest(table.data_checked_at, row.origin.through)
        table = replace(table, data_timestamp=latest(table.data_timestamp, delivered), data_checked_at=checked)
    if row.word("scheduler") == "DISABLE":
        return replace(table, scheduler_disabled=True, downstream=False, target_lag=None)
    if "DOWNSTREAM" in (row.word("target_lag"), row.word("target_lag_type")):
        return replace(table, downstream=True, target_lag=None)
    text = row.text("target_lag")
    lag = parse_duration(text) if text else float(row.count("target_lag_sec") or 0)
    if text and not lag:
        intake.not_understood("target lag", text, table.name, "SHOW DYNAMIC TABLES")
    return replace(table, downstream=False, target_lag=lag) if lag and not table.scheduler_disabled else table


def _with_state(table: DynamicTable, row: Row, intake: Intake) -> DynamicTable:
    detail = row.nested("scheduling_state") if isinstance(row.parsed("scheduling_state"), dict) else None
    state = detail.word("state") if detail else row.word("scheduling_state")
    if state not in _SUSPENDED:
        if state and not table.scheduler_disabled:
            intake.not_understood("scheduling state", state, table.name, "SHOW DYNAMIC TABLES")
        return table
    if not _SUSPENDED[state]:
        return replace(table, suspended=False, suspended_reason=None)
    suspended_on = detail.time("suspended_on") if detail else row.time("last_suspended_on")
    reason = detail.word("reason_code") if detail else None
    return replace(
        table,
        suspended=True,
        replica=table.replica or (reason or "").endswith("G_REPLICA"),
        suspended_on=suspended_on or table.suspended_on,
        suspended_reason=reason or table.suspended_reason,
    )


def _with_last_outcome(table: DynamicTable, status: Row, intake: Intake) -> DynamicTable:
    """DYNAMIC_TABLES() gives the last outcome with no time. It speaks where the history is absent or older."""
    if status.value("last_completed_refresh_state") is None:
        return table
    outcome, failure = refresh_verdict(status, "last_completed_refresh_", intake)
    if outcome is Outcome.UNKNOWN:
        state = status.word("last_completed_refresh_state")
        intake.not_understood("run state", state, table.name, DATASETS["dynamic_table_refresh_history"].query)
    if outcome not in (Outcome.SUCCEEDED, Outcome.FAILED):
        return table
    history = table.history
    if history.latest and (history.latest.outcome is outcome or (history.through or 0.0) > (status.origin.at or 0.0)):
        return table
    run = Run(outcome, failure=failure)
    return replace(table, history=replace(history, latest=run, streak=Tally(1, (run,)) if failure else Tally()))
