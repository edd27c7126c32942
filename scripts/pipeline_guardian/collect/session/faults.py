"""The ways in which a collection, or one of its statements, fails."""

from msgspec import Struct

from pipeline_guardian.evidence.datasets.sources import SqlTemplate

_DENIED = (2003, 2043, 3001)
_NO_WAREHOUSE = (606, 90073)
# By the client, and by Snowflake.
_TIMED_OUT = (604, 630)
_INTERNAL_ERROR = 603


class SetupError(Exception):
    """The connection's settings or the scope are wrong. The message says how to mend them."""


class ConnectionLost(Exception):
    """Nothing more can be sent."""


class Unreachable(Exception):
    """One request got no answer."""


class Refused(Exception):
    """One statement failed, and the session lives on."""

    def __init__(self, code: int | None, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    @property
    def needs_warehouse(self) -> bool:
        return self.code in _NO_WAREHOUSE

    @property
    def denied(self) -> bool:
        return self.code in _DENIED or self.needs_warehouse or "not authorized" in self.message

    @property
    def timed_out(self) -> bool:
        return self.code in _TIMED_OUT

    @property
    def may_pass(self) -> bool:
        """It says nothing about the role or the account, so the next try may work."""
        return self.code in (None, _INTERNAL_ERROR) or self.timed_out


class Problem(Struct, eq=False):
    """It reaches the receipt as an error, and fails the gate, unless it is excused."""

    statement: SqlTemplate
    # None when the statement worked, and its rows are not all that there are.
    refusal: Refused | None
    # Why they are not, if no row limit was hit.
    shortfall: str | None = None
    remedy: str | None = None
    # The same rows were read another way, or the diagnosis is whole without them.
    excused: bool = False

    @property
    def denied(self) -> bool:
        return self.refusal.denied if self.refusal else self.shortfall is not None
