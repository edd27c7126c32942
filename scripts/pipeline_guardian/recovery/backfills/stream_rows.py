"""The rows of a stream's source up to the stream's offset, which is the cut-over point.

What lies after the offset is still in the stream, for the task. Nothing here consumes that stream.
"""

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Stream
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.backfills.matching import temporary_table
from pipeline_guardian.recovery.backfills.merges import ACTION, IS_UPDATE, ROW_ID
from pipeline_guardian.recovery.operations import Note, Operation
from pipeline_guardian.sql.quoting import identifier, literal

SAVED = "guardian_source"
_WITHOUT_METADATA = f"* EXCLUDE ({ACTION}, {IS_UPDATE}, {ROW_ID})"


class SourceRows:
    """Each `since` is SQL for a time."""

    def __init__(self, stream: Stream, source: Name) -> None:
        self._stream, self._source = stream, source
        self._mode = "APPEND_ONLY" if stream.mode == "APPEND_ONLY" else "DEFAULT"
        self._offset = f"STREAM => {literal(identifier(stream.name))}"
        # The CHANGES clause is documented for tables and views alone.
        self.has_changes = stream.source_type in ("TABLE", "VIEW", None) and stream.mode != "INSERT_ONLY"

    def _changes(self, point: str, mode: str) -> str:
        return f"{identifier(self._source)} CHANGES(INFORMATION => {mode}) AT({point})"

    def changes_since(self, since: str) -> str:
        return self._changes(f"TIMESTAMP => {since}", self._mode)

    @property
    def unread_changes(self) -> str:
        return self._changes(self._offset, self._mode)

    def updates_since(self, since: str) -> str:
        return f"{self.changes_since(since)} WHERE {IS_UPDATE}"

    def query(
        self, since: str | None, *, whole: bool, with_removed_rows: bool = True, unread: Name | None = None
    ) -> str:
        """The `whole` source, or only the rows that came `since`. `unread` stands in for the stream."""
        name = identifier(self._source)
        if since and not whole:
            rows = _less(_signed(self.changes_since(since), 1), self.unread_changes)
        else:
            source = f"DIRECTORY(@{name})" if self._stream.source_type == "STAGE" else name
            later = (
                self._changes(self._offset, "DEFAULT") if self.has_changes else identifier(unread or self._stream.name)
            )
            rows = _less(f"SELECT *, HASH(*) AS row_hash, 1 AS row_sign FROM {source}", later)
        if since and with_removed_rows and self._mode == "DEFAULT":  # it shows only net changes
            return f"SELECT * FROM ({rows}) UNION ALL {self._came_and_went(since)}"
        return rows

    def _came_and_went(self, since: str) -> str:
        """As when a landing table is purged. Only their first version is kept, which will do if none is updated."""
        points = ((f"TIMESTAMP => {since}", "DEFAULT"), (self._offset, "DEFAULT"), (self._offset, "APPEND_ONLY"))
        seen = " UNION ALL ".join(f"SELECT {ROW_ID} FROM {self._changes(*point)}" for point in points)
        return (
            f"SELECT {_WITHOUT_METADATA} FROM {self._changes(f'TIMESTAMP => {since}', 'APPEND_ONLY')}"
            f" WHERE {ROW_ID} NOT IN ({seen}) AND NOT EXISTS (SELECT 1 FROM {self.updates_since(since)})"
        )

    def saving(self, since: str | None, *, whole: bool, with_removed_rows: bool = True) -> list[Operation]:
        """Into SAVED. Where that must read the stream, which would consume it, it reads a clone."""
        clone = None if self.has_changes else lookups.beside(self._stream.name, "UNREAD")
        note = Note("The source as it was at the offset of the stream. The task will take what came later.")
        save = temporary_table(SAVED, self.query(since, whole=whole, with_removed_rows=with_removed_rows, unread=clone))
        if clone is None:
            return [note, save]
        create = f"CREATE OR REPLACE STREAM {identifier(clone)} CLONE {identifier(self._stream.name)}"
        return [note, create, save, f"DROP STREAM {identifier(clone)}"]


def _signed(changes: str, sign: int) -> str:
    signs = f"IFF({ACTION} = 'INSERT', {sign}, {-sign})"
    return f"SELECT {_WITHOUT_METADATA}, HASH({_WITHOUT_METADATA}) AS row_hash, {signs} AS row_sign FROM {changes}"


def _less(signed: str, unread: str) -> str:
    """One statement reads both, so no commit can fall between the two."""
    number = "ROW_NUMBER() OVER (PARTITION BY row_hash ORDER BY row_sign DESC)"
    return (
        f"SELECT * EXCLUDE (row_hash, row_sign) FROM ({signed} UNION ALL {_signed(unread, -1)})"
        f" QUALIFY {number} <= SUM(row_sign) OVER (PARTITION BY row_hash)"
    )


def as_a_stream(rows: str, *, as_updates: bool = False) -> str:
    """As a stream would give new rows, or updated ones."""
    is_update = "TRUE" if as_updates else "FALSE"
    return f"SELECT *, 'INSERT' AS {ACTION}, {is_update} AS {IS_UPDATE}, UUID_STRING() AS {ROW_ID} FROM {rows}"
