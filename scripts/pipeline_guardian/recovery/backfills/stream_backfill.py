"""The backfill of a task whose stream lost rows. It cuts over at the stream's offset, while the task is suspended."""

from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.flow.feeds import Feed
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.objects import Task
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.backfills import sums
from pipeline_guardian.recovery.backfills.appends import Append, ask_for_the_key
from pipeline_guardian.recovery.backfills.deletes import MissedDeletes, missed_deletes
from pipeline_guardian.recovery.backfills.loads import (
    CannotBackfill,
    TaskLoad,
    drops_repeats,
    numbers_its_rows,
    sums_up,
)
from pipeline_guardian.recovery.backfills.losses import Loss
from pipeline_guardian.recovery.backfills.matching import ADD_TO_THE_COUNT, GuardedWrite, compared
from pipeline_guardian.recovery.backfills.merges import ACTION, IS_UPDATE, ROW_ID, Merge, leaves_deletes_out
from pipeline_guardian.recovery.backfills.stream_rows import SAVED
from pipeline_guardian.recovery.backfills.upserts import Upsert
from pipeline_guardian.recovery.context import ComparisonQuery, FixContext, StepText, comparison_sql
from pipeline_guardian.recovery.operations import If, Loop, Note, Operation, Query, Set, Stop, Tell, Transaction
from pipeline_guardian.recovery.preparations import keep_a_copy, session_of, suspend_and_wait
from pipeline_guardian.rules.advice.count_queries import key_of
from pipeline_guardian.sql.quoting import identifier, timestamp
from pipeline_guardian.sql.trees.clock_setting import reach_back
from pipeline_guardian.sql.trees.nodes import column_name, column_names, name_of, reading_instead, tables_in

_SINCE = "CAST(:since AS TIMESTAMP_LTZ)"
_DELETES_BY_HAND = "This restores no deletes, so handle by hand the rows that were deleted from the source meanwhile."


class _Backfill(NamedTuple):
    operations: list[Operation]
    # Of its comparison. None where agreement would not show that nothing is left to do.
    measures: str | None
    left_to_do: str | None = None


def stream_backfill(window: MissedWindow, feed: Feed, task: Task, load: TaskLoad, context: FixContext) -> StepText:
    facts, start = context.facts, context.owed_since(task)
    loss, root = Loss(window, feed, task, load, context), facts.pipeline.root_of(task)
    if feed.clock:
        reach_back(load.write, start, feed.lookups)
    backfill = _chosen(load.write, loss, context)
    operations = [*suspend_and_wait(root), Set("backfilled", "INTEGER", "0"), *backfill.operations]
    operations.append(Tell(f"Rows backfilled into {window.table.id}: {{}}.", "backfilled"))
    # The task will pass over the old rows that its stream still holds.
    if facts.now and feed.clock and not loss.ended_by:
        has_not_run = Query(f"SELECT COUNT(*) = 0 FROM {lookups.successes(task, facts.now)}")
        message = f"Run this again after the next good run of {task.id}."
        operations.insert(0, Stop("task_has_not_run", has_not_run, message))
    if facts.now and loss.ended_by and loss.ended_by.code is Code.STREAM_STALE:
        was_recreated = lookups.is_listed("STREAM", loss.stream.name, lookups.created_after(facts.now))
        operations = [Note("A stream that was kept has lost nothing."), If(was_recreated, operations)]
    session = session_of(task)
    proof = backfill.measures and comparison_sql(window.table, start, None, backfill.measures)
    comparisons = [ComparisonQuery(window.table, proof, session)] if proof else []
    return StepText(backfill.left_to_do, [*session, *operations], holds=[root], comparisons=comparisons)


def _chosen(tree: exp.Insert | exp.Merge, loss: Loss, context: FixContext) -> _Backfill:
    if isinstance(tree, exp.Merge) and Merge(tree).accumulates:
        return _of_totals(tree, loss, context)
    if sums_up(tree) or numbers_its_rows(tree):
        raise loss.rebuild_instead("sums up or ranks each batch")
    if _keeps_row_ids(tree):
        raise loss.rebuild_instead(f"keeps {ROW_ID}")
    if isinstance(tree, exp.Merge):
        return _of_a_merge(tree, loss, context)
    backfill = _of_an_insert(tree, loss, context)
    if loss.shows_deletes and _logs_deletes(tree):
        return _Backfill(backfill.operations, None, _DELETES_BY_HAND)
    return backfill


def _logs_deletes(tree: exp.Insert) -> bool:
    def reads_the_mark(node: exp.Expr) -> bool:
        return ACTION in column_names(node)

    return reads_the_mark(tree) and not leaves_deletes_out(tree.find_all(exp.Where), reads_the_mark)


def _unless_lookups_have_changed(rows: str, tree: exp.Expr, loss: Loss, context: FixContext) -> list[Operation]:
    """`rows` are those of the table that the whole source, joined to today's lookups, no longer gives."""
    if loss.is_filtered or not loss.lookups_in(tree):
        return []
    is_allowed = context.variables.option(
        "use_todays_lookups", "yes, if older rows may get the values that joined tables have today", "'no'"
    )
    message = (
        f"The task joins other tables, which may have changed, so the whole source could overwrite or repeat older rows"
        f" of {loss.table.id}. Give the written_at_column of {loss.source_label} in the settings and analyze again, or"
        " set use_todays_lookups to yes."
    )
    return [Stop("lookups_differ", Query(f"SELECT COUNT(*) > 0 AND {is_allowed} <> 'yes' FROM {rows}"), message)]


def _of_an_insert(tree: exp.Insert, loss: Loss, context: FixContext) -> _Backfill:
    table, run, key = loss.table, loss.last_good_run, key_of(loss.table, context.facts)
    has_a_key, read = bool(Append(tree, table, key).key), set(map(name_of, tables_in([tree.expression])))
    # Without that run, a row that has no key could be taken for an equal one of its batch.
    since = loss.since if run or has_a_key or not loss.has_run_before else None
    if not has_a_key and (drops_repeats(tree) or loss.lookups_in(tree) or (not since and loss.is_filtered)):
        raise CannotBackfill(f"Only a key shows which of its rows are there already. {ask_for_the_key(table)}")
    if since is None:
        due = Append(loss.reading(tree, loss.recent(SAVED)), table, key)
        whole = Append(loss.reading(tree, loss.recent(f"({loss.rows.query(None, whole=True)})")), table, key)
        write = due.write()
        if has_a_key:
            write.preparation.extend(_unless_lookups_have_changed(due.rows_not_in_the_source(), tree, loss, context))
        elif table.name not in read:
            message = f"{table.id} has rows that its source no longer has, so only a key shows which are missing."
            has_others = lookups.has_rows(due.rows_not_in_the_source())
            write.preparation.append(Stop("key_is_needed", has_others, f"{message} {ask_for_the_key(table)}"))
        saving = loss.rows.saving(None, whole=True)
        return _Backfill([*saving, *_applying(write, loss, context)], compared(whole.sides()))
    write = Append(loss.reading(tree, SAVED), table, key).write(apart_from=loss.table_at(_SINCE))
    one_pass = [*loss.rows.saving(_SINCE, whole=False), *_applying(write, loss, context)]
    starts = " UNION ALL ".join(f"SELECT {timestamp(moment)} AS since" for moment in run or (since,))
    note = Note("First the rows that came after the last good run, then any that it did not see while it ran.")
    loop = Loop(Query(f"SELECT * FROM ({starts}) ORDER BY since DESC"), (("since", "TIMESTAMP_LTZ"),), one_pass)
    start = timestamp(run[0 if has_a_key else 1] if run else since)
    recent = Append(loss.reading(tree, f"({loss.rows.query(start, whole=False)})"), table, key)
    return _Backfill([note, loop], compared(recent.sides(apart_from=loss.table_at(start))))


def _of_a_merge(tree: exp.Merge, loss: Loss, context: FixContext) -> _Backfill:
    merge, table, since = Merge(tree), loss.table, timestamp(loss.since) if loss.since else None
    if merge.can_update and loss.other_writers:
        other = loss.other_writers[0].id
        raise CannotBackfill(
            f"{other} writes it too, and old rows could overwrite its newer ones, so write it by hand."
        )
    is_a_mirror = merge.passes_deletes_on and loss.shows_deletes
    # The net changes under a standard stream hide a row that changed and changed back.
    whole = since is None or (loss.shows_deletes and not loss.lookups_in(tree))

    def reading(rows: str, *, as_updates: bool = False) -> Merge:
        return Merge(loss.reading(tree, loss.recent(rows) if whole else rows, as_updates=as_updates))

    as_updates = reading(SAVED, as_updates=True) if IS_UPDATE in column_names(tree) and merge.can_update else None
    upsert = Upsert(reading(SAVED), table)
    write = upsert.write(as_updates=as_updates)
    if whole:
        rows = upsert.rows_that_it_would_overwrite_or_leave()
        write.preparation.extend(_unless_lookups_have_changed(rows, tree, loss, context))
    source = loss.rows.query(since, whole=whole, with_removed_rows=not is_a_mirror)
    sides = Upsert(reading(f"({source})"), table).sides()
    is_its_only_source = len(tables_in([merge.using])) == 1 and not loss.other_writers
    can_delete = is_a_mirror and is_its_only_source and whole
    deletes = missed_deletes(Merge(loss.reading(tree, SAVED))) if can_delete else None
    if deletes and deletes.is_live:
        sides = sides._replace(loaded=sides.loaded._replace(source=f"{merge.target} WHERE {deletes.is_live}"))
    sides = sides._replace(is_exhaustive=deletes is not None and not loss.is_replaced and not loss.is_filtered)
    saving = loss.rows.saving(since, whole=whole, with_removed_rows=not is_a_mirror)
    operations = [*saving, *_applying(write, loss, context, deletes)]
    if loss.shows_deletes and merge.acts_on_deletes and not deletes:
        return _Backfill(operations, None, _DELETES_BY_HAND)
    return _Backfill(operations, compared(sides))


def _of_totals(tree: exp.Merge, loss: Loss, context: FixContext) -> _Backfill:
    merge, rows, name = Merge(tree), loss.rows, identifier(loss.table.name)
    why = "adds to the values that the table has"
    if not sums.can_be_worked_out(merge) or loss.other_writers or loss.is_purged or len(tables_in([merge.using])) > 1:
        raise loss.rebuild_instead(why)
    hint = (
        f" Or, if no row has ever been removed from {loss.source_label}, set its keeps_every_row in the settings, "
        "and analyze again."
    )

    def totals_of(source: str, before: str | None = None) -> sums.Totals:
        return sums.Totals(Merge(loss.reading(tree, source)), None, before)

    operations: list[Operation] = []
    if loss.source_settings.keeps_every_row and not loss.is_replaced:
        operations += rows.saving(None, whole=True)
        due, checked = totals_of(SAVED), totals_of(f"({rows.query(None, whole=True)})")
    elif loss.last_good_run:
        began, ended = map(timestamp, loss.last_good_run)
        message = (
            f"Rows came while the last good run of {loss.task.id} was running, and nothing shows which of them it "
            f"took. Rebuild {loss.table.id} from its source.{hint}"
        )
        came_meanwhile = lookups.has_rows(f"{rows.changes_since(began)} END(TIMESTAMP => {ended})")
        operations.append(Stop("start_is_unclear", came_meanwhile, message))
        before = loss.table_at(ended)
        if sums.takes_deletes_away(merge):
            since, unread = (
                Merge(reading_instead(tree, loss.stream.name, f"SELECT * FROM {changes}"))
                for changes in (rows.changes_since(began), rows.unread_changes)
            )
            due = checked = sums.Totals(since, unread, before)
        else:
            message = (
                f"Rows of {loss.source_label} were updated, and the task adds each version that it sees. Rebuild "
                f"{loss.table.id} from its source."
            )
            operations.append(Stop("rows_were_updated", lookups.has_rows(rows.updates_since(began)), message))
            operations += rows.saving(began, whole=False)
            due, checked = totals_of(SAVED, before), totals_of(f"({rows.query(began, whole=False)})", before)
    else:
        raise loss.rebuild_instead(why, "" if loss.is_replaced else hint)
    operations += _applying(sums.add_what_is_lacking(due, name), loss, context)
    return _Backfill(operations, sums.compared_totals(checked, name))


def _applying(
    write: GuardedWrite, loss: Loss, context: FixContext, deletes: MissedDeletes | None = None
) -> list[Operation]:
    copy = keep_a_copy(loss.table.name, context.facts.now) if write.overwrites or deletes else []
    if deletes is None:
        return [*write.preparation, If("to_load > 0", [*copy, Transaction(write.statements), ADD_TO_THE_COUNT])]
    both = Transaction([*write.statements, If("to_delete > 0", [deletes.statement])])
    changes = If("to_load + to_delete > 0", [*copy, both, ADD_TO_THE_COUNT])
    told = Tell("Deletes passed on: {}.", "to_delete")
    return [*write.preparation, *_counting(deletes, loss, context), changes, told]


def _counting(deletes: MissedDeletes, loss: Loss, context: FixContext) -> list[Operation]:
    count: Operation = lookups.count_into("to_delete", deletes.rows)
    if loss.is_replaced:  # a table that took the name lacks the old rows, which nobody deleted
        is_the_old_table = lookups.is_listed("TABLE", loss.source, lookups.created_by(loss.stream.created_on or 0.0))
        count = If(is_the_old_table, [count], [Set("to_delete", "INTEGER", "0")])
    limit = context.variables.option(
        "max_percent_deleted", "the largest share of a table that the backfill may delete", "50"
    )
    is_too_many = Query(f"SELECT :to_delete * 100 > {limit} * COUNT(*) FROM {identifier(loss.table.name)}")
    message = (
        f"The backfill would delete much of {loss.table.id}. If its source really lost those rows, raise "
        "max_percent_deleted."
    )
    note = Note("Count the keys that the source no longer has.")
    return [note, count, Stop("too_many_deletes", is_too_many, message)]


def _keeps_row_ids(tree: exp.Expr) -> bool:
    """Other than to pick one change of each row. The source's own rows have none."""
    uses = (column for column in tree.find_all(exp.Column) if column_name(column) == ROW_ID)
    if any(column.arg_key not in ("partition_by", "except_") for column in uses):
        return True
    selects = list(tree.find_all(exp.Select)) if isinstance(tree, exp.Insert) else []
    return bool(selects) and ROW_ID not in column_names(tree) and all(select.is_star for select in selects)
