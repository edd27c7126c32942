"""Puts what is known of streaming channels on their pipes and tables, and dates a pipe's pause or stop."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.objects.events import PipeEvent, read_events
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.ingestion import Channels, Rejections
from pipeline_guardian.model.names import Name, NameIndex, printed, qualify
from pipeline_guardian.model.objects import Pipe, PipeStatus, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import Instant, latest

PipeOrTable = TypeVar("PipeOrTable", Pipe, Table)


class _Commit(NamedTuple):
    first: Instant
    last: Instant
    channel: str | None
    parsed: int | None
    # None for one logged error, which does not say how many rows there were.
    rejected: int | None
    failure: Failure | None
    source: str


class _Owner(NamedTuple):
    """A channel's findings stand on its pipe, and otherwise on its table."""

    table: Name | None
    pipe: Name | None


def with_channels(pipes: list[Pipe], tables: list[Table], intake: Intake) -> tuple[list[Pipe], list[Table]]:
    if not any(map(intake.parts_of, ("channels", "channel_history", "events"))):
        return pipes, tables
    all_pipes, all_tables = _ObjectsByName(pipes, Pipe), _ObjectsByName(tables, Table)
    events = sorted(read_events(intake), key=lambda event: event.last)
    for event in events:
        if event.name == "pipe_lifecycle" and event.pipe:
            all_pipes.put(_in_its_state(all_pipes.get(event.pipe), event, intake))
    listings: dict[_Owner, list[Row]] = defaultdict(list)
    for row in intake.rows("channels"):
        listings[_listed_owner(row)].append(row)
    parents = {(owner.table, row.text("name")): owner.pipe for owner, rows in listings.items() for row in rows}
    commits: dict[_Owner, list[_Commit]] = defaultdict(list)
    for owner, commit in (*_from_history(intake), *_from_events(events, intake)):
        commits[owner._replace(pipe=owner.pipe or parents.get((owner.table, commit.channel)))].append(commit)
    for owner in sorted({*listings, *commits}, key=repr):
        channels = _channels(owner, listings[owner], commits[owner])
        if owner.pipe:
            pipe = all_pipes.get(owner.pipe)
            loaded = tuple(sorted({*pipe.loaded_tables, *filter(None, [owner.table])}))
            all_pipes.put(replace(pipe, channels=channels, streaming=True, loaded_tables=loaded))
        elif owner.table:
            all_tables.put(replace(all_tables.get(owner.table), channels=channels))
    return all_pipes.as_list(), all_tables.as_list()


class _ObjectsByName(Generic[PipeOrTable]):
    def __init__(self, objects: list[PipeOrTable], kind: type[PipeOrTable]) -> None:
        self._kind: type[PipeOrTable] = kind
        self._by_name: dict[Name, PipeOrTable] = {obj.name: obj for obj in objects}
        self._index: NameIndex[Name] = NameIndex()
        for name in self._by_name:
            self._index.add(name, name)

    def get(self, name: Name) -> PipeOrTable:
        matches = self._index.matches(name)
        return self._by_name.get(matches[0] if len(matches) == 1 else name) or self._kind(id=printed(name), name=name)

    def put(self, obj: PipeOrTable) -> None:
        self._by_name[obj.name] = obj

    def as_list(self) -> list[PipeOrTable]:
        return list(self._by_name.values())


def _in_its_state(pipe: Pipe, event: PipeEvent, intake: Intake) -> Pipe:
    """Events come oldest first. Where there is a status, it says which state holds."""
    state, status = event.values.word("state"), pipe.status
    error = intake.failure_if_any(event.values.text("error_message"))
    if status is None or status.state is None or status.checked_at is None:
        return replace(pipe, status=PipeStatus(state, error=error, since=event.last))
    if state == status.state and event.last <= status.checked_at:
        return replace(pipe, status=status._replace(since=event.last, error=status.error or error))
    return replace(pipe, status=status._replace(since=None))


def _listed_owner(row: Row) -> _Owner:
    parent = row.exact_name("database_name", "schema_name", "parent_name")
    is_a_pipe = row.word("parent_domain") == "PIPE"
    table = row.exact_name("database_name", "schema_name", "table_name") or (None if is_a_pipe else parent)
    if not (table or parent):
        row.refuse("table_name", "the row names no table. Include TABLE_NAME.")
    return _Owner(table, parent if is_a_pipe else None)


def _from_history(intake: Intake) -> Iterator[tuple[_Owner, _Commit]]:
    for row in intake.rows("channel_history"):
        table = row.exact_name("table_database_name", "table_schema_name", "table_name")
        pipe = row.exact_name("pipe_database_name", "pipe_schema_name", "pipe_name")
        if not (table or pipe):
            row.refuse("table_name", "the row names neither a table nor a pipe. Include TABLE_NAME or PIPE_NAME.")
        at, parsed, inserted = row.time("created_on") or row.origin.at or 0.0, _parsed(row), row.count("rows_inserted")
        rejected, failure = row.count("row_error_count"), intake.failure_if_any(row.text("last_error_message"))
        rejected = parsed - inserted if rejected is None and parsed is not None and inserted is not None else rejected
        commit = _Commit(at, at, row.object_name("channel_name"), parsed, rejected, failure, "channel_history")
        yield _Owner(table, pipe and qualify(pipe, (table or ())[:-1])), commit


def _parsed(row: Row) -> int | None:
    return row.count(row.first_filled("rows_parsed", "row_parsed"))


def _from_events(events: list[PipeEvent], intake: Intake) -> Iterator[tuple[_Owner, _Commit]]:
    for event in (event for event in events if event.name != "pipe_lifecycle"):
        values, is_a_commit = event.values, event.name == "commit"
        failure = None if is_a_commit else intake.failure(values.text("error_code"), values.text("error_message"))
        rejected = values.count("error_count") or 0 if is_a_commit else None
        channel = values.object_name("channel_name")
        commit = _Commit(event.first, event.last, channel, _parsed(values), rejected, failure, "events")
        yield _Owner(event.table, event.pipe), commit


def _channels(owner: _Owner, listings: list[Row], commits: list[_Commit]) -> Channels:
    commits = sorted(set(commits), key=lambda commit: (commit.last, repr(commit)))
    return Channels(
        are_classic=owner.pipe is None and not commits,
        last_clean_commit=latest(*(commit.last for commit in commits if commit.rejected == 0)),
        rejections=_rejections(commits),
        unmoved=_unmoved(listings),
    )


def _rejections(commits: list[_Commit]) -> Rejections | None:
    bad = [commit for commit in commits if commit.rejected != 0]
    if not bad:
        return None
    # The view and the event table count the same rows, so the fuller of the two stands.
    sources = ("events", "channel_history")
    by_source = ([commit for commit in bad if commit.source == source and commit.rejected] for source in sources)
    counted = max(by_source, key=lambda of_source: sum(commit.rejected or 0 for commit in of_source))
    first, channels = min(commit.first for commit in bad), sorted({commit.channel for commit in bad if commit.channel})
    earlier = (commit for commit in commits if commit.rejected == 0 and commit.last < first)
    clean = (commit.last for commit in earlier if commit.channel in (None, *channels[:100]))
    return Rejections(
        first,
        bad[-1].last,
        sum(commit.rejected or 0 for commit in counted) or None,
        sum(commit.parsed or 0 for commit in counted) or None,
        tuple(channels),
        next((commit.failure for commit in reversed(bad) if commit.failure), None),
        latest(*clean),
        (counted or bad)[-1].source,
    )


def _unmoved(listings: list[Row]) -> tuple[Instant, Instant] | None:
    """A token is the client's own text, so it says only whether it changed."""
    tokens: dict[Instant, set[tuple[str | None, str | None]]] = defaultdict(set)
    for row in listings:
        tokens[row.origin.at or 0.0].add((row.text("name"), row.text("offset_token")))
    times = sorted(tokens)
    return (times[0], times[-1]) if len(times) > 1 and tokens[times[0]] == tokens[times[-1]] else None
