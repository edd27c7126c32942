"""Picks the scanner for a procedure's language."""

import re
from collections.abc import Mapping, Sequence

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Procedure
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import Script, Statement, Verb
from pipeline_guardian.sql.clauses import parameter_names, scan_signature
from pipeline_guardian.sql.scanner import scan

_LANGUAGE_NOT_READ = "it calls a procedure in a language other than SQL, JavaScript or Python"
_DEFINES = regex(r"^[ \t]*+def \w++\(", re.MULTILINE)
_LANGUAGES = ("SQL", "JAVASCRIPT", "PYTHON")


def language_of(text: str, stated: str | None) -> str | None:
    """None for a language that no scanner reads."""
    language = (stated or ("JAVASCRIPT" if "sqlText" in text else "PYTHON" if _DEFINES.search(text) else "SQL")).upper()
    return language if language in _LANGUAGES else None


def scan_procedure(text: str, stated: str | None, scope: Name, arguments: Mapping[str, str] | None = None) -> Script:
    """`arguments` are the texts that a call passes. They are followed in SQL and JavaScript."""
    match language_of(text, stated):
        case "SQL":
            return scan(text, scope, arguments)
        case "JAVASCRIPT":
            from pipeline_guardian.sql.procedures.javascript import scan_javascript

            return scan_javascript(text, scope, arguments)
        case "PYTHON":
            from pipeline_guardian.sql.procedures.python import scan_python

            return scan_python(text, scope)
    return (Statement(Verb.OTHER, unknowns=(_LANGUAGE_NOT_READ,)),)


def read_procedure(
    name: Name, signature: str | None, code: str | None, language: str | None, owner: str | None = None
) -> Procedure:
    return Procedure(
        name,
        scan_signature(signature) if signature else None,
        scan_procedure(code, language, name[:-1]) if code else None,
        owner,
        parameter_names(signature or ""),
        code,
        language_of(code or "", language),
    )


def arguments_of(procedure: Procedure, literals: Sequence[tuple[str, str]]) -> dict[str, str]:
    """By the name of each parameter. A literal is keyed by its parameter's name, or by its position."""
    by_position = {str(position): name for position, name in enumerate(procedure.parameters)}
    return {by_position.get(key, key): text for key, text in literals}
