"""A table's counts against its source's, and the faults that call for them."""

from collections.abc import Iterator

from pipeline_guardian.model.counts import Comparison
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.objects import Object, Stored, Task
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.idempotency import backfill_in_view


def compared(table: Stored) -> list[Comparison]:
    return [each for each in table.counts.comparisons if (each.count_variance, each.total_variance) != (None, None)]


def disagreements(table: Stored, facts: Facts) -> list[Comparison]:
    tolerance = facts.settings.about(table.id).tolerance or 0.0 if table.counts.comparisons else 0.0
    return [each for each in compared(table) if max(each.count_variance or 0, each.total_variance or 0) > tolerance]


def rows_at_stake(table: Object, facts: Facts) -> Iterator[Finding]:
    for each in (table, *facts.pipeline.before(table, Object)):
        found: list[Finding | None] = list(facts.all_found(each, Trait.NEEDS_A_COUNT))
        found.append(backfill_in_view(each, facts) if isinstance(each, Task) else None)
        yield from (finding for finding in found if finding and finding.signal.severity >= Severity.HIGH)
