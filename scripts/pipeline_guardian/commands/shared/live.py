"""The arguments that name a live account and a scope, and the collection that they ask for."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from pipeline_guardian.collect.scope import Scope
from pipeline_guardian.collect.session.faults import ConnectionLost, SetupError
from pipeline_guardian.commands.shared.errors import CommandError, Exit
from pipeline_guardian.commands.shared.output import note
from pipeline_guardian.evidence.formats.settings import read_settings
from pipeline_guardian.model.names import Name, parse_name
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import Instant, parse_duration
from pipeline_guardian.model.timestamps import parse_time

if TYPE_CHECKING:
    from argparse import _ArgumentGroup

    from pipeline_guardian.commands.shared.account import Account, ChangedObjects

_SCOPE_FLAGS = ("database", "schema", "since", "until", "role", "warehouse")
_TIMEOUT, _ROW_BUDGET = 120, 100_000


class LiveAccount(Struct, frozen=True):
    """A connection that is not yet open, and what was asked of it."""

    connection: str | None
    scope: Scope
    role: str | None = None
    warehouse: str | None = None
    timeout: int = _TIMEOUT

    def within(self, given_settings: Mapping[str, Any]) -> "LiveAccount":
        """Databases or objects on the command line overrule the databases of the settings."""
        settings, scope = read_settings(given_settings), self.scope
        if scope.whole_account:
            scope = replace(scope, containers=settings.databases)
        return replace(self, scope=replace(scope, excluded=settings.excluded))

    @contextmanager
    def logged_in(self) -> Iterator["Account"]:
        from pipeline_guardian.commands.shared.account import log_in

        if self.timeout < 1:
            raise CommandError("--timeout: give a number of seconds, 1 or more.")
        try:
            with log_in(self.connection, role=self.role, warehouse=self.warehouse, timeout=self.timeout) as account:
                yield account
        except SetupError as error:
            raise CommandError(str(error), redacted=True) from None
        except ConnectionLost as error:
            raise CommandError(f"nothing was collected, because {error}", Exit.NOT_ESTABLISHED, redacted=True) from None

    def collect(self, about_to_change: "ChangedObjects | None" = None) -> dict[str, Any]:
        with self.logged_in() as account:
            return unless_empty(account.collect(self.scope, note, about_to_change))


def add_connection_arguments(parser: ArgumentParser) -> "_ArgumentGroup":
    live = parser.add_argument_group("a live account")
    live.add_argument("-c", "--connection", metavar="NAME", help="a connection that `snow` knows")
    live.add_argument("--role", help="in place of the connection's role")
    live.add_argument("--warehouse", help="in place of the connection's warehouse")
    live.add_argument(
        "--timeout", type=int, default=_TIMEOUT, metavar="SECONDS", help="for each statement; default: %(default)s"
    )
    live.add_argument("--database", action="append", default=[], metavar="NAME", help="repeatable; default: all")
    live.add_argument("--schema", action="append", default=[], metavar="NAME", help="DB.SCHEMA, or in each --database")
    parser.set_defaults(object=[], since=None, until=None, row_budget=_ROW_BUDGET)
    return live


def add_live_arguments(parser: ArgumentParser) -> None:
    live = add_connection_arguments(parser)
    live.add_argument("--object", action="append", metavar="NAME", help="it, and all up- and downstream")
    live.add_argument("--since", metavar="24h|TIME", help="the start of the history; default: 7d")
    live.add_argument("--until", metavar="TIME", help="the end of the history; default: now")
    live.add_argument(
        "--row-budget", type=int, metavar="ROWS", help="past it, a history is rolled up; default: %(default)s"
    )


def live_account(arguments: Namespace) -> LiveAccount:
    scope = read_scope(
        arguments.database, arguments.schema, arguments.object, arguments.since, arguments.until, arguments.row_budget
    )
    return LiveAccount(arguments.connection, scope, arguments.role, arguments.warehouse, arguments.timeout)


def live_account_if_any(arguments: Namespace) -> LiveAccount | None:
    if arguments.connection:
        return live_account(arguments)
    if flag := next((flag for flag in _SCOPE_FLAGS if getattr(arguments, flag)), None):
        raise CommandError(f"--{flag} applies to a live account. Add -c NAME, or leave it out.")
    return None


def read_name(flag: str, text: str, longest: int) -> Name:
    name = parse_name(text)
    if name is None or len(name) > longest:
        raise CommandError(f"{flag}: {text!r} is not such a name. Put a part with odd characters in double quotes.")
    return name


def _time(flag: str, text: str | None) -> Instant | None:
    try:
        return parse_time(text)[0] if text else None
    except ValueError:
        raise CommandError(f"{flag}: not a time. Write 2026-03-10T09:00:00Z, or for --since 90m, 24h or 7d.") from None


def _containers(databases: list[Name], schemas: list[Name]) -> tuple[Name, ...]:
    bare = [schema for schema in schemas if len(schema) == 1]
    if bare and not databases:
        raise CommandError("--schema: which database is it in? Write DB.SCHEMA, or add --database.")
    qualified: list[Name] = [schema for schema in schemas if len(schema) == 2]
    qualified += (database + schema for database in databases for schema in bare)
    whole = [database for database in databases if not any(schema[:1] == database for schema in qualified)]
    return tuple(dict.fromkeys([*whole, *qualified]))


def read_scope(
    databases: Sequence[str],
    schemas: Sequence[str] = (),
    objects: Sequence[str] = (),
    since: str | None = None,
    until: str | None = None,
    row_budget: float = _ROW_BUDGET,
) -> Scope:
    length = parse_duration(since or "7d")
    return Scope(
        _containers(
            [read_name("--database", text, 1) for text in databases],
            [read_name("--schema", text, 2) for text in schemas],
        ),
        tuple(read_name("--object", text, 3) for text in objects),
        length=length or 0.0,
        start=None if length else _time("--since", since),
        end=_time("--until", until),
        row_budget=row_budget,
    )


def unless_empty(receipt: dict[str, Any]) -> dict[str, Any]:
    for error in receipt["errors"]:
        note(f"{error['dataset']}: {error['message']}" if error["dataset"] else error["message"])
    if receipt["errors"] and not receipt["row_count"]:
        raise CommandError(
            "nothing could be collected. See the errors above, and run: pipeline-guardian doctor", Exit.NOT_ESTABLISHED
        )
    return receipt


def was_cut_short(receipt: dict[str, Any]) -> bool:
    return any(error["dataset"] is None for error in receipt["errors"])
