"""What is known of a table's columns, as statements change them."""

from msgspec import Struct

from pipeline_guardian.model.records import replace


class Shape(Struct, frozen=True):
    names: frozenset[str] = frozenset()
    # There are no others.
    complete: bool = False
    # Of CREATE TABLE ... AS. It gives the columns that the table began with.
    query: str | None = None
    # Since the first statement. A column that was dropped shows that it was there.
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()

    def with_column(self, column: str) -> "Shape":
        added = self.added if column in self.removed else self.added | {column}
        return replace(self, names=self.names | {column}, added=added, removed=self.removed - {column})

    def without_column(self, column: str) -> "Shape":
        removed = self.removed if column in self.added else self.removed | {column}
        return replace(self, names=self.names - {column}, added=self.added - {column}, removed=removed)

    def lacks(self, column: str) -> bool:
        return column in self.removed or (self.complete and column not in self.names)
