"""PIPE_LOAD_FAILURE: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Failure
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Loaded, Pipe, Table, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import FILES_LOADED, NO_REPEATED_FILES
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE, VALIDATE_THE_LOAD
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.rules.signals.current_failure import with_failure
from pipeline_guardian.rules.signals.loads import signal_about_files


def _load_failure(loader: Loaded, facts: Facts) -> Signal | None:
    loads = loader.loads
    if loads.failed.count:
        good = loads.last_success.at if loads.last_success else -1.0
        since_then = [load for load in loads.failed.sample if load.at > good]
        signal = signal_about_files(loader, loads.failed, "failed, and had no later load", facts)
        return replace(signal, stopped=True, stopped_at=since_then[0].when) if since_then else signal
    if loader.load_failed:
        signal = Signal(Severity.HIGH, Cause.UNKNOWN, "a load failed.", Confidence.STATED, stopped=True)
        return with_failure(signal, loader, loader.error or Failure(), facts)
    return None


def _lists_only_some(finding: Finding, _: Facts) -> bool:
    files = finding.subject.loads.failed if isinstance(finding.subject, Loaded) else None
    return files is None or not 0 < files.count <= len(files.sample)


def load_error_explained_by(finding: Finding, facts: Facts) -> Candidates:
    pipe, cause = finding.subject, finding.signal.cause
    if cause is Cause.FILE_MISSING:
        yield facts.found(pipe, Code.PIPE_BACKLOG, Code.PIPE_PAUSED)
    others = [facts.found(pipe, Code.PIPE_STOPPED), facts.found(pipe, Code.PIPE_LOAD_FAILURE)]
    others += found_on(facts.pipeline.before(pipe, Task), facts, Code.TASK_FAILED)
    yield from (other for other in others if other and other.signal.cause is cause)


RULE = Rule(
    Code.PIPE_LOAD_FAILURE,
    (Pipe, Table),
    _load_failure,
    stage=Stage.STATES,
    source="copy_history",
    traits=Trait.STOPS_DELIVERY | Trait.FAILED | Trait.CARRIES_AN_ERROR | Trait.LOSES_DATA | Trait.NEEDS_A_COUNT,
    explained_by=load_error_explained_by,
    headline="has files that failed to load",
    meaning="Files failed and were not loaded later. It is on the table when the rows name no pipe.",
    severity="high",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Save the list of files that {name} failed on, and keep them on the stage.",
            queries.loads,
            when=_lists_only_some,
        ),
        VALIDATE_THE_LOAD,
        FIX_THE_CAUSE,
        RecoveryStep(
            Phase.REPLAY,
            "COPY the failed files of {name} by name. A pipe refresh skips them.",
            queries.loads,
            risk="duplicates: COPY does not know what the pipe has loaded",
            stop_if="A listed file has already added rows, or the plan uses FORCE.",
            fix=Fix.COPY_REFUSED_FILES,
        ),
    ),
    invariants=(FILES_LOADED, NO_REPEATED_FILES),
)
