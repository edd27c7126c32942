"""How much of each dataset the evidence holds, and what that leaves unchecked."""

from collections.abc import Iterator

from pipeline_guardian.evidence.datasets.catalog import DATASETS, supply
from pipeline_guardian.evidence.datasets.declaration import Dataset
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.evidence.formats.documents import DatasetRows, Document
from pipeline_guardian.model.evidence import Coverage, Gap, remark
from pipeline_guardian.model.times import latest

_WORST_STATUS = ("denied", "truncated", "skipped", None, "collected")
# What the table functions return when no RESULT_LIMIT is given.
_DEFAULT_LIMIT = 100


def coverage_of(parts: list[DatasetRows]) -> dict[str, Coverage]:
    coverage: dict[str, Coverage] = {}
    for name in DATASETS:
        if own := [part for part in parts if part.dataset == name]:
            coverage[name] = Coverage(
                rows=sum(part.size for part in own),
                status=min((part.status for part in own), key=_WORST_STATUS.index),
                since=min((part.origin.since for part in own if part.origin.since), default=None),
                through=latest(*(part.origin.through for part in own)),
                sources=" ".join(sorted({part.source for part in own if part.source})),
                is_zone_guessed=any(
                    part.origin.saw_zoneless_time and not part.origin.time_format.is_zone_given for part in own
                ),
            )
    return coverage


def coverage_gaps(documents: list[Document], coverage: dict[str, Coverage]) -> Iterator[Gap]:
    parts = [part for document in documents for part in document.parts]
    typed_rows = [row for document in documents for row in (document.head, *document.nodes[:1])]
    origins = [part.origin for part in parts] + [row.origin for row in typed_rows]
    if zoneless := next((origin for origin in origins if origin.saw_zoneless_time), None):
        remedy = "Pass --timezone if that is wrong, or print them with their offset."
        yield remark(f"Times with no zone were read as {zoneless.time_format.zone}", remedy)
    if any(document.nodes for document in documents):
        yield remark("Snapshot nodes are taken on trust", "Supply Snowflake's own rows, starting with SHOW TASKS.")
    # What is missing about the kinds of object that were asked about comes first.
    asked_about = {DATASETS[name].about for name in coverage}
    for name, dataset in sorted(DATASETS.items(), key=lambda entry: entry[1].about not in asked_about):
        if name in coverage:
            yield from _doubts(dataset, coverage[name].status, [part for part in parts if part.dataset == name])
        elif dataset.needed_for:
            yield remark(f"Not supplied, so {dataset.needed_for} were not checked", supply(name), f"`{name}`")


def _doubts(dataset: Dataset, status: str | None, parts: list[DatasetRows]) -> Iterator[Gap]:
    subject, supply_it = f"`{dataset.name}`", supply(dataset.name)
    limits = (RESULT_LIMIT, _DEFAULT_LIMIT) if dataset.has_a_default_limit else (RESULT_LIMIT,)
    if status in ("denied", "truncated", "skipped"):
        recorded = min((part.remedy for part in parts if part.remedy), default=None)
        remedy = f"The remedy that it records: {recorded}" if recorded else f"{supply_it}, with a role that sees it"
        if dataset.explains:
            yield remark("The reason for a fault may be missing, as not all of this could be read", remedy, subject)
        else:
            fails_gate = status != "skipped" or not dataset.optional
            yield Gap(f"A dataset was {status}", remedy, subject, fails_gate=fails_gate)
    elif any(part.size in limits for part in parts if part.status is None):
        remedy = f"{supply_it}, a schema or a shorter window at a time"
        problem = "The row count equals one of Snowflake's limits, so rows may be missing"
        yield Gap(problem, remedy, subject, fails_gate=not dataset.explains)
    if status is None and dataset.filterable:
        problem = "Rows do not show what a filter, a limit or a missing privilege left out of"
        yield remark(problem, "Check with SHOW GRANTS TO ROLE, then declare it in `coverage`.", subject)
