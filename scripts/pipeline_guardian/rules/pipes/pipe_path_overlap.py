"""PIPE_PATH_OVERLAP: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.graph.pipe_overlap import patterns_differ
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Pipe, Table
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NO_REPEATED_FILES, shown_by_a_new_row
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage


def _path_overlap(pipe: Pipe, facts: Facts) -> Signal | None:
    other = facts.derived.overlapping_pipes.get(pipe.id)
    if other is None:
        return None
    repeats = (pair for table in facts.pipeline.after(pipe, Table) for pair in table.loads.repeats.sample)
    seen = any(first.pipe != second.pipe and pipe.name in (first.pipe, second.pipe) for first, second in repeats)
    return Signal(
        Severity.HIGH if seen else Severity.LOW if patterns_differ(pipe, other) else Severity.MEDIUM,
        Cause.SQL_ERROR,
        f"its path overlaps that of {other.id}, and both load one table."
        + (" Files have loaded twice." if seen else ""),
        unknowns=() if seen else ("Whether any file matches both pipes.",),
        onset=pipe.created_on if pipe.created_on and pipe.created_on >= (other.created_on or 0.0) else None,
        related=(other.id,),
    )


RULE = Rule(
    Code.PIPE_PATH_OVERLAP,
    (Pipe,),
    _path_overlap,
    stage=Stage.STATES,
    judges_design=True,
    source="pipes",
    traits=Trait.MAY_DUPLICATE | Trait.SHARES_A_PATH,
    headline="watches the same files as another pipe",
    meaning="Two auto-ingest pipes watch overlapping paths for one table. Each remembers only its own loads.",
    severity="medium; high once a file has loaded through both; low if their patterns differ",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "List the files that {name} and the other pipe both loaded.",
            queries.repeated_files,
            origin_only=True,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Pause or narrow {name} or the other pipe, so that each file has one.",
            queries.show,
            risk="loss: a path that neither pipe covers is never loaded",
            stop_if="The remaining pipe does not cover every file.",
            origin_only=True,
        ),
    ),
    invariants=(
        shown_by_a_new_row("no_path_overlap", "No other pipe watches its path for this table.", Code.PIPE_PATH_OVERLAP),
        NO_REPEATED_FILES,
    ),
)
