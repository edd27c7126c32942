"""External stages, their files, and COPY INTO."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from .catalog import Securable
from .dml import wait_to_write
from .errors import SqlError, compilation_error, not_found
from .lexer import name_in, shown
from .storage import Table
from .values import Result, status

_COPY_MEMORY = timedelta(64)
_OUTCOMES = {"Loaded": "LOADED", "Load failed": "LOAD_FAILED", "Partially loaded": "PARTIALLY_LOADED"}


@dataclass(eq=False, kw_only=True)
class Stage(Securable):
    url: str
    file_format: dict

    @property
    def folder(self):
        return self.url.rstrip("/") + "/"


class File(NamedTuple):
    url: str
    text: str
    modified: datetime

    @property
    def size(self):
        return len(self.text.encode())


class Load(NamedTuple):
    file: File
    table: Table
    location: str
    time: datetime
    rows: list
    errors: list
    parsed: int
    pipe: object = None
    received: datetime | None = None

    @property
    def status(self):
        return "Loaded" if not self.errors else "Partially loaded" if self.rows else "Load failed"


class Copy(NamedTuple):
    table: tuple
    stage: Stage
    prefix: str  # the stage's URL and the path after it
    options: dict


def _file_format(cursor):
    def csv():
        return cursor.next("word", "string").upper() == "CSV" or cursor.give_up()

    cursor.expect("(")
    options = cursor.options(TYPE=csv, SKIP_HEADER=cursor.integer, FIELD_DELIMITER=cursor.string)
    cursor.expect(")")
    return options


def create_stage(context, cursor, creation):
    readers = {"URL": cursor.string, "STORAGE_INTEGRATION": cursor.identifier}
    options = cursor.options(**readers, FILE_FORMAT=lambda: _file_format(cursor))
    cursor.end()
    if "URL" not in options:
        raise NotImplementedError("an internal stage")
    if not ((old := context.catalog.in_the_way("STAGE", creation)) and creation.if_missing):
        fields = {"url": options["URL"], "file_format": options.get("FILE_FORMAT", {})}
        context.catalog.add(Stage(**context.catalog.stamp(creation), **fields), old)


def locate(context, reference):
    """The stage that `@stage/path` names, and the prefix of the URLs under it."""
    if not (match := re.fullmatch(r'@((?:"[^"]*"|[^/"%~])+)(?:/(.*))?', reference, re.DOTALL)):
        raise NotImplementedError(f"the location {reference}")
    name = context.catalog.qualified(name_in(match[1]))
    if not (stage := context.catalog.lookup("STAGE", name)):
        raise not_found("STAGE", shown(*name))
    return stage, stage.url if match[2] is None else stage.folder + match[2]


def files_under(account, prefix):
    return [file for url, file in sorted(account.files.items()) if url.startswith(prefix)]


def list_files(context, cursor):
    _, prefix = locate(context, cursor.next("stage", "string"))
    pattern = cursor.options(PATTERN=cursor.string).get("PATTERN", ".*")
    cursor.end()
    rows = [
        (file.url, file.size, hashlib.md5(file.text.encode()).hexdigest(), f"{at:%a}, {at.day} {at:%b %Y %T} GMT")
        for file in files_under(context.account, prefix)
        if re.fullmatch(pattern, file.url) and (at := file.modified)
    ]
    return Result(["name", "size", "md5", "last_modified"], rows, ["VARCHAR", "BIGINT", "VARCHAR", "VARCHAR"])


def read_copy(context, cursor):
    def names():
        cursor.expect("(")
        listed = cursor.listed(cursor.string)
        cursor.expect(")")
        return listed

    def on_error():
        action = cursor.next("word", "string").upper()
        return action if action in ("ABORT_STATEMENT", "SKIP_FILE", "CONTINUE") else cursor.give_up()

    table = context.catalog.qualified(cursor.name())
    cursor.expect("FROM")
    stage, prefix = locate(context, cursor.next("stage", "string"))
    options = cursor.options(
        FILES=names,
        PATTERN=cursor.string,
        FILE_FORMAT=lambda: _file_format(cursor),
        ON_ERROR=on_error,
        FORCE=cursor.boolean,
        LOAD_UNCERTAIN_FILES=cursor.boolean,
    )
    cursor.end()
    return Copy(table, stage, prefix, options)


def _selection(table, rows):
    names = [f"C{index}" for index in range(len(table.columns))]
    values = ", ".join(column.stored(name) for column, name in zip(table.columns, names, strict=True))
    return values, Result(names, rows, ["VARCHAR"] * len(names)).sql


def _error_in(table, rows):
    if widths := {len(row) for row in rows} - {len(table.columns)}:
        counts = f"({min(widths)}) does not match that of the corresponding table ({len(table.columns)})"
        return SqlError(f"Number of columns in file {counts}", 100080)
    try:
        table.account.duck.rows("SELECT {} FROM {}".format(*_selection(table, rows)))
    except SqlError as error:
        return error
    return None


def parse_file(copy, table, file, location):
    file_format = copy.options.get("FILE_FORMAT", copy.stage.file_format)
    lines = file.text.splitlines()[file_format.get("SKIP_HEADER", 0) :]
    cells = (line.split(file_format.get("FIELD_DELIMITER", ",")) for line in lines)
    rows, errors = [[None if cell in ("", r"\N") else cell for cell in row] for row in cells], []
    if _error_in(table, rows):
        checked = [(row, _error_in(table, [row])) for row in rows]
        errors = [error for _, error in checked if error]
        rows = [row for row, error in checked if not error and copy.options.get("ON_ERROR") == "CONTINUE"]
    return Load(file, table, location, table.account.now, rows, errors, len(lines))


def write(transaction, table, loads):
    rows = [row for load in loads for row in load.rows]
    transaction.on_commit.append(lambda: table.account.loads.extend(loads))
    transaction.record(table, rows and table.add(transaction, *_selection(table, rows)))
    return len(rows)


def _bulk_loads(table):
    loads = table.account.loads
    return [load for load in loads if load.table is table and not load.pipe and load.time > table.truncated]


def copied_files(table):
    """What COPY remembers having loaded into the table, by URL and content. It knows nothing of pipes."""
    since = table.account.now - _COPY_MEMORY
    return {load.file[:2] for load in _bulk_loads(table) if load.time >= since and load.status != "Load failed"}


def _chosen(account, copy):
    if "FILES" not in copy.options:
        pattern = copy.options.get("PATTERN", ".*")
        return [file for file in files_under(account, copy.prefix) if re.fullmatch(pattern, file.url)], []
    if len(copy.options["FILES"]) > 1000:
        raise compilation_error("The FILES parameter takes at most 1000 files.")
    urls = dict.fromkeys(copy.prefix + name for name in copy.options["FILES"])  # no slash is put between them
    return [account.files[url] for url in urls if url in account.files], [u for u in urls if u not in account.files]


def copy_into(context, cursor):
    copy = read_copy(context, cursor)
    table, options = context.catalog.find("TABLE", copy.table, "INSERT"), copy.options
    wait_to_write(context, table, locks=False)
    files, missing = _chosen(context.account, copy)
    if not options.get("FORCE"):
        since, copied = context.now - _COPY_MEMORY, copied_files(table)
        first_load = min((load.time for load in context.account.loads if load.table is table), default=context.now)
        takes_old = options.get("LOAD_UNCERTAIN_FILES") or first_load >= since
        files = [file for file in files if file[:2] not in copied and (takes_old or file.modified >= since)]
    loads = [parse_file(copy, table, file, copy.stage.folder) for file in files]
    absent = [SqlError(f"Remote file '{url}' was not found.", 100112) for url in missing]
    errors = absent + [error for load in loads for error in load.errors]
    if errors and options.get("ON_ERROR", "ABORT_STATEMENT") == "ABORT_STATEMENT":
        raise errors[0]
    rows = [(url, "LOAD_FAILED", 0, 0, 1, error.message) for url, error in zip(missing, absent, strict=True)]
    for load in loads:
        first_error = load.errors[0].message if load.errors else None
        rows.append((load.file.url, _OUTCOMES[load.status], load.parsed, len(load.rows), len(load.errors), first_error))
    columns = ["file", "status", "rows_parsed", "rows_loaded", "errors_seen", "first_error"]
    types = ["VARCHAR", "VARCHAR", "BIGINT", "BIGINT", "BIGINT", "VARCHAR"]
    result = Result(columns, rows, types, partial=True) if rows else status("Copy executed with 0 files processed.")
    result.affected = write(context.transaction, table, loads)
    return result
