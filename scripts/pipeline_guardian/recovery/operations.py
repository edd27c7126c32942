"""What a step does, as data. `blocks` turns it into SQL, and a plain text stands for one statement."""

from collections.abc import Sequence

from msgspec import Struct


class Query(Struct, frozen=True):
    """A SELECT of one value."""

    select: str
    # The SHOW or LIST whose result it reads, as LAST_RESULT.
    after: str | None = None


LAST_RESULT = "TABLE(RESULT_SCAN(LAST_QUERY_ID()))"

# A text is an expression on the block's variables.
Value = Query | str


class Set(Struct, frozen=True):
    variable: str
    type: str
    value: Value


class If(Struct, frozen=True):
    test: Value
    then: "Sequence[Operation]"
    otherwise: "Sequence[Operation]" = ()


class Stop(Struct, frozen=True):
    """Ends the whole fix with an error if the test holds."""

    name: str
    test: Value
    message: str


class Wait(Struct, frozen=True):
    """Waits a few minutes at most, for as long as the test holds."""

    test: Query


class Transaction(Struct, frozen=True):
    operations: "Sequence[Operation]"


class Loop(Struct, frozen=True):
    """Each row of the query sets the variables that have its columns' names."""

    rows: Query
    variables: tuple[tuple[str, str], ...]
    operations: "Sequence[Operation]"


class Attempt(Struct, frozen=True):
    """`on_error` can read SQLERRM, and RAISE passes the error on."""

    operations: "Sequence[Operation]"
    on_error: "Sequence[Operation]"


class DynamicSql(Struct, frozen=True):
    """A statement with the text of one of the block's variables in it."""

    before: str
    variable: str
    after: str = ""


class Tell(Struct, frozen=True):
    """Adds to what the block returns. A count, if there is one, takes the place of the last {}."""

    text: str
    count: str | None = None


class Note(Struct, frozen=True):
    """A comment. It holds no name and no quote, so that pseudonyms need not read it."""

    text: str


Operation = str | Note | Set | If | Stop | Wait | Transaction | Loop | Attempt | DynamicSql | Tell


def wait_or_stop(name: str, test: Query, message: str) -> list[Operation]:
    return [Wait(test), Stop(name, test, message)]
