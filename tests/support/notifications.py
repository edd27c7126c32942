"""An incident's start and end, and the secrets of those who are told."""

from tests.support.builders import BAD_COLUMN, broken, bundle, run

SECRET, KEY = "T000/B000/s3cr3tpath", "0123456789abcdef0123456789abcdef"
BROKEN = bundle(broken(BAD_COLUMN))
MENDED = bundle(broken(BAD_COLUMN), run("T", -55), at=-60)


def actions(events):
    return [event["event_action"] for event in events]


def many_broken(count):
    return [broken(f"invalid identifier 'C{n}'", f"INSERT INTO o{n} SELECT 1", f"T{n}") for n in range(count)]
