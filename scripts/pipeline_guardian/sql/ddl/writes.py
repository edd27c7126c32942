"""Reads a statement that changes rows, or starts a job, as a change."""

import re

from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.names import Name, parse_name
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.sql.ddl.subjects import in_full

_PART = r'(?:"(?:[^"]|"")++"|[\w$]++)'
_GAP = r"(?:\s++|(?:--|//)[^\n]*+|/\*.*?\*/)"
# A history is mostly such statements, so only their first words are read.
_OPENING = regex(
    rf"""{_GAP}*+(?P<verb>INSERT{_GAP}++OVERWRITE|INSERT|MERGE|UPDATE|DELETE|TRUNCATE|COPY|CALL|EXECUTE{_GAP}++TASK)
    {_GAP}++(?:(?:ALL|INTO|FROM|TABLE|IF|EXISTS){_GAP}++)*+
    (?:IDENTIFIER\s*+\(\s*+')?(?P<name>{_PART}(?:\.{{1,2}}{_PART})*+)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_DOMAINS = {"CALL": Domain.PROCEDURE, "EXECUTE": Domain.TASK}


def opening_of_a_write(text: str) -> tuple[str, str] | None:
    """Its verb, and its object's name as it was typed."""
    if (found := _OPENING.match(text)) is None:
        return None
    verb = found["verb"].upper()
    return "OVERWRITE" if verb.endswith("OVERWRITE") else "EXECUTE" if verb.endswith("TASK") else verb, found["name"]


def read_write(verb: str, typed_name: str, scope: Name) -> Change | None:
    domain, name = _DOMAINS.get(verb, Domain.TABLE), parse_name(typed_name)
    action = Action.EXECUTE if verb in _DOMAINS else Action[verb]
    return Change(action, domain, in_full(name, domain, scope)) if name else None
