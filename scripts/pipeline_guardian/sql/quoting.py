"""Puts a name or a text into SQL so that it stays a name or a text."""

from pipeline_guardian.model.names import Name, quoted
from pipeline_guardian.model.times import Instant, iso

# A string or a quoted name, for a pattern that must leave those alone.
QUOTED = r"""'(?:[^'\\]|\\[\s\S]|'')*+'|"(?:[^"]|"")*+\""""


def identifier(name: Name) -> str:
    return ".".join(map(quoted, name))


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def timestamp(instant: Instant) -> str:
    """To the millisecond, as Time Travel is."""
    seconds, milliseconds = divmod(round(instant * 1000), 1000)
    text = f"{iso(seconds)[:-1]}.{milliseconds:03}Z" if milliseconds else iso(seconds)
    return f"CAST('{text}' AS TIMESTAMP_LTZ)"
