"""Reads pipes: their definitions, status and loads."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.history.loads import FileLoads
from pipeline_guardian.evidence.history.raw_history import joined
from pipeline_guardian.evidence.history.summaries import summarize_loads
from pipeline_guardian.evidence.intake import Intake, Namers
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.evidence.rows import Row, listing_fields, own_name
from pipeline_guardian.evidence.timing import latest_time_in_status, times_in_every_status
from pipeline_guardian.model.evidence import remark
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Pipe, PipeStatus
from pipeline_guardian.model.records import replace, short_hash
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import Instant
from pipeline_guardian.sql.clauses import scan_option
from pipeline_guardian.sql.scanner import scan

_INTEGRATIONS = ("integration", "error_integration")
_KNOWN_STATES = ("RUNNING", "PAUSED", "READ_ONLY", "FAILING_OVER")


def _status_name(row: Row, intake: Intake, files: FileLoads) -> Name:
    """A bare status does not say whose it is. It is taken for the only pipe's, if there is just one."""
    if name := row.reference("pipe"):
        return name
    if not row.has("status"):
        row.refuse("pipe", 'write the row as {"pipe": "DB.SCHEMA.PIPE", "status": {...}}.')
    places = [(status.origin.place, status.position) for status in islice(intake.rows("pipe_status"), 100)]
    pipes = {*map(own_name, intake.rows("pipes")), *files.pipes} if len(places) == 1 else set()
    place = row.origin.place, row.position
    number = f"_{places.index(place) + 1}" if len(places) > 1 and place in places else ""
    name = pipes.pop() if len(pipes) == 1 else (f"UNNAMED_PIPE{number}",)
    remedy = "Paste it with its column header, which names the pipe."
    intake.gaps.append(remark("A pipe status names no pipe, and was taken for", remedy, printed(name)))
    return name


def read_pipes(intake: Intake, files: FileLoads) -> Iterator[Pipe]:
    namers: Namers = {"pipes": own_name, "pipe_status": partial(_status_name, intake=intake, files=files)}
    for name, rows in intake.gather_objects(Pipe, namers, files.pipes).items():
        files.assign_to_pipes([load for spelling in rows.spellings for load in files.untargeted[spelling]])
        loads = summarize_loads(joined(files.pipes, rows.spellings), files.mended, keep_every_run=intake.keep_every_run)
        tables = {table for spelling in rows.spellings for table in files.targets[spelling]}
        pipe = Pipe(id=printed(name), name=name, loads=loads, loaded_tables=tuple(sorted(tables)))
        if row := intake.newest_if_any(rows["pipes"], name):
            pipe = _with_listing(pipe, row, intake)
        if statuses := rows["pipe_status"]:
            taken_at = partial(latest_time_in_status, fields=times_in_every_status(statuses))
            row = intake.newest(statuses, name, taken_at=taken_at)
            pipe = with_status(pipe, row.nested("status"), row.origin.through, intake)
        yield pipe


def _digest(text: str | None) -> str | None:
    return short_hash(text) if text else None


def with_definition(pipe: Pipe, definition: str, pattern: str | None) -> Pipe:
    statements = scan(definition, pipe.name[:-1])
    copy = next((statement for statement in statements if statement.verb is Verb.LOAD and statement.writes), None)
    location = copy.location if copy else None
    return replace(
        pipe,
        target=copy.writes[0] if copy else None,
        location=location and replace(location, path=safe_label(location.path)),
        file_format=copy.file_format if copy else None,
        copy=copy,
        pattern=_digest(pattern or scan_option(definition, "PATTERN")),
        streaming="DATA_SOURCE(" in definition.upper().replace(" ", ""),
    )


def _with_listing(pipe: Pipe, row: Row, intake: Intake) -> Pipe:
    pipe, invalid = with_definition(pipe, row.text("definition") or "", row.text("pattern")), row.text("invalid_reason")
    return replace(
        pipe,
        **listing_fields(row),
        channel=_digest(row.text("notification_channel")),
        uses_a_topic=(row.text("notification_channel") or "").startswith("arn:aws:sns:"),
        integrations=tuple((column.upper(), name) for column in _INTEGRATIONS if (name := row.object_name(column))),
        streaming=pipe.streaming or row.word("kind") == "STREAMING",
        status=PipeStatus(error=intake.failure(None, invalid)) if invalid else None,
    )


def with_status(pipe: Pipe, row: Row, checked_at: Instant | None, intake: Intake) -> Pipe:
    """Add the fields of a SYSTEM$PIPE_STATUS object."""
    state = row.word(row.first_filled("executionstate", "status", "state"))
    if state not in _KNOWN_STATES and not (state or "").startswith(("STOPPED", "STALLED")):
        intake.not_understood("pipe state", state, pipe.name, DATASETS["pipe_status"].query)
    error, channel_error = row.text(row.first_filled("error", "fault")), row.text("channelerrormessage")
    harmless = "no monitoring permission" in (channel_error or "").lower()
    status = PipeStatus(
        state=state and safe_label(state),
        checked_at=checked_at,
        pending=row.count("pendingfilecount"),
        oldest_pending=row.time("oldestfiletimestamp"),
        last_ingested=row.time("lastingestedtimestamp"),
        last_received=row.time("lastreceivedmessagetimestamp"),
        last_forwarded=row.time("lastforwardedmessagetimestamp"),
        channel_error=None if harmless else intake.failure_if_any(channel_error),
        channel_error_at=row.time("lasterrorrecordtimestamp"),
        error=intake.failure_if_any(error) or (pipe.status.error if pipe.status else None),
    )
    channel = pipe.channel or _digest(row.text("notificationchannelname"))
    return replace(pipe, status=status, channel=channel)
