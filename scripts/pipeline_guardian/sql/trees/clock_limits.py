"""Reads an expression on the clock, such as an hour ago or yesterday, as a length of time."""

from sqlglot import exp

from pipeline_guardian.model.clock_filters import Limit
from pipeline_guardian.model.times import DAY, Seconds
from pipeline_guardian.sql.literals import TIME_UNITS, interval_length
from pipeline_guardian.sql.trees.nodes import function_name, is_the_clock

UNKNOWN = Limit(None, 0.0)

_PARTS: dict[type, str] = {exp.Week: "WEEK", exp.Month: "MONTH", exp.Quarter: "QUARTER", exp.Year: "YEAR"}


def whole_number(node: exp.Expr) -> int | None:
    node = node.unnest()
    return int(node.to_py()) if node.is_int else None


def unit_of(node: exp.Expr) -> Seconds | None:
    return TIME_UNITS.get(node.text("unit").upper())


def limit_of(node: exp.Expr) -> Limit:
    """How far the expression lies before the clock, or before the column, that it is worked out from."""
    if is_the_clock(node) or isinstance(node, exp.Column):
        return Limit(0.0, DAY if isinstance(node, exp.CurrentDate) else 0.0)
    if (step := _step(node)) is None:
        return UNKNOWN
    operand, added, unit = step
    inner = limit_of(operand)
    return Limit(None if added is None or inner.back is None else inner.back - added, max(inner.unit, unit))


def _step(node: exp.Expr) -> tuple[exp.Expr, Seconds | None, Seconds] | None:
    """Its operand, the time that it adds to that, and the unit that it cuts it to. None if it may give no time."""
    match node:
        case exp.Select(selects=[only]):
            return only, 0.0, 0.0
        case exp.Paren() | exp.Subquery() | exp.Alias():
            return node.this, 0.0, 0.0
        case exp.Cast():
            return node.this, 0.0, DAY if node.is_type("date") else 0.0
        case exp.ConvertTimezone():
            return node.args["timestamp"], 0.0, 0.0
        case exp.DateTrunc() | exp.TimestampTrunc():
            return node.this, 0.0, unit_of(node) or DAY
        case exp.TimeToStr() | exp.ToChar() if "%H" in node.text("format") or "HH" in node.text("format").upper():
            return None
        case exp.TsOrDsToDate() | exp.Date() | exp.TimeToStr() | exp.ToChar():
            return node.this, 0.0, DAY
        case exp.AddMonths():
            return node.this, _times(node.expression, TIME_UNITS["MONTH"]), 0.0
        case exp.Add() | exp.Sub():
            added = _length(node.expression)
            return node.this, added and (added if isinstance(node, exp.Add) else -added), 0.0
        case exp.DateAdd() | exp.TimeAdd() | exp.TimestampAdd():
            return node.this, _times(node.expression, unit_of(node)), 0.0
    if type(node) in _PARTS:
        return node.this, 0.0, TIME_UNITS[_PARTS[type(node)]]
    is_a_conversion = function_name(node).startswith("TO_TIMESTAMP") and node.expressions
    return (node.expressions[0], 0.0, 0.0) if is_a_conversion else None


def _length(amount: exp.Expr) -> Seconds | None:
    """A plain number counts days."""
    if isinstance(amount, exp.Interval):
        return interval_length(f"{amount.name} {amount.text('unit')}")
    return _times(amount, DAY)


def _times(amount: exp.Expr, unit: Seconds | None) -> Seconds | None:
    number = whole_number(amount)
    return None if number is None or unit is None else number * unit
