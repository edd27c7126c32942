"""Redacts rows before they are sealed, and counts what it removed."""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Container
from functools import cache, partial
from typing import assert_never

from pipeline_guardian.collect.session.gate import ResultRow
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import Holds
from pipeline_guardian.evidence.datasets.pipes import STATUS_FIELDS
from pipeline_guardian.evidence.history.load_faults import load_fault
from pipeline_guardian.evidence.privacy.errors import redacted_error
from pipeline_guardian.evidence.privacy.labels import safe_label, without_secrets
from pipeline_guardian.evidence.privacy.return_values import returned_failure
from pipeline_guardian.evidence.privacy.value_shapes import MASK, holds_a_shaped_value
from pipeline_guardian.evidence.rows import Origin, Row, keyed_index
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.sql.clauses import scan_condition, scan_option, scan_query
from pipeline_guardian.sql.ddl.changes import read_changes
from pipeline_guardian.sql.masking.code import mask_code
from pipeline_guardian.sql.masking.display import dbt_comment, dbt_model_in, displayed
from pipeline_guardian.sql.procedures.languages import language_of, scan_procedure
from pipeline_guardian.sql.scanner import scan

_EMPTY = ("", "null", "N/A")
_ANY_SCOPE = ("D", "S")
_REFRESH_FIELDS = ("executionState", "pendingSnapshotCount")
_SALT = secrets.token_hex()
_STAGE_PATH = regex(r"""(?P<stage>(?<![\w.])@[\w$."]++/)(?P<path>[^\s,;()'"?]++)""")


def _path(text: str) -> str:
    """Two files must not come to look like one."""
    if (safe := safe_label(text)) == text:
        return text
    # There are so few phone and card numbers that a plain hash would give one away.
    salt = _SALT if holds_a_shaped_value(without_secrets(text)) else ""
    return f"{safe}#{short_hash(salt + text.partition('?')[0])[:6]}"


def _returned(text: str, object_names: Container[str]) -> str | None:
    """The redacted error, worded so that it is read back as just as sure."""
    failure = returned_failure(text, object_names)
    if failure is None:
        return None
    again = returned_failure(failure.message)
    if again and again.from_prose == failure.from_prose:
        return failure.message
    return f"{'Possible error' if failure.from_prose else 'Error'}: {failure.message}"


def _definition(text: str) -> str | None:
    text = _STAGE_PATH.sub(lambda found: found["stage"] + _path(found["path"]), text)
    return mask_code(text, "SQL", lambda sql: scan(sql, _ANY_SCOPE))


def masked_query_text(text: str) -> str | None:
    """None if it no longer reads the same."""
    model = dbt_model_in(text)
    masked = displayed(text) + (f" {dbt_comment(model)}" if model else "")
    return masked if _reading(masked) == _reading(text) else None


def _reading(text: str) -> object:
    acts = [(statement.verb, statement.writes) for statement in scan(text, _ANY_SCOPE)[:1]]
    return read_changes(text, _ANY_SCOPE) or acts


def _condition(text: str) -> str:
    return mask_code(text, "SQL", lambda sql: scan_condition(sql, _ANY_SCOPE)) or MASK


def _query(text: str) -> str | None:
    return mask_code(text, "SQL", lambda sql: (scan_query(sql, _ANY_SCOPE), scan_option(sql, "REFRESH_MODE")))


def _signature(text: str) -> str | None:
    return mask_code(text, "SQL", lambda _: None)


def _procedure(text: str, stated: str | None) -> str | None:
    language = language_of(text, stated)
    return mask_code(text, language, lambda code: scan_procedure(code, language, _ANY_SCOPE)) if language else MASK


def _json_object(text: str) -> ResultRow | None:
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _scheduling_state(text: str) -> str:
    state = _json_object(text)
    if state is None:
        return text
    return json.dumps({key: state[key] for key in sorted(state) if "message" not in key.lower()})


def _refresh_status(text: str, object_names: Container[str]) -> str:
    """The rest holds paths, and a summary that the writing engine chose."""
    status = _json_object(text) or {}
    kept = {key: value for key, value in status.items() if key in _REFRESH_FIELDS or key.endswith("Time")}
    if reason := status.get("invalidExecutionStateReason"):
        kept["invalidExecutionStateReason"] = redacted_error(str(reason), object_names=object_names)
    return json.dumps(kept)


def _task_defaults(text: str) -> str:
    """They can hold a comment and a user's name too."""
    return json.dumps({key: value for key, value in (_json_object(text) or {}).items() if key.upper() == "WAREHOUSE"})


def _cleaning(holds: Holds, object_names: Container[str]) -> tuple[str, Callable[[str], str | None]] | None:
    """What the receipt counts such a removal as, and how it is made. None for a value that is kept as it is."""
    match holds:
        case Holds.NAME | Holds.WORD | Holds.TIME | Holds.NUMBER | Holds.DECIMAL | Holds.FLAG | Holds.JSON:
            return None
        case Holds.PROCEDURE | Holds.PIPE_STATUS:  # `Cleaner.clean` needs more than the cell for these
            return None
        case Holds.ANYTHING:
            return "error_values", lambda _: None
        case Holds.ERROR:
            return "error_values", partial(redacted_error, object_names=object_names)
        case Holds.NOTE:
            return "error_values", safe_label
        case Holds.SCHEDULING_STATE:
            return "error_values", _scheduling_state
        case Holds.REFRESH_STATUS:
            return "error_values", partial(_refresh_status, object_names=object_names)
        case Holds.RETURN_VALUE:
            return "return_values", partial(_returned, object_names=object_names)
        case Holds.PATH:
            return "path_secrets", _path
        case Holds.COMPARED:
            return "channels_and_patterns", short_hash
        case Holds.TASK_DEFAULTS:
            return "sql_literals", _task_defaults
        case Holds.SQL:
            return "sql_literals", _definition
        case Holds.QUERY_TEXT:
            return "sql_literals", masked_query_text
        case Holds.CONDITION:
            return "sql_literals", _condition
        case Holds.QUERY:
            return "sql_literals", _query
        case Holds.SIGNATURE:
            return "sql_literals", _signature
        case _:
            assert_never(holds)


class Cleaner:
    def __init__(self, object_names: Container[str]) -> None:
        self.removed: Counter[str] = Counter()
        self._rules = {holds: (rule[0], cache(rule[1])) for holds in Holds if (rule := _cleaning(holds, object_names))}

    def clean(self, dataset: str, row: ResultRow) -> ResultRow:
        """A column that the dataset does not declare is dropped."""
        declared = DATASETS[dataset].kept
        if dataset == "pipes":  # the pattern is about to be blanked in the definition
            row = row | {"pattern": row.get("pattern") or scan_option(row.get("definition") or "", "PATTERN")}
        if dataset == "copy_history" and row.get("first_error_message"):  # its value is about to be redacted
            row = row | {"load_fault": load_fault(Row(row, keyed_index(row, dataset), Origin(dataset), ""))}
        cleaned = {column: row[column] for column in declared if column in row}
        for column, value in cleaned.items():
            holds = declared[column]
            if holds is Holds.PIPE_STATUS:
                cleaned[column] = self._status(_json_object(value or "") or {})
            elif holds is Holds.PROCEDURE and value:
                cleaned[column] = _procedure(value, row.get("procedure_language"))
                self.removed["sql_literals"] += cleaned[column] != value
            elif value is not None:
                cleaned[column] = self._cell(holds, value)
        return cleaned

    def _cell(self, holds: Holds, value: object) -> object:
        if not isinstance(value, str) or value in _EMPTY or (rule := self._rules.get(holds)) is None:
            return value
        counted_as, clean = rule
        cleaned = clean(value)
        self.removed[counted_as] += cleaned != value
        return cleaned

    def _status(self, fields: ResultRow) -> ResultRow:
        kept = [key for key in fields if key in STATUS_FIELDS or key.endswith("Timestamp")]
        plain = {key: fields[key] if isinstance(fields[key], str | int | None) else str(fields[key]) for key in kept}
        return {key: self._cell(STATUS_FIELDS.get(key, Holds.TIME), value) for key, value in plain.items()}
