"""Types, values and results, and how each is written in DuckDB's SQL."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import available_timezones

from .errors import SqlError

LTZ = "TIMESTAMP WITH TIME ZONE"
_DUCK_TYPES = {
    "NUMBER|DECIMAL|NUMERIC|INT|INTEGER|BIGINT|SMALLINT": "BIGINT",
    "VARCHAR|STRING|TEXT": "VARCHAR",
    "FLOAT|DOUBLE": "DOUBLE",
    "BOOLEAN": "BOOLEAN",
    "DATE": "DATE",
    "TIMESTAMP|TIMESTAMP_?NTZ|DATETIME": "TIMESTAMP",
    "TIMESTAMP_?L?TZ": LTZ,
}
_SNOWFLAKE_TYPES = {"VARCHAR": "TEXT", "DOUBLE": "FLOAT", "TIMESTAMP": "TIMESTAMP_NTZ", LTZ: "TIMESTAMP_LTZ"}
_zones = cache(available_timezones)


class Type(NamedTuple):
    duck: str
    length: int | None = None

    @property
    def name(self):
        return "NUMBER" if re.search("INT(EGER)?$|^DECIMAL", self.duck) else _SNOWFLAKE_TYPES.get(self.duck, self.duck)

    def cast(self, sql):
        if self.duck == LTZ:
            return f"sf_instant({sql})"
        if self.duck == "TIMESTAMP":
            return f"sf_wall({sql})"
        if self.duck == "VARCHAR":
            return f"sf_fit(sf_text({sql}), {self.length})" if self.length else f"sf_text({sql})"
        return f"CAST({sql} AS {self.duck})"


@cache
def type_named(text):
    name, size, scale = re.fullmatch(r"(.*?)(?:\((\d+)(?:,(\d+))?\))?", "".join(text.upper().split())).groups()
    duck = next((duck for names, duck in _DUCK_TYPES.items() if re.fullmatch(names, name)), None)
    if duck is None or ("TIME" in duck and int(size or 9) < 3):
        raise NotImplementedError(f"the type {text}")
    if duck == "BIGINT" and size and (int(size) < 19 or int(scale or 0)):
        return Type(f"DECIMAL({size},{scale or 0})")
    return Type(duck, int(size) if size and duck == "VARCHAR" else None)


class Value(NamedTuple):
    data: object
    duck: str = "VARCHAR"
    own_offset: bool = False  # a TIMESTAMP_TZ, of which only the instant is kept

    @property
    def sql(self):
        if self.data is None:
            return f"CAST(NULL AS {self.duck})"
        text = quote(_text(self.data))
        return text if self.duck == "VARCHAR" else f"CAST({text} AS {self.duck})"


@dataclass
class Result:
    columns: list
    rows: list
    types: list
    affected: int | None = None
    hollow: frozenset = frozenset()  # documented columns that the model leaves NULL
    partial: bool = False  # Snowflake has more columns than these

    @property
    def sql(self):
        cells = [[None if cell is None else _text(cell) for cell in row] for row in self.rows]
        pairs = enumerate(zip(self.columns, self.types, strict=True), 1)
        typed = ", ".join(f"CAST(r[{index}] AS {duck}) AS {identifier(name)}" for index, (name, duck) in pairs)
        rows = f"""from_json({quote(json.dumps(cells))}, '[["VARCHAR"]]')"""
        return f"(SELECT {typed} FROM (SELECT unnest({rows}) AS r))"


def status(message="Statement executed successfully.", column="status"):
    return Result([column], [(message,)], ["VARCHAR"])


def _text(data):
    return data.isoformat() if isinstance(data, datetime) else str(data)


def quote(text):
    return "'" + text.replace("'", "''") + "'"


def encode(name):
    """DuckDB ignores case even in quotes, so small letters are marked. A bare # begins the model's own names."""
    return re.sub(r"[a-z^#]", r"^\g<0>", name)


def decode(name):
    return re.sub(r"\^(.)", r"\1", name.removeprefix("#"))


def identifier(name):
    return '"' + encode(name).replace('"', '""') + '"'


def checked_zone(name):
    if name not in _zones():
        raise SqlError(f"Unknown timezone: '{name}'")
    return name
