"""Snowflake's date and time functions in DuckDB's SQL. `render` turns an argument into SQL, and may do so only once.

DuckDB has no TIMESTAMP_TZ. Within one expression it is followed as a wall clock and an offset in seconds.
"""

import re
from datetime import datetime

from sqlglot import exp

from .values import quote

_DATE_UNITS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY")
_UNITS = (*_DATE_UNITS, "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND")
_TRUNCATIONS = (exp.TimestampTrunc, exp.DateTrunc)
_ADDITIONS = (exp.DateAdd, exp.TimeAdd, exp.TimestampAdd)
_ELEMENTS = {"YYYY": "%Y", "MM": "%m", "DD": "%d", "HH24": "%H", "MI": "%M", "SS": "%S", "FF3": "%g", "FF6": "%f"}


def _unit(node):
    if (unit := node.text("unit").upper()) not in _UNITS:
        raise NotImplementedError(f"the date part {unit}")
    return unit


def _operand(node, render):
    return f"sf_wall({render(node)})" if node.is_string else render(node)


def _moved(node, sql, render):
    if isinstance(node, _TRUNCATIONS):
        return f"date_trunc('{_unit(node)}', {sql})"
    count = f"CAST({render(node.expression)} AS {'INTEGER' if _unit(node) in _DATE_UNITS else 'BIGINT'})"
    return f"({sql} + to_{_unit(node).lower()}s({count}))"


def _origin(node):
    while isinstance(node, (*_TRUNCATIONS, *_ADDITIONS, exp.Paren)):
        node = node.this
    return node


def _converts(node):
    return isinstance(node, exp.ConvertTimezone) and not node.args.get("source_tz")


def has_own_offset(node):
    origin = _origin(node)
    target = origin.args.get("to") or origin.args.get("target_type")
    return _converts(origin) or bool(target and target.is_type("timestamptz"))


def _wall_and_offset(node, render):
    if isinstance(node, exp.Paren):
        return _wall_and_offset(node.this, render)
    if isinstance(node, _TRUNCATIONS + _ADDITIONS):
        wall, offset = _wall_and_offset(node.this, render)
        return _moved(node, wall, render), offset
    if _converts(node):
        instant = f"sf_instant({render(node.args['timestamp'])})"
        wall = f"timezone({render(node.args['target_tz'])}, {instant})"
        return wall, f"CAST(epoch({wall}) - epoch({instant}) AS BIGINT)"
    if isinstance(node, exp.Cast) and node.this.is_string and re.search(r":\d\d.*(Z|[+-][\d:]{4,5})$", node.this.name):
        moment = datetime.fromisoformat(re.sub(" (?=[Z+-])", "", node.this.name))
        return f"TIMESTAMP '{moment.replace(tzinfo=None)}'", f"{moment.utcoffset().total_seconds():.0f}"
    raise NotImplementedError(f"the offset of the TIMESTAMP_TZ {node.sql('snowflake')}")


def wall_clock(node, render):
    """The argument of something that reads the time of day or the date."""
    if has_own_offset(node):
        return _wall_and_offset(node, render)[0]
    _origin(node).meta["needs_offset"] = True
    return render(node)


def _formatted(node, render):
    if has_own_offset(node.this):
        wall, offset = _wall_and_offset(node.this, render)
    else:
        sql = wall_clock(node.this, render)
        wall, offset = f"sf_wall({sql})", f"CAST(epoch(sf_wall({sql})) - epoch(sf_instant({sql})) AS BIGINT)"
    pattern, pieces = node.args["format"], []
    # sqlglot has already put the format into strftime's terms where it could tell that the argument is a time.
    known = isinstance(node, exp.TimeToStr)
    text = pattern.name.replace("%f_three", "%g").replace("%f_six", "%f") if pattern.is_string else "?"
    for piece in re.findall(rf'"[^"]*"|%:?.|TZH:?TZM|{"|".join(_ELEMENTS)}|.', text):
        if piece in _ELEMENTS or (known and piece in _ELEMENTS.values()):
            pieces.append(f"strftime({wall}, '{_ELEMENTS.get(piece, piece)}')")
        elif piece in ("TZH:TZM", "TZHTZM", "%:z", "%z"):
            pieces.append(f"sf_offset({offset})" if ":" in piece else f"replace(sf_offset({offset}), ':', '')")
        elif piece[0] in '"-:./ TZ':
            pieces.append(quote(piece.strip('"')))
        else:
            raise NotImplementedError(f"the format {pattern.sql('snowflake')}")
    return f"({' || '.join(pieces)})"


def _parsed(node, render):
    pattern = node.args["format"].name.replace("TZD", "%Z").replace("%:z", "%z")
    if not node.args["format"].is_string or re.search("[A-Za-z]", re.sub('%.|"[^"]*"|GMT', "", pattern)):
        raise NotImplementedError(f"the format in {node.sql('snowflake')}")
    # Without a zone element the text is read in the session's zone, whatever letters it ends in.
    zoned = node.args.get("target_type") and node.args["target_type"].is_type("timestamptz", "timestampltz")
    pattern = quote(pattern.replace('"', ""))
    return f"CAST(strptime({render(node.this)}, {pattern}) AS {'TIMESTAMPTZ' if zoned else 'TIMESTAMP'})"


def _check_offset_is_not_kept(node):
    while isinstance(node.parent, (*_TRUNCATIONS, *_ADDITIONS, exp.Paren, exp.Alias)):
        node = node.parent
    if not isinstance(node.parent, exp.Predicate | exp.Cast | exp.DateDiff | None) and not node.meta.get("shown"):
        raise NotImplementedError("the offset of CONVERT_TIMEZONE(zone, time) beyond a cast or a comparison")


def translate(node, render):
    """The SQL for a date or time function, or None for any other node."""
    if isinstance(node, _TRUNCATIONS + _ADDITIONS) or _converts(node):
        if _converts(_origin(node)):
            _check_offset_is_not_kept(node)
        if isinstance(node, _ADDITIONS) and _unit(node) not in _DATE_UNITS:
            return _moved(node, _operand(node.this, render), render)
        if has_own_offset(node):
            wall, offset = _wall_and_offset(node, render)
            return f"timezone('UTC', {wall} - to_seconds({offset}))"
        sql = _operand(node.this, lambda operand: wall_clock(operand, render))
        return f"cast_to_type({_moved(node, sql, render)}, {sql})"
    match node:
        case exp.ConvertTimezone():
            wall = f"sf_wall({wall_clock(node.args['timestamp'], render)})"
            return f"timezone({render(node.args['target_tz'])}, timezone({render(node.args['source_tz'])}, {wall}))"
        case exp.DateDiff():
            return f"date_diff('{_unit(node)}', {_operand(node.expression, render)}, {_operand(node.this, render)})"
        case exp.ToChar() | exp.TimeToStr() if node.args.get("format"):
            return _formatted(node, render)
        case exp.StrToTime():
            return _parsed(node, render)
        case exp.UnixToTime():
            raise NotImplementedError("a timestamp from a number")
    return None
