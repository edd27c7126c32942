"""Decides which dataset a result is, from its columns."""

import re
from collections.abc import Iterator

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import Dataset
from pipeline_guardian.evidence.formats.pastes.columns import COMMON, EXPLAINING, KNOWN, MARKED, TELLING
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex


def _asked_by(dataset: Dataset) -> str:
    if dataset.asked_by:
        return dataset.asked_by
    if dataset.name.endswith("_history"):
        return rf"\b{dataset.name}\b"
    return rf"SHOW\s+(?:TERSE\s+)?{dataset.name.replace('_', ' ')}\b"


_STATEMENTS = {name: _asked_by(DATASETS[name]) for name in TELLING}
_TASK_STATES = {"started", "suspended"}
_ALERT_STATES = {"triggered", "condition_false", "condition_failed", "action_failed"}
_ALERTS_ASKED_FOR = regex(r"\bALERT_HISTORY\b|\bSHOW\s+ALERTS\b", re.IGNORECASE)
_ONLY_IN = {"failed_and_auto_suspended": "task_history", "upstream_failed": "dynamic_table_refresh_history"}
# Columns that fit several datasets of one of these groups give the same answer in each. The first that fits is taken.
_READ_ALIKE = (("dynamic_tables", "dynamic_table_status", "dynamic_table_graph_history"), ("tables", "views"))
# Their rows are about one object, which the statement may name in place of a column.
_NAMED_ELSEWHERE = ("task_history", "dynamic_table_refresh_history")


def marked_dataset(result: Result) -> str | None:
    """An alert's rows look like a task's, and a channel's like a stream's, but for a column or a state."""
    columns = set(result.columns)
    theirs = (columns & KNOWN) - COMMON
    fitting = (dataset for dataset in MARKED if columns & set(dataset.marks) and theirs <= dataset.columns.keys())
    marked = next((dataset.name for dataset in fitting), None)
    is_asked_for = _ALERTS_ASKED_FOR.search(result.preamble) and "task" not in result.preamble.lower()
    if "name" in columns and (
        marked == "alerts" or _ALERT_STATES & result.values("state") or (is_asked_for and not marked)
    ):
        is_a_history = columns & {"scheduled_time", "completed_time"} or result.values("state") - _TASK_STATES
        dataset = DATASETS["alert_history" if is_a_history else "alerts"]
        return dataset.name if theirs <= dataset.columns.keys() else marked
    return marked


def explaining_dataset(result: Result) -> str | None:
    """A result that also has a column of a history or an inventory is that, since it may show a fault."""
    columns = set(result.columns)
    theirs = (columns & KNOWN) - COMMON
    # COLUMN_NAME alone marks nothing: VALIDATE has it too.
    marks = columns | ({"data_type"} if columns >= {"table_name", "column_name"} else set())
    for dataset in EXPLAINING:
        if not marks.isdisjoint(dataset.needs) and theirs <= dataset.columns.keys():
            return dataset.name
    bare_statements = theirs == {"query_text", "start_time"} or theirs == {"query_id", "query_text", "start_time"}
    return "query_history" if bare_statements and "name" not in columns else None


def recognise(result: Result, chosen: str | None) -> str | None:
    """None for a result that is no dataset. `chosen` settles what the columns leave open."""
    columns = set(result.columns)
    scores = {name: len(telling & columns) for name, telling in TELLING.items() if _may_be(name, columns)}
    best = max(scores.values(), default=0)
    # One shared column among many strange ones, or none, is chance.
    if not scores or (best < 2 and 2 * (len(columns & COMMON) + best) < len(columns)):
        return chosen if chosen in scores else None
    fitting = [name for name, score in scores.items() if score == best]
    if len(fitting) > 1 and chosen in scores:
        return chosen
    for hints in _hints(result):
        fitting = [name for name in fitting if name in hints] or fitting
    if alike := next((group for group in _READ_ALIKE if set(fitting) <= set(group)), None):
        return min(fitting, key=alike.index)
    if len(fitting) > 1 and not best:
        return None
    if len(fitting) > 1:
        raise EvidenceError(
            f"{result.place or 'the rows'}: these columns fit {' and '.join(fitting)}. Say which with --as {fitting[0]}"
            ", or include more columns."
        )
    return fitting[0]


def _may_be(dataset: str, columns: set[str]) -> bool:
    if dataset == "pipe_status":
        return columns >= {"pipe", "status"}
    is_a_history = dataset in _NAMED_ELSEWHERE and "state" in columns and len(TELLING[dataset] & columns) > 1
    return not columns.isdisjoint(DATASETS[dataset].needs) or is_a_history


def _hints(result: Result) -> Iterator[set[str]]:
    yield {name for name, pattern in _STATEMENTS.items() if re.search(pattern, result.preamble, re.IGNORECASE)}
    if states := result.values("state"):
        yield {"tasks"} if states <= _TASK_STATES else TELLING.keys() - {"tasks"}
        yield {_ONLY_IN[state] for state in states & _ONLY_IN.keys()}
    yield TELLING.keys() - {"task_graphs", "committed_tasks"}
    if "definition" in result.columns:
        yield {"pipes"} if all(text.startswith("copy") for text in result.values("definition")) else {"tasks"}
