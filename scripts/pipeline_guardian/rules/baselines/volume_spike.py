"""VOLUME_SPIKE: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.flow.shortfall import find_spike
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Pipe, Table
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NO_DUPLICATES
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.volumes import has_counts_of_its_own


def _spike(subject: Object, facts: Facts) -> Signal | None:
    is_derived = any(not isinstance(writer, Pipe) for writer in facts.pipeline.before(subject, Object))
    meter = None if is_derived or not has_counts_of_its_own(subject, facts) else facts.derived.meters.of(subject)
    if meter is None or (spike := find_spike(meter.rows, meter.through)) is None:
        return None
    return Signal(
        Severity.MEDIUM,
        Cause.UNKNOWN,
        f"{spike.got:,} rows since {iso(spike.onset)}, where the same hours used to bring {spike.expected:,}.",
        Confidence.SUSPECTED,
        unknowns=("Whether the source really had more to send, or sent the same rows again.",),
        onset=spike.onset,
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    for subject in (finding.subject, *facts.pipeline.before(finding.subject, Pipe)):
        yield facts.found(subject, Trait.MAY_DUPLICATE)
    for pipe in facts.pipeline.before(finding.subject, Pipe):
        yield facts.found(pipe, Code.VOLUME_SPIKE)


RULE = Rule(
    Code.VOLUME_SPIKE,
    (Pipe, Table),
    _spike,
    stage=Stage.VOLUMES,
    source="its history",
    explained_by=_explained_by,
    headline="gets far more rows than usual",
    meaning="A pipe, or a table that no task or dynamic table fills, has suddenly had 1.7 times its usual rows or more,"
    " for a day and a half. It takes two weeks of history, and after a week that is the new volume.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Ask whoever sends the data for {name} whether it now sends rows twice, or sends old rows again. The query"
            " shows when the extra rows came.",
            queries.history,
            stop_if="The source really has more to send, as in a sale or a planned backfill.",
            origin_only=True,
        ),
    ),
    invariants=(NO_DUPLICATES,),
)
