"""The backfill of a task that filters on the clock. It cuts over where the window of the first good run begins.

The task need not be suspended: the backfill and the regular runs never take the same rows.
"""

import math

from sqlglot import exp

from pipeline_guardian.flow.feeds import Feed
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.objects import Task
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.backfills.appends import Append, ask_for_the_key
from pipeline_guardian.recovery.backfills.ledger import Ledger
from pipeline_guardian.recovery.backfills.loads import (
    CannotBackfill,
    TaskLoad,
    drops_repeats,
    numbers_its_rows,
    sums_up,
)
from pipeline_guardian.recovery.backfills.matching import ADD_TO_THE_COUNT, GuardedWrite, Sides, compared
from pipeline_guardian.recovery.backfills.merges import Merge
from pipeline_guardian.recovery.backfills.missed_runs import CUT_OVER, MissedRuns
from pipeline_guardian.recovery.backfills.upserts import Upsert
from pipeline_guardian.recovery.context import ComparisonQuery, FixContext, StepText, comparison_sql
from pipeline_guardian.recovery.operations import (
    Loop,
    Note,
    Operation,
    Query,
    Set,
    Stop,
    Tell,
    Transaction,
    wait_or_stop,
)
from pipeline_guardian.recovery.preparations import keep_a_copy, session_of
from pipeline_guardian.rules.advice.count_queries import key_of
from pipeline_guardian.sql.quoting import timestamp
from pipeline_guardian.sql.trees import clock_setting
from pipeline_guardian.sql.trees.clock_filters import FilterReader
from pipeline_guardian.sql.trees.nodes import Node, is_the_time_of_the_load, sql_of, tables_in

_TIME = "TIMESTAMP_LTZ"
_RUN, _UNTIL = f"CAST(:run_at AS {_TIME})", f"CAST(:until_run AS {_TIME})"
_MOST_RUNS_COMPARED = 24
_RUN_EACH_BY_HAND = "Run the task's own statement as of each missed run, oldest first."


class ClockBackfill:
    def __init__(self, window: MissedWindow, feed: Feed, task: Task, load: TaskLoad, context: FixContext) -> None:
        self._window, self._feed, self._task, self._load = window, feed, task, load
        self._context, self._facts, self._table = context, context.facts, window.table
        self._runs, self._key = MissedRuns(window, task, context.facts), key_of(window.table, context.facts)
        self._merge = Merge(load.write) if isinstance(load.write, exp.Merge) else None
        trees = list(filter(None, (load.clearing, load.write)))
        bounds = [clock_setting.bounds_of(tree, feed.lookups) for tree in trees]
        if not all(any(bound.is_lower for bound in own) for own in bounds):
            raise CannotBackfill("Run the task's own statement with its filter on the clock set back that far.")
        self._lowers = [bound for own in bounds for bound in own if bound.is_lower]
        if load.clearing and len(tables_in([load.clearing])) > 1:
            raise CannotBackfill("The task deletes by key, so an old run would replace newer rows. Write it by hand.")
        is_plain = all(map(clock_setting.can_be_bounded, bounds)) and len({bound.limit for bound in self._lowers}) == 1
        self._adds_up = self._merge is not None and self._merge.accumulates
        # One run over a longer time gives what the missed runs would have.
        self._is_widened = is_plain and not self._adds_up and not self._depends_on_each_run()
        # Each run ends where the next begins, or replaces what the two share.
        self._tiles = is_plain and (self._is_widened or bool(load.clearing) or self._windows_meet())
        if not self._tiles and not all(map(clock_setting.can_run_as_of_a_time, bounds)):
            raise CannotBackfill(_RUN_EACH_BY_HAND)
        if load.clearing and not self._tiles and all(bound.is_lower for bound in bounds[0]):
            raise CannotBackfill(
                "An old run's DELETE would remove newer rows. Run both statements for that time by hand."
            )
        if self._merge and self._adds_up and not self._merge.sums():
            raise CannotBackfill(
                f"The task's MERGE depends on the order of its runs, so rebuild {self._table.id} instead."
            )

    def _depends_on_each_run(self) -> bool:
        tree = self._load.write
        stamps = FilterReader(tree, clock_setting.targets_of(tree)).stamps
        names_the_period = not all(map(is_the_time_of_the_load, stamps))
        picks_in_each_run = numbers_its_rows(tree) or (drops_repeats(tree) and self._merge is None)
        return names_the_period or picks_in_each_run or sums_up(tree)

    def _windows_meet(self) -> bool:
        clock, step = self._feed.clock, self._runs.step
        width = clock and clock.width is not None and max(clock.width, clock.lower.unit)
        return bool(width and step and abs(width - step) <= step / 20 and self._runs.is_regular)

    def _rewritten(self, tree: Node, run: str, until: str) -> Node:
        if self._tiles:
            return clock_setting.between(tree, self._feed.lookups, run, until, as_of_the_run=not self._is_widened)
        return clock_setting.as_run_at(tree, self._feed.lookups, run)

    def _append(self, run: str, until: str) -> Append:
        tree = self._rewritten(self._load.write, run, until)
        assert isinstance(tree, exp.Insert)
        return Append(tree, self._table, self._key)

    def _upsert(self, merge: Merge, run: str, until: str) -> tuple[Upsert, Merge]:
        """With the rows of later runs, which must win."""
        later = clock_setting.between(merge.tree, self._feed.lookups, until, None, as_of_the_run=not self._is_widened)
        return Upsert(Merge(self._rewritten(merge.tree, run, until)), self._table), Merge(later)

    def _tells_its_rows_apart(self) -> bool:
        """No row of a missed run can equal one of another run, so the table itself shows what is done."""
        rows = [bound.row for bound in self._lowers]
        is_an_append = self._merge is None and self._is_widened
        return is_an_append and all(row and self._append(_RUN, _UNTIL).carries(row) for row in rows)

    def step_text(self) -> StepText:
        is_stateless = self._is_widened and (bool(self._load.clearing) or self._tells_its_rows_apart())
        ledger = Ledger(self._table, self._task) if self._runs.is_exact and not is_stateless else None
        if ledger is None and not (is_stateless or self._merge or self._append(_RUN, _UNTIL).key):
            raise CannotBackfill(
                f"Only a key shows which of its rows are there already. {ask_for_the_key(self._table)}"
            )
        write = self._write(is_done_once=ledger is not None)
        copy = keep_a_copy(self._table.name, self._facts.now) if write.overwrites else []
        record = [ledger.record()] if ledger else []
        body: list[Operation] = [*write.preparation, Transaction([*write.statements, *record]), ADD_TO_THE_COUNT]
        if ledger:
            body = ledger.unless_done(body, 0 if self._is_widened else self._runs.slack)
        operations = [
            *self._finding_the_cut_over(),
            *([ledger.create()] if ledger else []),
            *copy,
            Set("backfilled", "INTEGER", "0"),
            *self._for_each_run(body),
            Tell(f"Rows backfilled into {self._table.id}: {{}}.", "backfilled"),
        ]
        session = session_of(self._task)
        return StepText(None, [*session, *operations], comparisons=[self._comparison(ledger)._replace(setup=session)])

    def _write(self, *, is_done_once: bool) -> GuardedWrite:
        if self._merge and self._adds_up:
            self._check_that_failures_left_nothing()
            tree = self._rewritten(self._merge.tree, _RUN, _UNTIL)
            return GuardedWrite(
                [lookups.count_into("to_load", sql_of(tree.args["using"]))], [sql_of(tree)], overwrites=True
            )
        if self._merge:
            upsert, later = self._upsert(self._merge, _RUN, _UNTIL)
            return upsert.write(unless_in=later, takes_every_null_key=is_done_once)
        if self._load.clearing:
            return self._replacing(self._load.clearing)
        append = self._append(_RUN, _UNTIL)
        write = append.write(trusts_only_its_key=is_done_once)
        if is_done_once and not append.key:
            self._check_that_failures_left_nothing()
        if is_done_once and (new := append.rows_not_in_the_table()):
            write.preparation.extend(self._checks_of_an_append(append, new))
        return write

    def _checks_of_an_append(self, append: Append, new: str) -> list[Operation]:
        if append.key and not self._is_widened:
            message = (
                f"{self._table.id} already has the key of a missed row, with other values. Correct those rows first."
            )
            return [Stop("row_differs", Query(f"SELECT COUNT(*) > :to_load FROM {new}"), message)]
        if append.key or not self._is_widened:
            return []
        is_new = self._context.variables.option(
            "equal_rows_are_new", "yes, if equal rows are real and nobody has backfilled them", "'no'"
        )
        message = (
            f"{self._table.id} already has a row equal to each missed one. If nobody has backfilled them, set "
            "equal_rows_are_new to yes."
        )
        has_them_all = Query(f"SELECT :to_load > 0 AND COUNT(*) = 0 AND {is_new} <> 'yes' FROM {new}")
        return [Stop("looks_backfilled", has_them_all, message)]

    def _check_that_failures_left_nothing(self) -> None:
        targets = clock_setting.targets_of(self._load.write)
        if any(step.survives_failure and step.target in targets for step in self._facts.derived.writes_of(self._task)):
            raise CannotBackfill(
                f"A failed run of {self._task.id} may have written its rows all the same, so rebuild that time by hand."
            )

    def _replacing(self, clearing: exp.Delete) -> GuardedWrite:
        delete, insert = (self._rewritten(tree, _RUN, _UNTIL) for tree in (clearing, self._load.write))
        counts = [
            lookups.count_into("to_delete", f"{sql_of(delete.this)} {sql_of(delete.args['where']).strip()}"),
            lookups.count_into("to_load", f"({sql_of(insert.expression)})"),
        ]
        message = f"The source has fewer rows for that time than {self._table.id} has, so reloading it would lose some."
        check = Stop("source_has_less", "to_delete > to_load", message)
        return GuardedWrite([*counts, check], [sql_of(delete), sql_of(insert)], overwrites=True)

    def _upstream_has_run(self) -> str | None:
        """For rows that reach its source late, a test that they have."""
        upstream, now = self._context.subject, self._facts.now
        own_windows = (window for window in self._context.windows if window.loader is upstream)
        is_backfilled = any(window.catches_up is False for window in own_windows)
        if self._window.is_fed_late and isinstance(upstream, Task) and now and not is_backfilled:
            return f"(SELECT COUNT(*) > 0 FROM {lookups.successes(upstream, now)})"
        return None

    def _cut_over(self) -> str:
        return self._runs.next_run() if self._window.is_fed_late else self._runs.cut_over()

    def _finding_the_cut_over(self) -> list[Operation]:
        if not self._runs.is_open:
            return []
        operations: list[Operation] = []
        if has_run := self._upstream_has_run():
            message = f"{self._context.subject.id} has not loaded its rows yet. Run this again after its next good run."
            operations += wait_or_stop("source_is_behind", Query(f"SELECT NOT {has_run}"), message)
        message = f"{self._task.id} has no good run since, and none is scheduled. Resume it, and run this again."
        find = Set(CUT_OVER, _TIME, Query(f"SELECT {self._cut_over()}"))
        note = Note("The backfill ends where the window of this run begins.")
        return [*operations, note, find, Stop("no_next_run", f"{CUT_OVER} IS NULL", message)]

    def _for_each_run(self, body: list[Operation]) -> list[Operation]:
        runs, variables = self._runs, (("run_at", _TIME), ("until_run", _TIME))
        if self._is_widened and len(runs.spans) == 1:
            start, end = timestamp(runs.spans[0].first), runs.end_of(runs.spans[0], CUT_OVER)
            return [Set("run_at", _TIME, start), Set("until_run", _TIME, end), *body]
        checks: list[Operation] = []
        if self._is_widened:
            spans = [
                f"SELECT {timestamp(span.first)} AS run_at, {runs.end_of(span, f':{CUT_OVER}')} AS until_run"
                for span in runs.spans
            ]
        else:
            listings = list(map(runs.each_run, runs.spans))
            spans = [query for query, _ in listings]
            if reach := listings[-1][1]:
                message = "More runs were missed than this lists. Analyze again."
                checks.append(Stop("fix_is_too_old", f"{CUT_OVER} > {timestamp(reach)}", message))
        where = "" if self._is_widened else self._only_missed_windows()
        query = Query(f"SELECT * FROM ({' UNION ALL '.join(spans)}){where} ORDER BY run_at")
        return [*checks, Loop(query, variables, body)]

    def _only_missed_windows(self) -> str:
        """A later run on the same day may take the very rows that a missed one would have."""
        narrowest = min(self._lowers, key=lambda bound: math.inf if bound.limit.back is None else bound.limit.back)
        is_dated = self._feed.clock and self._feed.clock.dates_its_totals and not self._tiles
        edge = None if is_dated else narrowest.edge
        if edge is None or not (self._tiles or narrowest.limit.unit >= (self._runs.step or 0.0)):
            return "" if self._tiles else " WHERE run_at <= CURRENT_TIMESTAMP()"
        has_come = "" if self._tiles else " AND run_at <= CURRENT_TIMESTAMP()"
        start, end = (sql_of(clock_setting.at(edge, run)) for run in ("run_at", "until_run"))
        return f" WHERE {start} < {end}{has_come}"

    def _sides(self) -> Sides | None:
        """None where the table's own rows cannot show that the missed runs are there."""
        runs = self._runs
        pairs = [(timestamp(span.first), runs.end_of(span, self._cut_over())) for span in runs.spans]
        if not self._is_widened:
            listed = runs.listed()
            has_identity = self._merge or self._key or self._load.clearing
            if self._adds_up or not listed or len(listed) > _MOST_RUNS_COMPARED or not has_identity:
                return None
            pairs = [(timestamp(run), timestamp(until)) for run, until in listed]
        found: list[Sides] = []
        for run, until in pairs:
            if self._merge:
                upsert, later = self._upsert(self._merge, run, until)
                found.append(upsert.sides(unless_in=later))
            else:
                append = self._append(run, until)
                if not append.key and append.rows_not_in_the_table() is None:
                    return None
                found.append(append.sides(may_repeat=not self._tells_its_rows_apart()))
        due = [side for sides in found for side in sides.due]
        return found[0]._replace(due=due, wrong=[rows for sides in found for rows in sides.wrong])

    def _comparison(self, ledger: Ledger | None) -> ComparisonQuery:
        start, runs = self._context.owed_since(self._task), self._runs
        reach = round(self._feed.clock.reach) if self._feed.clock else 0

        def up_to(run: str) -> str:
            return f"DATEADD(SECOND, {-reach}, {run})"

        sides = self._sides()
        if sides is None and ledger:
            end, measures = ledger.compared(runs.spans[0].first)
            return ComparisonQuery(
                self._table, comparison_sql(self._table, start, up_to(end), measures), needs_the_script=True
            )
        if sides is None:
            raise CannotBackfill(_RUN_EACH_BY_HAND)
        end = up_to(runs.end_of(runs.spans[-1], self._cut_over()))
        if runs.is_open:
            has_run = self._upstream_has_run()
            end = f"COALESCE({f'IFF({has_run}, {end}, NULL)' if has_run else end}, {timestamp(start)})"
        return ComparisonQuery(self._table, comparison_sql(self._table, start, end, compared(sides)))
