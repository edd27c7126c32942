"""PARTIAL_LOAD: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import LoadFault
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Load, Tally
from pipeline_guardian.model.objects import Loaded, Pipe, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import FILES_LOADED, NEW_LOAD, has_not_failed
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE, VALIDATE_THE_LOAD
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.pipes.pipe_load_failure import load_error_explained_by
from pipeline_guardian.rules.signals.loads import signal_about_files


def _partial_load(loader: Loaded, facts: Facts) -> Signal | None:
    files = loader.loads.partial
    if not files.count:
        return None
    rejected = sum(load.rejected or 0 for load in files.sample)
    is_whole = files.count == len(files.sample)
    amount = ("" if is_whole else "at least ") + counted(rejected, "row") if rejected else "rows"
    signal = signal_about_files(loader, files, f"loaded with {amount} rejected", facts)
    only_headers = all(load.fault is LoadFault.HEADER_READ_AS_DATA and load.rejected == 1 for load in files.sample)
    if only_headers and is_whole:
        return replace(signal, severity=Severity.LOW)
    return replace(signal, severity=min(signal.severity, Severity.MEDIUM)) if _is_a_habit(files) else signal


def _is_a_habit(files: Tally[Load]) -> bool:
    """A few rows in a file have been rejected for days on end, and no more of late. That is no news at 3 a.m."""
    has_lasted, latest = files.sample[-1].at - files.sample[0].at >= 2 * DAY, files.sample[-5:]
    are_few = 0 < 100 * sum(load.rejected or 0 for load in latest) <= sum(load.rows or 0 for load in latest)
    return has_lasted and are_few and files.count >= thresholds.FAILURES_TO_BE_A_HABIT


def _lists_only_some(finding: Finding, _: Facts) -> bool:
    files = finding.subject.loads.partial if isinstance(finding.subject, Loaded) else None
    return files is None or files.count > len(files.sample)


RULE = Rule(
    Code.PARTIAL_LOAD,
    (Pipe, Table),
    _partial_load,
    stage=Stage.STATES,
    source="copy_history",
    traits=Trait.CARRIES_AN_ERROR | Trait.LOSES_DATA | Trait.NEEDS_A_COUNT,
    explained_by=load_error_explained_by,
    headline="has files that loaded with rows rejected",
    meaning="A file loaded with rows rejected, so totals downstream are low and nothing fails.",
    severity="high; medium when a few rows in a file have been rejected for days; low when only header lines "
    "were rejected",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Save the files of {name}, with their parsed and loaded counts.",
            queries.loads,
            when=_lists_only_some,
        ),
        VALIDATE_THE_LOAD,
        FIX_THE_CAUSE,
        RecoveryStep(
            Phase.REPLAY,
            "Load only the rows that {name} rejected, or delete each file's rows and load it whole.",
            queries.loads,
            risk="duplicates: the good rows of each file are already in the table",
            stop_if="The table does not record which file a row came from.",
        ),
    ),
    invariants=(
        FILES_LOADED,
        Invariant("no_rejected_rows", "New files load whole.", queries.loads, shown=has_not_failed, needs=NEW_LOAD),
    ),
)
