"""What a command is given, whichever front end asked: files, a live account, settings and the time."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from pipeline_guardian.answers.diagnose import report_of
from pipeline_guardian.commands.shared.inputs import read_inputs
from pipeline_guardian.commands.shared.live import (
    LiveAccount,
    add_live_arguments,
    live_account_if_any,
    read_name,
    unless_empty,
)
from pipeline_guardian.commands.shared.output import note
from pipeline_guardian.commands.shared.settings import add_reading_arguments, settings_of
from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import Report

if TYPE_CHECKING:
    from pipeline_guardian.collect.fetch.increment import LastCollection
    from pipeline_guardian.commands.shared.account import ChangedObjects

Names = list[str] | None


class Request(Struct):
    documents: list[NamedInput]
    live: LiveAccount | None
    settings: dict[str, Any]
    as_of: str | None

    def narrow_to(self, name: str, *, only_upstream: bool = False) -> None:
        """Collect only what this object needs, unless a scope was given."""
        if self.live and self.live.scope.whole_account:
            self.rescope(objects=(read_name("--object", name, 3),), only_upstream=only_upstream)

    def rescope(self, **changes: Any) -> None:
        if self.live:
            self.live = replace(self.live, scope=replace(self.live.scope, **changes))

    def evidence(self, about_to_change: "ChangedObjects | None" = None) -> list[NamedInput]:
        """The documents, which gain a receipt the first time if a connection was named."""
        if self.live:
            self.documents.append(NamedInput("the receipt", self.live.within(self.settings).collect(about_to_change)))
            self.live = None
        return self.documents

    def collect_what_is_new(self, last: "LastCollection | None") -> "LastCollection | None":
        """As `evidence` does, with older rows from the last collection. Gives the one to keep for the next."""
        if self.live:
            with (live := self.live.within(self.settings)).logged_in() as account:
                receipt, last = account.collect_after(last, live.scope, note)
            self.documents.append(NamedInput("the receipt", unless_empty(receipt)))
            self.live = None
        return last

    def report(self, previous: Report | None = None) -> Report:
        return report_of(self.evidence(), as_of=self.as_of, settings=self.settings, previous=previous)


class Session(Protocol):
    """What a tool may ask of the MCP server, which reads only the folders and connections that it was started with."""

    def read(self, path: str, read_file: Callable[[str], list[NamedInput]]) -> list[NamedInput]: ...

    def request(
        self,
        evidence: str,
        paths: Names = None,
        connection: str = "",
        handle: str = "",
        *,
        databases: Names = None,
        since: str = "",
        as_of: str = "",
        default: Sequence[NamedInput] = (),
    ) -> Request:
        """`default` is the evidence if none is given."""

    def answer(self, text: str, request: Request) -> str:
        """The text, cut to size, with a handle for the request's evidence."""


def add_evidence_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="EVIDENCE", help="files or folders; standard input if none")
    parser.add_argument("--input", action="append", default=[], metavar="PATH", help="one more file or folder")
    add_reading_arguments(parser)
    add_live_arguments(parser)


def request_of(arguments: Namespace, settings: dict[str, Any] | None = None) -> Request:
    """For a command with `add_evidence_arguments`."""
    settings = settings_of(arguments) if settings is None else settings
    live, paths = live_account_if_any(arguments), [*arguments.input, *arguments.paths]
    return Request(read_inputs(paths) if paths or not live else [], live, settings, arguments.as_of)
