"""Turns a finished collection into a receipt: redacted first, then hashed."""

from typing import Any

from msgspec import UNSET

from pipeline_guardian.collect.collector import Collector
from pipeline_guardian.collect.fetch.gathered import Gathered
from pipeline_guardian.collect.receipt.cleaning import Cleaner
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import ResultRow
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.formats.receipt import RECEIPT_VERSION, digest
from pipeline_guardian.evidence.object_names import ObjectNames
from pipeline_guardian.evidence.privacy.errors import redacted_error
from pipeline_guardian.evidence.privacy.labels import shortened
from pipeline_guardian.model.names import printed
from pipeline_guardian.model.reports.fields import as_dict
from pipeline_guardian.model.reports.receipt import (
    CollectedScope,
    CollectionError,
    CoverageEntry,
    CoverageStatus,
    Receipt,
    Rows,
    TimeWindow,
)
from pipeline_guardian.model.times import iso

_NEEDS_WAREHOUSE = "GRANT USAGE ON WAREHOUSE <warehouse>, and pass --warehouse"
_MOST_ERRORS = 5


def seal(collector: Collector, profile: str) -> dict[str, Any]:
    collected, scope = collector.datasets, collector.scope
    datasets, redactions = _cleaned(collected)
    coverage = {
        name: _coverage(collected.get(name), collector)
        for name, dataset in DATASETS.items()
        if name in collected or (dataset.collected and not dataset.occasional)
    }
    errors = _all_errors(collector)
    sent = sorted(collector.gate.sent, key=lambda statement: statement.name)
    receipt = Receipt(
        schema_version=RECEIPT_VERSION,
        surface="pipeline",
        status="partial" if errors else "collected",
        collected_at=iso(collector.now),
        connection_profile=profile,
        role=collector.role,
        scope=CollectedScope(list(map(printed, scope.containers)), list(map(printed, scope.objects))),
        source_views=sorted({source for gathered in collected.values() for source in gathered.sources}),
        sql_sha256={statement.name: statement.sha256 for statement in sent},
        statement_count=collector.gate.sent.total(),
        row_count=sum(len(table.rows) for table in datasets.values()),
        truncation_possible=bool(collector.stopped) or any(entry.status == "truncated" for entry in coverage.values()),
        errors=errors,
        redactions=redactions,
        coverage=coverage,
        datasets=datasets,
        receipt_sha256="",
    )
    unsealed = as_dict(receipt)
    return unsealed | {"receipt_sha256": digest(unsealed)}


def as_bundle(collector: Collector) -> dict[str, Any]:
    """What has been collected so far, for a first diagnosis. It is not redacted, and must not be written anywhere."""
    datasets = {name: gathered.rows for name, gathered in collector.datasets.items()}
    if rollups := _rollups(collector.datasets):
        datasets["history_rollups"] = rollups
    coverage = {name: as_dict(_coverage(gathered, collector)) for name, gathered in collector.datasets.items()}
    return {"observed_at": iso(collector.now), "coverage": coverage, "datasets": datasets}


def _rollups(collected: dict[str, Gathered]) -> list[ResultRow]:
    return [row for gathered in collected.values() for row in gathered.rollups]


def _cleaned(collected: dict[str, Gathered]) -> tuple[dict[str, Rows], dict[str, int]]:
    """Also gives how many values of each kind were removed."""
    rows = {name: collected[name].rows for name in DATASETS if name in collected}
    cleaner = Cleaner(ObjectNames(lambda column: (row.get(column) for table in rows.values() for row in table)))
    datasets = {name: _table([cleaner.clean(name, row) for row in table]) for name, table in rows.items()}
    if rollups := _rollups(collected):
        datasets["history_rollups"] = _table(sorted(rollups, key=lambda row: row["dataset"]))
    return datasets, dict(sorted((+cleaner.removed).items()))


def _all_errors(collector: Collector) -> list[CollectionError]:
    problems = {name: collector.datasets[name].problems for name in DATASETS if name in collector.datasets}
    errors = [error for name in problems for error in _errors(name, problems[name])]
    unreported = set(collector.gate.problems).difference(*problems.values())
    for problem in sorted(unreported, key=lambda problem: problem.statement.name):
        errors += [error for error in _errors(problem.statement.name, [problem]) if error not in errors]
    if collector.stopped:
        errors.append(CollectionError(None, None, f"Collection ended early: {collector.stopped}"))
    return errors


def _table(rows: list[ResultRow]) -> Rows:
    """Sorted, and each row once: windows and sources overlap at their ends."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    distinct = {repr(cells): cells for cells in ([row.get(column) for column in columns] for row in rows)}
    return Rows(columns, [distinct[key] for key in sorted(distinct)])


def _status(gathered: Gathered) -> CoverageStatus:
    if not gathered.problems:
        return "collected"
    if all(problem.excused for problem in gathered.problems):
        return "skipped"
    denied = any(problem.denied for problem in gathered.problems)
    return "denied" if denied and not gathered.rows else "truncated"


def _remedy(problem: Problem) -> str:
    if problem.remedy:
        return problem.remedy
    if problem.refusal and problem.refusal.needs_warehouse:
        return _NEEDS_WAREHOUSE
    if problem.denied:
        return problem.statement.grant
    return "collect again, with a narrower scope, a shorter --since or a longer --timeout"


def _coverage(gathered: Gathered | None, collector: Collector) -> CoverageEntry:
    if gathered is None:
        return CoverageEntry("skipped", remedy="collect again")
    return CoverageEntry(
        _status(gathered),
        source=", ".join(sorted(gathered.sources)) or None,
        window=TimeWindow(*map(iso, gathered.window)) if gathered.window else None,
        settled_through=iso(gathered.settled or collector.now),
        rolled_up_through=iso(gathered.rolled_through) if gathered.rolled_through else UNSET,
        remedy="; or ".join(dict.fromkeys(map(_remedy, gathered.problems))) or UNSET,
    )


def _errors(dataset: str, problems: list[Problem]) -> list[CollectionError]:
    def described(problem: Problem) -> tuple[int | None, str]:
        if problem.refusal is None:
            capped = f"{problem.statement.source} hit Snowflake's row limit, and could not be split further"
            return None, problem.shortfall or capped
        return problem.refusal.code, shortened(redacted_error(problem.refusal.message))

    distinct = list(dict.fromkeys(described(problem) for problem in problems if not problem.excused))[:_MOST_ERRORS]
    return [CollectionError(dataset, code, message) for code, message in distinct]
