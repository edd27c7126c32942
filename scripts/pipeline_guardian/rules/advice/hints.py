"""The usual fix for each of Snowflake's messages that has one of its own. {name} stands for the object."""

import re

from pipeline_guardian.model.failures import Failure

_ON_ERROR = " ON_ERROR decides whether one bad row costs the whole file."
_FOR_A_LOAD = {
    r"(?:delimiter|columns in file|end of record|utf8).{0,300}File '[^']*\.(?:json|parquet|avro|orc|xml)\b": (
        "Add a PATTERN, or end the path with a slash, so that {name} takes only its own type of file."
    ),
    r"max lob size|document is too large|exceeds? (?:the )?max": (
        "Split the oversize value, or set STRIP_OUTER_ARRAY = TRUE if the file is one JSON array." + _ON_ERROR
    ),
    r"utf-?8|invalid (?:byte|character)": (
        "Set ENCODING in the file format of {name} to the files' own, or REPLACE_INVALID_CHARACTERS = TRUE."
    ),
    r"instead of (?:field|record) delimiter|matching enclosing character|end of record reached": (
        "Set FIELD_OPTIONALLY_ENCLOSED_BY, ESCAPE and ESCAPE_UNENCLOSED_FIELD in the file format of {name} to match how"
        " the files quote their fields." + _ON_ERROR
    ),
    r"number of columns in file": (
        "If the files have gained or lost a column, change the table, or load by name with MATCH_BY_COLUMN_NAME and"
        " ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE. If a value holds the delimiter, set FIELD_OPTIONALLY_ENCLOSED_BY."
    ),
    r"(?:date|time|timestamp) \S+ is not recognized": (
        "Set DATE_FORMAT, TIME_FORMAT or TIMESTAMP_FORMAT in the file format of {name}, or NULL_IF for a filler value."
        " If only a few rows are wrong, have them corrected." + _ON_ERROR
    ),
    r"(?:numeric|boolean) value \S+ is not recognized": (
        "Have the bad values corrected. If they are fillers or are quoted, set NULL_IF, EMPTY_FIELD_AS_NULL or"
        " FIELD_OPTIONALLY_ENCLOSED_BY in the file format of {name}." + _ON_ERROR
    ),
    r"too long|length limit": "Widen the column, or set TRUNCATECOLUMNS = TRUE to cut the values." + _ON_ERROR,
    r"one and only one column": "Load into one VARIANT column, or set MATCH_BY_COLUMN_NAME on the COPY of {name}.",
}
_FOR_ANYTHING = {
    r"out of memory|insufficient memory|memory limit|disappeared worker|error 300005": (
        "Run {name} on a larger warehouse, since it most likely ran out of memory. A dynamic table can have an"
        " INITIALIZATION_WAREHOUSE for its first refresh alone."
    ),
    r"too long and would be truncated|length limit": "Widen the column that {name} writes, or shorten the values.",
    r"out of (?:representable )?range": "Widen the number column or cast in {name}, or correct the values.",
    r"division by zero": "Guard the division in {name} with NULLIF or DIV0, or correct the rows.",
    r"is not recognized|failed to cast|can't parse": (
        "Have the bad values corrected, or change {name} to convert with TRY_CAST or a TRY_TO function and set such"
        " rows aside."
    ),
    r"single-row subquery returns more": "Make the subquery in {name} return one row, or turn it into a join.",
    r"unsupported statement type .{0,20}(?:temporary|use|show|alter_session)": (
        "An owner's rights procedure cannot run this statement. Make it EXECUTE AS CALLER, or do without: a transient"
        " table can stand in for a temporary one."
    ),
    r"did not match the desired statement count": "Wrap the statements of {name} in BEGIN ... END, or in a procedure.",
    r"does not have a current (?:database|schema)": "Give the names in {name} their database and schema.",
    r"column (?:'[^']*'|\S+) already exists": (
        "Keep the column, which may hold data. Make {name} add a column only if it is missing: use ADD COLUMN IF NOT"
        " EXISTS, in a statement of its own for each column. A column with a DEFAULT or a key cannot be added so: look"
        " for it in INFORMATION_SCHEMA.COLUMNS first, in the letter case that it is stored in."
    ),
    r"(?:object|table|view|stream|stage|schema) (?:'[^']*'|\S+) already exists": (
        "Make {name} create the object with IF NOT EXISTS, or give it a name that is free. Use OR REPLACE only if each"
        " run is meant to discard what the object holds."
    ),
    r"insert value list does not match": "Name the columns in the INSERT of {name}, in place of SELECT *.",
    r"view definition for .{0,300} declared": "Recreate the view, whose source has gained or lost a column.",
}


def hint_for(failure: Failure, *, loads_files: bool) -> str | None:
    is_a_load = loads_files or "File '" in failure.message
    hints = {**(_FOR_A_LOAD if is_a_load else {}), **({} if loads_files else _FOR_ANYTHING)}
    return next((hint for pattern, hint in hints.items() if re.search(pattern, failure.message, re.IGNORECASE)), None)
