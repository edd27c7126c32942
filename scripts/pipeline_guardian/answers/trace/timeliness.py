"""Decides a table's state. On time takes evidence of its rows, and not only the absence of a finding."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pipeline_guardian.answers.gaps import all_gaps, dataset_subject, datasets_on, is_a_dataset
from pipeline_guardian.answers.trace.harm import Harm, Harms, badness
from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.flow.punctuality import is_on_time, last_day_if_thin, last_delivery, pace_of
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.objects import DynamicTable, Object, Stored
from pipeline_guardian.model.reports.diagnosis import OwedBackfill
from pipeline_guardian.model.reports.trace import TableState, Timeliness
from pipeline_guardian.model.times import HOUR, iso_or_none, roughly, spoken
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.recovery.missed_windows import MissedWindows
from pipeline_guardian.rules.engine.facts import Facts

_WORDS: dict[TableState, str] = {
    "on_time": "is on time",
    "late": "is late",
    "short": "lacks rows",
    "doubled": "has more rows than it should",
    "emptied": "has lost rows",
    "unknown": "may or may not be on time",
}


class ThinStep(NamedTuple):
    """A table on the way whose last day was far under its usual rows, though no rule is sure of a fault."""

    table: Stored
    state: TableState
    rows: int
    usual: int


class Judgement(NamedTuple):
    timeliness: Timeliness
    # The worst first, and otherwise in the order of `analyze`.
    harms: list[Harm]
    gaps: list[Gap]
    thin: ThinStep | None


def judge_table(
    subject: Object, facts: Facts, incidents: list[Incident], missed: MissedWindows, owed: Sequence[OwedBackfill] = ()
) -> Judgement:
    harms = sorted(
        Harms(subject, facts, missed).of(incidents), key=lambda harm: -min(badness(harm.state), badness("short"))
    )
    tables = _judged_tables(subject, facts)
    above = facts.pipeline.upstream([subject.id])
    state = harms[0].state if harms else "on_time"
    debt = next((debt for debt in owed if not set(debt.tables).isdisjoint(above)), None)
    if debt and badness(state) < badness("short"):
        state = "short"
    thin = _first_thin_step(subject, facts) if state == "on_time" else None
    state = thin.state if thin else state
    gaps = [*_in_its_chain(above, facts), *_about_its_rows(subject, tables, facts)] if state == "on_time" else []
    state, age = "unknown" if gaps else state, facts.supply(subject).age
    summary = f"{subject.id} {_WORDS[state]}."
    if age and facts.now:
        at_least = "at least " if facts.supply(subject).may_be_older and state != "on_time" else ""
        summary += f" Its data is {at_least}{spoken(max(facts.now - age.as_of, 0))} old."
    summary += f" {debt.summary}" if debt else ""
    usual = next(filter(None, (_usual(table, subject, facts) for table in tables)), None)
    timeliness = Timeliness(
        state=state, data_as_of=iso_or_none(age.as_of if age else None), summary=summary, usual=usual
    )
    return Judgement(timeliness, harms, gaps, thin)


def _first_thin_step(subject: Object, facts: Facts) -> ThinStep | None:
    pipeline = facts.pipeline
    above = pipeline.spread([(subject, None)], lambda obj: pipeline.before(obj, Object))
    for table in map(pipeline.__getitem__, sorted(above, key=pipeline.rank.__getitem__)):
        if isinstance(table, Stored) and (thin := last_day_if_thin(facts.derived.meters.without_rebuilds(table))):
            rows, usual = thin
            is_far_short = rows <= (1 - facts.settings.thresholds.volume_drop) * usual
            return ThinStep(table, ("short" if rows else "late") if is_far_short else "unknown", rows, usual)
    return None


def _judged_tables(subject: Object, facts: Facts) -> list[Stored]:
    """A view is as punctual as its tables. One that is seen, and that nothing fills, is a lookup with no time."""
    pipeline, meters = facts.pipeline, facts.derived.meters
    tables = pipeline.behind_views([subject], Stored)
    filled = [table for table in tables if pipeline.before(table, Object) or pace_of(meters.of(table))]
    unseen = [table for table in tables if filled and table not in filled and not (table.listed or meters.of(table))]
    return sorted(filled + unseen or tables, key=lambda table: -sum(meters.by_hour(table).values()))


def _in_its_chain(above: Collection[str], facts: Facts) -> list[Gap]:
    """Those that could hide a fault in it, or above it."""
    pipeline = facts.pipeline
    datasets = {dataset_subject(name) for node in above for name in datasets_on(pipeline[node].kind)}

    def bears_on_it(about: str) -> bool:
        return about in datasets if is_a_dataset(about) else about in above or about not in pipeline.graph

    return [gap for gap in all_gaps(facts) if gap.fails_gate and bears_on_it(gap.bears_on or gap.subject)]


def _about_its_rows(subject: Object, tables: list[Stored], facts: Facts) -> list[Gap]:
    if facts.now is None:
        return [Gap("The evidence has no time, so nothing can be called on time", "Pass --as-of TIME.")]
    if not tables:
        return [Gap("Nothing shows which tables are behind", f"{supply('views')}.", subject.id)]
    gaps = []
    for table in tables:
        if (is_punctual := is_on_time(table, facts.derived)) is False:
            problem = "No rule says why, but it is longer than ever since new rows reached"
            gaps.append(Gap(problem, "Check whether its source had anything to send.", table.id))
        elif is_punctual is None:
            dataset = "dynamic_tables" if isinstance(table, DynamicTable) else "table_dml_history"
            gaps.append(Gap("Nothing shows when rows are due in, and last reached", f"{supply(dataset)}.", table.id))
    return gaps


def _usual(table: Stored, subject: Object, facts: Facts) -> str | None:
    name = "It" if table is subject else table.id
    meter = facts.derived.meters.without_rebuilds(table)
    if isinstance(table, DynamicTable) and (target := facts.derived.target_of(table)):
        return f"{name} has a target lag of {spoken(target)}."
    if meter is None or (pace := pace_of(meter)) is None:
        last = last_delivery(table, facts.derived)
        return f"{name} was last written {roughly(facts.now - last)} ago." if last and facts.now else None
    how_often = "an hour" if pace.interval <= HOUR else f"every {roughly(pace.interval)}"
    what = "is usually rebuilt with" if meter.is_rebuilt else "usually gets"
    rest = f", and has rested for up to {roughly(pace.longest_rest)}" if pace.longest_rest > 2 * pace.interval else ""
    return f"{name} {what} about {quantity(int(float(f'{pace.rows:.2g}')), 'row')} {how_often}{rest}."
