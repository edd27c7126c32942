"""Reads the statement above a result, which may say what the result leaves out."""

import re

from pipeline_guardian.evidence.formats.pastes.lines import Lines
from pipeline_guardian.model.names import Name, name_as_given
from pipeline_guardian.model.patterns import regex

_STATEMENT = regex(r"\bSELECT\s[\s\S]*?(?:\bFROM\b|\$|\()|\bSHOW\s+\w+S\b|\bCOPY\s+INTO\b|\bSHOW\s+\w+ \w+S\b", re.I)
_OPENS_A_SELECT = regex(r"(?:\S{1,200}>)?\s*SELECT\b(?!.*(?:\bFROM\b|;))", re.IGNORECASE)
_FROM = regex(r"\s*FROM\b|.*\sFROM\s+(?:TABLE\b|\w+\.)", re.IGNORECASE)
_SELECT_LIST = regex(r"\bSELECT\s([^()*;]{1,2000}?)\sFROM\b", re.IGNORECASE)
_OPENS_A_STATEMENT = regex(r"\s*+(?:SELECT|SHOW|INSERT INTO|COPY INTO|ALTER|EXECUTE)\s+[^\s,;|]", re.IGNORECASE)
_ASKS_FOR_EVIDENCE = regex(r"(?:^|>)\s*+SHOW\s+\w|\.\w++(?<=_HISTORY)|SYSTEM\$PIPE_STATUS", re.I | re.M)
_ERROR = regex(r"\s*+(?:\d{6} \(\w{5}\):|SQL (?:access control|compilation) error)")
_IN_DATABASE = regex(r"\b(?:DATABASE_NAME|TABLE_CATALOG_NAME)\s*=>?\s*'([^']+)'", re.IGNORECASE)
_IN_SCHEMA = regex(r"\b(?:TABLE_)?SCHEMA_NAME\s*=>?\s*'([^']+)'", re.IGNORECASE)
_STRAIGHT = str.maketrans("\u2018\u2019", "''")
_LONGEST_LIST = 40
PIPE_STATUS_CALL = regex(r"SYSTEM\$PIPE_STATUS\s*\(\s*'((?:[^']|'')+)'", re.IGNORECASE)
_NAMED_BY = {
    "pipe_status": PIPE_STATUS_CALL.pattern,
    "copy_history": r"""\bTABLE_NAME\s*=>?\s*'([^']+)'|\bCOPY\s+INTO\s+((?:"[^"]+"|[\w$.])+)\s*(?:\(|FROM\b)""",
    "task_history": r"\b(?:TASK_NAME\s*=>|NAME\s*=)\s*'([^']+)'",
    "dynamic_table_refresh_history": r"\bNAME\s*=>?\s*'([^']+)'",
}


def holds_a_statement(text: str) -> bool:
    return bool(_STATEMENT.search(text))


def end_of_select_list(lines: Lines, start: int) -> int:
    """The columns of a SELECT, on lines of their own, would pass for a header. `start` if none opens here."""
    if _OPENS_A_SELECT.match(lines[start][:2000]):
        for number in range(start + 1, min(start + _LONGEST_LIST, len(lines))):
            if _FROM.match(lines[number][:2000]):
                return number + 1
            if not lines[number].strip() or ";" in lines[number]:
                break
    return start


def selected_columns(statement: str) -> list[str]:
    """The names that the last plain SELECT gives its columns."""
    lists = _SELECT_LIST.findall(statement)
    return [term.split()[-1].rpartition(".")[2] for term in lists[-1].split(",") if term.strip()] if lists else []


def objects_named_in(statement: str, dataset: str) -> list[Name]:
    """The objects that these statements ask about, each once, in their order."""
    calls = re.finditer(_NAMED_BY[dataset], statement.translate(_STRAIGHT), re.IGNORECASE)
    names = list(dict.fromkeys(name_as_given(call[call.lastindex or 0].replace("''", "'")) for call in calls))
    if len(names) == 1 == len(names[0]):
        databases, schemas = (set(pattern.findall(statement)) for pattern in (_IN_DATABASE, _IN_SCHEMA))
        if len(schemas) == 1:
            return [(*(databases if len(databases) == 1 else ()), *schemas, *names[0])]
    return names


def opens_a_statement(line: str) -> bool:
    return bool(_OPENS_A_STATEMENT.match(line))


def asks_for_evidence(text: str) -> bool:
    return bool(_ASKS_FOR_EVIDENCE.search(text))


def is_a_refusal(line: str, above: list[str]) -> bool:
    """Whether Snowflake answered a request for evidence, in the lines `above`, with this error."""
    return bool(_ERROR.match(line) and above and asks_for_evidence("\n".join(above[-_LONGEST_LIST:])))
