"""Sends a statement, singly or in batches, and gathers its rows with what is wrong with them."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from msgspec import Struct, field

from pipeline_guardian.collect.session.faults import Problem, Refused
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.collect.session.slots import Slot
from pipeline_guardian.collect.statements import PIPE_STATUS
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Instant

Window = tuple[Instant, Instant]

BATCH = 50


def row_name(row: ResultRow) -> Name:
    return tuple(row.get(column) or "" for column in ("database_name", "schema_name", "name"))


def subject_of(dataset: str, row: ResultRow) -> Name:
    return tuple(row.get(column) or "" for column in DATASETS[dataset].subject)


class Gathered(Struct):
    rows: list[ResultRow] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    window: Window | None = None
    settled: Instant | None = None
    # Hourly counts of the rows that were not sent, and the time up to which some were not.
    rollups: list[ResultRow] = field(default_factory=list)
    rolled_through: Instant | None = None

    def add(self, others: Iterable["Gathered"]) -> "Gathered":
        for other in others:
            self.rows += other.rows
            self.sources |= other.sources
            self.problems += other.problems
        return self

    def keep(self, wanted: Callable[[ResultRow], bool]) -> "Gathered":
        self.rows = list(filter(wanted, self.rows))
        return self

    def keep_about(self, dataset: str, subjects: Container[Name]) -> "Gathered":
        return self.keep(lambda row: subject_of(dataset, row) in subjects)

    def excused(self) -> "Gathered":
        """For statements whose rows were read another way."""
        return self.as_best_effort().without_excused()

    def as_optional(self) -> "Gathered":
        """A role may be without this by choice. A timeout or a lost answer is nobody's choice, and still counts."""
        for problem in self.problems:
            problem.excused = problem.refusal is not None and not problem.refusal.may_pass
        return self

    def as_best_effort(self) -> "Gathered":
        """For rows that only explain a fault. Whatever kept them away is said, and fails no gate."""
        for problem in self.problems:
            problem.excused = True
        return self

    def without_excused(self) -> "Gathered":
        self.problems = [problem for problem in self.problems if not problem.excused]
        return self

    @property
    def refused(self) -> bool:
        return any(problem.refusal for problem in self.problems)


def rows_in(datasets: Mapping[str, Gathered]) -> int:
    return sum(len(gathered.rows) for gathered in datasets.values())


# By dataset, the work that fetches it.
Jobs = dict[str, Callable[[], Gathered]]


def attempt(gate: Gate, statement: SqlTemplate, *calls: Mapping[str, Slot]) -> Gathered:
    try:
        return Gathered(gate.run(statement, *calls), {statement.source})
    except Refused as refusal:
        gate.problems.append(problem := Problem(statement, refusal))
        return Gathered(problems=[problem])


def all_or_nothing(gate: Gate, statement: SqlTemplate, calls: Sequence[Mapping[str, Slot]]) -> Gathered:
    """For calls that are refused together or not at all, so that a failed batch is not worth sending singly."""
    batches = [calls[start : start + BATCH] for start in range(0, len(calls), BATCH)]
    return Gathered().add(in_parallel(lambda batch: attempt(gate, statement, *batch), batches))


def _may_work_singly(statement: SqlTemplate, refusal: Refused) -> bool:
    """A UNION needs a warehouse, and one call of a system function does not."""
    return statement is PIPE_STATUS if refusal.needs_warehouse else refusal.code is not None


def in_batches(gate: Gate, statement: SqlTemplate, calls: Sequence[Mapping[str, Slot]]) -> tuple[Gathered, list[int]]:
    """One object's failure fails its whole batch, which is then sent singly. Also gives the calls that failed."""

    def send(numbers: range) -> list[tuple[range, Gathered]]:
        result = attempt(gate, statement, *(calls[number] for number in numbers))
        refusals = (problem.refusal for problem in result.problems if problem.refusal)
        if len(numbers) > 1 and any(_may_work_singly(statement, refusal) for refusal in refusals):
            result.excused()
            return [single for number in numbers for single in send(range(number, number + 1))]
        return [(numbers, result)]

    batches = (range(start, min(start + BATCH, len(calls))) for start in range(0, len(calls), BATCH))
    results = [sent for batch in in_parallel(send, batches) for sent in batch]
    failed = [number for numbers, result in results if result.refused for number in numbers]
    return Gathered().add(result for _, result in results), failed
