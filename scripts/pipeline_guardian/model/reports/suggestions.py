"""What `init` suggests for an account's settings."""

from msgspec import Struct

from pipeline_guardian.model.times import Seconds


class SuggestedOwner(Struct, frozen=True):
    schema: str
    role: str
    # Otherwise the role owns only most of the schema's jobs.
    owns_all: bool


class SuggestedFreshness(Struct, frozen=True):
    table: str
    limit: Seconds
    reads: int


class Suggestions(Struct, frozen=True):
    databases: list[str]
    # Databases and schemas in which every job is dormant.
    dormant: list[str]
    # The databases of `databases`, and those that feed them.
    needed_databases: list[str]
    owners: list[SuggestedOwner]
    freshness: list[SuggestedFreshness]
