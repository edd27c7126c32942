"""Reads only the first words of a statement that changes rows, starts a job or defines what holds rows."""

import re
from typing import NamedTuple

from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.names import Name, parse_name
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.sql.ddl.subjects import in_full

_PART = r'(?:"(?:[^"]|"")++"|[\w$]++)'
_NAME = rf"(?:IDENTIFIER\s*+\(\s*+')?({_PART}(?:\.{{1,2}}{_PART})*+)(?:'\s*+\))?"
GAP = r"(?:\s++|(?:--|//)[^\n]*+|/\*.*?\*/)"
# A history is mostly such statements, and parsing each would take too long.
_OPENING = regex(
    rf"""{GAP}*+(?:
        (INSERT|MERGE|UPDATE|DELETE|TRUNCATE|COPY|CALL|EXECUTE(?={GAP}++TASK)){GAP}++(?:(OVERWRITE){GAP}++)?
        (?:(?:ALL|INTO|FROM|TABLE|TASK){GAP}++)*+
        |(CREATE|ALTER|DROP|UNDROP)\s++(?:OR\s++(REPLACE)\s++)?(?:(?:TRANSIENT|EXTERNAL|ICEBERG|TEMP|TEMPORARY)\s++)?
        (TABLE|STREAM|PIPE|VIEW)\s++
    )(IF\s++(?:NOT\s++)?EXISTS\s++)?{_NAME}(?:\s++(?:(REFRESH)\b|(RENAME\s++TO|SWAP\s++WITH)\s++{_NAME}))?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_DOMAINS = {"CALL": Domain.PROCEDURE, "EXECUTE": Domain.TASK}


class Opening(NamedTuple):
    # Its first word, or one that says more: OVERWRITE, REPLACE, REFRESH, ENSURE for CREATE IF NOT EXISTS, and MOVE
    # for a swap.
    verb: str
    # The kind of object, for DDL.
    noun: str | None
    # As they were typed. The other is the new name, or that of the table that it is swapped with.
    name: str
    other: str | None


def opening_of(text: str) -> Opening | None:
    if (found := _OPENING.match(text)) is None:
        return None
    dml, overwrite, ddl, replace, noun, guard, name, refresh, move, other = found.groups()
    verb = (overwrite or replace or dml or refresh or ddl).upper()
    verb = "ENSURE" if guard and verb == "CREATE" else "MOVE" if (move or "").upper().startswith("SWAP") else verb
    return Opening(verb, noun and noun.upper(), name, other)


def read_write(opening: Opening, scope: Name) -> Change | None:
    """None for DDL."""
    domain, name = _DOMAINS.get(opening.verb, Domain.TABLE), parse_name(opening.name)
    if opening.noun or not name:
        return None
    return Change(
        Action.EXECUTE if opening.verb in _DOMAINS else Action[opening.verb], domain, in_full(name, domain, scope)
    )
