"""Brings back a table that was dropped or replaced, while Time Travel still has it."""

import re
from collections.abc import Iterator

from pipeline_guardian.changes.dropped import undrop_for
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name, printed, quoted
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import Instant
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.recovery.operations import Attempt, If, Note, Operation, Query, Set, Stop, Tell, Transaction
from pipeline_guardian.recovery.preparations import keep_a_copy, suspend_and_wait, use_role, use_warehouse
from pipeline_guardian.rules.advice.count_queries import tables_of
from pipeline_guardian.sql.quoting import identifier, literal, timestamp

_FROM_OTHER_ROWS = regex(r"\b(?:SELECT|CLONE)\b", re.IGNORECASE)
_VIEWS = {Domain.SCHEMA: "SCHEMATA", Domain.DATABASE: "DATABASES"}


def undrop(context: FixContext) -> StepText | None:
    matched, facts = context.matched, context.facts
    found = undrop_for(matched) if matched else None
    if not (matched and found and context.is_ahead(found.deadline.at) and context.is_first_for("undrop", found.name)):
        return None
    kind, name, event = found.domain.upper(), found.name, matched.event
    table = facts.pipeline.find(name) if found.domain.namespace is Domain.TABLE else None
    role = (event.role,) if event.role else owner_of(table, found.domain)
    old = identifier(name)
    if found.needs_its_id:
        view = _VIEWS.get(found.domain, "TABLES")
        dropped = f"SELECT * FROM SNOWFLAKE.ACCOUNT_USAGE.{view} WHERE deleted >= {timestamp(event.at)}"
        old = f"IDENTIFIER({context.variables.ask('the id of the old one', dropped)})"
    is_missing = lookups.is_listed(kind, name, expected=False)
    if not found.is_replaced:
        action = f"UNDROP {found.label}, unless it was dropped on purpose."
        return StepText(action, [If(is_missing, [f"UNDROP {kind} {old}"])], role)
    streams = facts.pipeline.after(table, Stream) if table else []
    if _FROM_OTHER_ROWS.search(event.statement or ""):
        return StepText(
            f"Ask whether the new {found.label} has the rows that it should, since it was filled from a query. If it"
            " does not, rename it, UNDROP the old one, and copy the new rows in."
        )
    if found.domain is not Domain.TABLE or any((stream.created_on or 0.0) > event.at for stream in streams):
        return StepText(
            f"The new {found.label} is in use. To get at the old rows, rename it, UNDROP the old one, rename that,"
            " and give the new one its name back."
        )
    action = f"Rename the new {found.label}, UNDROP the old one, and copy the new rows in."
    # Rows could be written to the old table until the statement ended.
    unchanged_at = matched.candidate.log.ended(event) + 1
    restore = _in_place_of_the_new_one(name, old, event.at, unchanged_at, context)
    # A stream that comes back must not hand its task new rows ahead of the older ones that are still to be moved in.
    stale = (finding.subject for finding in context.together_with if isinstance(finding.subject, Stream))
    by_id = sorted([*streams, *stale], key=lambda stream: stream.id)
    readers = (task for stream in by_id for task in context.readers_of(stream))
    roots = list({root.id: root for root in map(facts.pipeline.root_of, readers) if not root.suspended}.values())
    return StepText(action, [*_suspending(roots, role), *restore], role, holds=roots)


def _suspending(roots: list[Task], back_to: Name | str) -> Iterator[Operation]:
    """With no known role to go back to, the operator's own must do."""
    for root in roots:
        yield from use_role(root.owner) if isinstance(back_to, tuple) else ()
        yield from (*use_warehouse(root), *suspend_and_wait(root))
    yield from use_role(back_to[0]) if roots and isinstance(back_to, tuple) else ()


def _in_place_of_the_new_one(
    name: Name, old: str, replaced_at: Instant, unchanged_at: Instant, context: FixContext
) -> list[Operation]:
    """Whatever goes wrong, some table has the name at the end."""
    new, unfit = lookups.beside(name, "REPLACED"), lookups.beside(name, "BEFORE_REPLACE")

    def rename(table: Name, to: Name) -> str:
        return f"ALTER TABLE {identifier(table)} RENAME TO {identifier(to)}"

    is_the_new_one = lookups.is_listed("TABLE", name, lookups.created_after(replaced_at - 1))
    bring_back = Attempt([f"UNDROP TABLE {old}"], [rename(new, name), "RAISE"])
    restore: list[Operation] = [
        Note("Set the new table aside, and bring the old one back."),
        If(is_the_new_one, [rename(name, new)]),
        If(lookups.is_listed("TABLE", name, expected=False), [bring_back]),
    ]
    told = Tell(f"The old table has other columns, so it is now {printed(unfit)}.")
    keep_the_new_one: list[Operation] = [rename(name, unfit), rename(new, name), told]
    move = If(lookups.has_rows(identifier(new)), _move_the_rows(new, name, unchanged_at, context))
    copy = If(lookups.is_listed("TABLE", new), [If(_columns_differ(name, new), keep_the_new_one, [move])])
    return [If(lookups.is_listed("TABLE", unfit, expected=False), [*restore, copy])]


def _columns_differ(table: Name, other: Name) -> Query:
    in_its_schema = f" AND table_schema = {literal(table[-2])}" if len(table) > 1 else ""
    of_both = f"table_name IN ({literal(table[-1])}, {literal(other[-1])}){in_its_schema}"
    unpaired = "GROUP BY column_name, ordinal_position, data_type HAVING COUNT(*) <> 2"
    return lookups.has_rows(f"(SELECT 1 FROM {lookups.information_schema(table)}.COLUMNS WHERE {of_both} {unpaired})")


def _key(source: Name, context: FixContext) -> tuple[str, ...]:
    """The source's own, or that on which a reader merges its rows. An append-only stream would not see an update."""
    stream, facts = context.subject, context.facts
    if not isinstance(stream, Stream) or stream.mode == "APPEND_ONLY":
        return ()
    targets = (table for task in context.readers_of(stream) for table in tables_of(task, facts))
    merged = (facts.derived.merge_keys.get(table.id, ()) for table in targets)
    return facts.settings.about(printed(source)).key or next(filter(None, merged), ())


def _move_the_rows(new_name: Name, name: Name, unchanged_at: Instant, context: FixContext) -> list[Operation]:
    """They leave the new table as they enter the old, so a second run finds none."""
    new, old, now = identifier(new_name), identifier(name), context.facts.now
    message = (
        f"Some rows are in both {printed(new_name)} and {printed(name)}, and may have been sent twice. Delete those "
        "from the first, or give the key in the settings."
    )
    changed = f"{printed(new_name)} was written to meanwhile. Run this again."
    empty: list[Operation] = [f"DELETE FROM {new}", Stop("new_table_changed", "SQLROWCOUNT <> to_load", changed)]
    add: list[Operation] = [
        Stop("rows_are_in_both", lookups.has_rows(f"(SELECT * FROM {new} INTERSECT SELECT * FROM {old})"), message),
        Transaction([f"INSERT INTO {old} SELECT * FROM {new}", *empty]),
    ]
    note = Note("Move the new rows into the old table.")
    counted: list[Operation] = [note, lookups.count_into("to_load", new), *keep_a_copy(new_name, now)]
    told = Tell(f"Rows copied into {printed(name)}: {{}}.", "to_load")
    if not (key := _key(name, context)):
        return [*counted, *add, told]
    columns = ", ".join(map(quoted, key))
    has_no_null = " AND ".join(f"{quoted(column)} IS NOT NULL" for column in key)
    repeats = " UNION ALL ".join(
        f"SELECT 1 FROM {table} WHERE {has_no_null} GROUP BY {columns} HAVING COUNT(*) > 1" for table in (new, old)
    )

    def same_key(left: str, right: str) -> str:
        return " AND ".join(f"{left}.{quoted(column)} = {right}.{quoted(column)}" for column in key)

    # What has been written to the old table since it came back is newer still.
    newest = f"(SELECT * FROM {old} EXCEPT SELECT * FROM {old} AT(TIMESTAMP => {timestamp(unchanged_at)})) AS newest"
    rows = (
        f"(SELECT * FROM {new} AS newer WHERE NOT EXISTS (SELECT 1 FROM {newest} WHERE {same_key('newest', 'newer')}))"
    )
    merge = (
        f"MERGE INTO {old} AS older USING {rows} AS newer ON {same_key('older', 'newer')}"
        " WHEN MATCHED THEN UPDATE ALL BY NAME WHEN NOT MATCHED THEN INSERT ALL BY NAME"
    )
    # A table that holds several rows for a key is a log, where a new row replaces none.
    is_keyed = Set("is_keyed", "BOOLEAN", Query(f"SELECT COUNT(*) = 0 FROM ({repeats})"))
    by_key = Note("The newer row of each key wins."), *keep_a_copy(name, now), Transaction([merge, *empty])
    find_out = If(lookups.has_the_columns(name, key), [is_keyed], [Set("is_keyed", "BOOLEAN", "FALSE")])
    return [*counted, find_out, If("is_keyed", by_key, add), told]
