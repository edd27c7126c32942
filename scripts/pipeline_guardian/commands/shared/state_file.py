"""The one file of --state: an SQLite database, which a check holds locked from its start to its end."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from pipeline_guardian.answers.memory.past_incidents import record_incidents
from pipeline_guardian.answers.saved_reports import read_report, read_state
from pipeline_guardian.collect.fetch.increment import LastCollection
from pipeline_guardian.commands.shared.errors import CommandError, Exit
from pipeline_guardian.commands.shared.inputs import read_document
from pipeline_guardian.commands.shared.private_files import check_writable
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.memory import Memory
from pipeline_guardian.model.notifications import ReceiverState, State

_APPLICATION_ID, _VERSION = int.from_bytes(b"PLGD"), 2
_SQLITE = b"SQLite format 3\0"
# In seconds. A check that has to wait longer leaves the work to the one that is running.
WAIT_FOR_THE_LOCK = 30.0


class StateInUse(CommandError):
    pass


class StateFile:
    """Each part is one row of JSON, so that the queue of messages is saved without the rest."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    def _text(self, part: str) -> str:
        (text,) = self._database.execute("SELECT json FROM parts WHERE name = ?", [part]).fetchone() or [None]
        if text is None:
            raise sqlite3.DatabaseError(f"it lacks its {part}")
        return str(text)

    def state(self) -> State:
        with _as_broken(self._path):
            report = msgspec.json.decode(self._text("report"))
            return State(
                report=read_report(report, str(self._path)) if report else None,
                first_seen=msgspec.json.decode(self._text("first_seen"), type=float | None),
                receivers=msgspec.json.decode(self._text("receivers"), type=list[ReceiverState]),
            )

    def memory(self) -> Memory:
        with _as_broken(self._path):
            return msgspec.json.decode(self._text("memory"), type=Memory)

    def collection(self) -> LastCollection | None:
        with _as_broken(self._path):
            last: LastCollection | None = msgspec.json.decode(self._text("collection"), type=LastCollection | None)
            return last

    def save(self, **parts: object) -> None:
        """All of them, or none."""
        rows = [(name, msgspec.json.encode(value).decode()) for name, value in parts.items()]
        try:
            with self._database:
                self._database.execute("BEGIN")
                self._database.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            raise CommandError(f"{self._path}: cannot be written ({error}). What it held is unchanged.") from None


def _broken(path: Path, why: str) -> CommandError:
    return CommandError(f"{path}: {why}, so it was left alone. Restore it, or move it away to start a new state.")


@contextmanager
def _as_broken(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            message = f"{path}: another check is using this state. Try again when it has finished."
            raise StateInUse(message, Exit.NOT_ESTABLISHED) from None
        raise _broken(path, f"this state cannot be read ({error})") from None
    except (msgspec.MsgspecError, EvidenceError):
        raise _broken(path, "a part of this state cannot be read") from None


def _locked(path: Path) -> sqlite3.Connection:
    """Until it is closed, or its process ends."""
    database = sqlite3.connect(path, WAIT_FOR_THE_LOCK, isolation_level=None)
    try:
        database.execute("BEGIN EXCLUSIVE")
        # Set only now: two checks that each kept a shared lock would wait for each other.
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("COMMIT")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _is_a_database(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def _from_json(path: Path) -> tuple[State, Memory]:
    """An earlier release's state, or a saved report."""
    if not path.stat().st_size:
        raise _broken(path, "this state is empty, and what it held is lost")
    try:
        state = read_state(read_document(str(path)).value, str(path))
    except (CommandError, EvidenceError):
        state = None
    if state is None:
        raise _broken(path, "--state did not write this file, or it is damaged")
    memory = Memory()
    if state.report:
        record_incidents(memory, state.report, None)
    return state, memory


def _create(path: Path) -> None:
    """Beside it, and then in its place, so that a kill leaves the earlier file or a whole new one."""
    state, memory = _from_json(path) if path.exists() else (State(), Memory())
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    os.close(descriptor)
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            database.executescript(
                f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {_VERSION};"
                "PRAGMA auto_vacuum = FULL; CREATE TABLE parts (name TEXT PRIMARY KEY, json TEXT NOT NULL)"
            )
            StateFile(database, path).save(
                report=state.report,
                first_seen=state.first_seen,
                receivers=state.receivers,
                memory=memory,
                collection=None,
            )
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def open_state(given: Path) -> Iterator[StateFile]:
    check_writable(given)
    path = given.resolve()
    with _as_broken(given):
        if not _is_a_database(path):
            # Two first runs must not each put a file of their own in its place.
            lock = path.with_name(f".{path.name}.lock")
            with closing(_locked(lock)):
                try:
                    if not _is_a_database(path):
                        _create(path)
                finally:
                    lock.unlink(missing_ok=True)
        database = _locked(path)
    with closing(database):
        _check_version(database, given)
        yield StateFile(database, given)


def _check_version(database: sqlite3.Connection, path: Path) -> None:
    with _as_broken(path):
        owner, version = (database.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version"))
    if owner != _APPLICATION_ID:
        raise _broken(path, "--state did not write this database")
    if version > _VERSION:
        raise CommandError(f"{path}: a newer version wrote this state, so it was left alone. Install that version.")


def read_only_state(path: Path) -> tuple[State, Memory]:
    """For a command that changes nothing, not even an earlier release's file."""
    if not path.is_file():
        raise CommandError(f"{path}: there is no such file. Give the --state of a scheduled analyze.")
    if not _is_a_database(path):
        return _from_json(path)
    with _as_broken(path), closing(sqlite3.connect(path, WAIT_FOR_THE_LOCK)) as database:
        _check_version(database, path)
        file = StateFile(database, path)
        return file.state(), file.memory()
