"""Seven things that can be true of an affected table. None stands in for another: success shows only the first."""

from collections.abc import Iterable
from typing import Any

from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.history import Load, Outcome, Run
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Runner, Stored, Table
from pipeline_guardian.model.reports.diagnosis import AffectedTable, Freshness, TableProperties, TableProperty
from pipeline_guardian.model.times import Instant, iso, iso_or_none, spoken
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.counts import compared, disagreements


def _evidenced(why: str) -> TableProperty:
    return TableProperty(status="evidenced", evidence=why)


def _contradicted(why: Finding | str) -> TableProperty:
    evidence = why if isinstance(why, str) else f"{why.code} on {why.subject.id}"
    return TableProperty(status="contradicted", evidence=evidence)


def _unknown(needs: str) -> TableProperty:
    return TableProperty(status="unknown", evidence=f"needs {needs}")


def _first_serious(findings: Iterable[Finding | None]) -> Finding | None:
    return next((finding for finding in findings if finding and finding.signal.severity >= Severity.HIGH), None)


def _last_run(writer: Object) -> Run | Load | None:
    if isinstance(writer, Runner):
        return writer.history.latest
    return writer.loads.recent[-1] if isinstance(writer, Pipe) and writer.loads.recent else None


class AffectedTables:
    def __init__(self, incidents: list[Incident], facts: Facts) -> None:
        self._facts = facts
        affecting = (incident for incident in incidents if incident.severity > Severity.LOW)
        self._incident_of = self._below(
            (finding.subject, incident) for incident in affecting for finding in incident.findings
        )
        findings = (finding for incident in incidents for finding in incident.findings)
        losses = (finding for finding in findings if Trait.LOSES_DATA in finding.traits)
        self._losses = self._below((loss.subject, loss) for loss in losses if loss.signal.severity >= Severity.HIGH)

    def _below(self, seeds: Iterable[tuple[Object, Any]]) -> dict[str, Any]:
        pipeline = self._facts.pipeline
        return pipeline.spread(seeds, lambda obj: pipeline.after(obj, Object))

    def entries(self) -> list[AffectedTable]:
        pipeline = self._facts.pipeline
        tables = (table for node in pipeline.rank if isinstance(table := pipeline[node], Stored))
        return [self._entry(table, self._incident_of[table.id]) for table in tables if table.id in self._incident_of]

    def _entry(self, table: Stored, incident: Incident) -> AffectedTable:
        facts = self._facts
        age, required = facts.supply(table).age, facts.settings.about(table.id).freshness
        target = facts.derived.target_of(table) if isinstance(table, DynamicTable) else None
        lag = max(facts.now - age.as_of, 0) if age and facts.now else None
        return AffectedTable(
            node_id=table.id,
            incident=incident.id,
            properties=TableProperties(
                ran=self._ran(table),
                arrived=self._arrived(table, incident.onset),
                complete=self._complete(table),
                valid=self._valid(table),
                semantically_correct=self._correct(table),
                reconciled=self._reconciled(table),
                fresh=self._fresh(table, lag, required, target),
            ),
            freshness=Freshness(
                data_as_of=iso_or_none(age.as_of if age else None),
                chain_lag_seconds=None if lag is None else round(lag),
                limited_by=age.limited_by if age else None,
                may_be_older=facts.supply(table).may_be_older or not age,
                configured_lag_seconds=None if target is None else round(target),
                required_seconds=None if required is None else round(required),
            ),
        )

    def _writers(self, table: Stored) -> list[Object]:
        return [table] if isinstance(table, DynamicTable) else self._facts.pipeline.before(table, Object)

    def _serious(self, objects: Iterable[Object], wanted: Code | Trait) -> Finding | None:
        return _first_serious(finding for subject in objects for finding in self._facts.all_found(subject, wanted))

    def _ran(self, table: Stored) -> TableProperty:
        writers = self._writers(table)
        short_of_it = [writer for writer in writers if table.id not in self._facts.derived.delivered_despite(writer)]
        if fault := self._serious(short_of_it, Trait.DOES_NOT_RUN):
            return _contradicted(fault)
        if writers and not short_of_it:
            return _evidenced("the failed run wrote it before it failed")
        last = list(map(_last_run, writers))
        if last and all(run and run.outcome in (Outcome.SUCCEEDED, Outcome.PARTIAL) for run in last):
            return _evidenced(f"its writers last succeeded, the earliest at {iso(min(run.at for run in last if run))}")
        return _unknown("a successful run of each writer")

    def _arrived(self, table: Stored, onset: Instant | None) -> TableProperty:
        facts = self._facts
        delivered = facts.derived.meters.by_hour(table).items()
        if rows := sum(count for start, count in delivered if onset and start >= onset):
            return _evidenced(f"{rows:,} rows since the onset")
        stop = _first_serious(facts.supply(table).stops)
        return _contradicted(stop) if stop else _unknown("row counts from copy history, refreshes or TABLE_DML_HISTORY")

    def _complete(self, table: Stored) -> TableProperty:
        wrong = [comparison for comparison in disagreements(table, self._facts) if comparison.count_variance]
        if any((comparison.target_count or 0) < (comparison.source_count or 0) for comparison in wrong):
            return _contradicted("it has fewer rows than its source")
        if loss := self._losses.get(table.id):
            return _contradicted(loss)
        counts = [comparison for comparison in compared(table) if comparison.count_variance is not None]
        agree = counts and not wrong
        return _evidenced("its row counts match the source's") if agree else _unknown("the source's row count")

    def _valid(self, table: Stored) -> TableProperty:
        if fault := self._serious([table], Code.DUPLICATE_DELIVERY):
            return _contradicted(fault)
        rejected = self._serious([table, *self._writers(table)], Code.PARTIAL_LOAD)
        if rejected and rejected.signal.cause in (Cause.DATA_FORMAT, Cause.CONSTRAINT):
            return _contradicted(rejected)
        checks = table.counts.duplicates
        if checks and not any(check.count for check in checks):
            return _evidenced("no duplicates were counted")
        return _unknown("a duplicate count")

    def _correct(self, table: Stored) -> TableProperty:
        failed = table.counts.failed_assertions
        if failed is None:
            return _unknown("the team's own tests, as failed_assertions")
        if failed:
            return _contradicted(f"{failed} of the team's tests failed")
        return _evidenced("the team's tests passed")

    def _reconciled(self, table: Stored) -> TableProperty:
        if fault := self._facts.found(table, Code.RECONCILIATION_VARIANCE):
            return _contradicted(fault)
        if compared(table):
            return _evidenced("it agrees with its source")
        return _unknown("counts or totals from the source")

    def _fresh(self, table: Stored, lag: float | None, required: float | None, target: float | None) -> TableProperty:
        facts = self._facts
        starved = facts.stops_above(table) if isinstance(table, Table) and not required else []
        if fault := self._serious([table], Trait.DATA_IS_LATE) or _first_serious(starved):
            return _contradicted(fault)
        limit = required or target
        if limit and lag is not None and lag <= limit and not facts.supply(table).may_be_older:
            return _evidenced(f"{spoken(lag)} old through the whole chain")
        return _unknown(
            "history for the whole chain, within the limit" if limit else "a freshness requirement in the settings"
        )
