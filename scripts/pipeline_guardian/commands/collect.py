"""pipeline-guardian collect"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline_guardian.commands.shared.errors import Exit
from pipeline_guardian.commands.shared.live import (
    add_live_arguments,
    live_account,
    read_name,
    was_cut_short,
)
from pipeline_guardian.commands.shared.output import Output, note
from pipeline_guardian.commands.shared.private_files import check_writable, write_privately

_HEAD_OF_A_RECEIPT = 100
SUMMARY = "read a live account, and write a redacted, hashed receipt"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help="default: standard output")
    parser.add_argument("--surface", choices=["pipeline"], default="pipeline", help="what to collect")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--print-sql", action="store_true", help="connect to nothing, and print the statements")
    instead.add_argument("--print-grants", action="store_true", help="connect to nothing, and print a minimal role")
    add_live_arguments(parser)


def run(arguments: Namespace) -> Iterator[Output]:
    live = live_account(arguments)
    if arguments.print_sql or arguments.print_grants:
        from pipeline_guardian.collect.grants import grants
        from pipeline_guardian.collect.worksheet import worksheet

        warehouse = read_name("--warehouse", live.warehouse, 1) if live.warehouse else None
        yield "\n".join(worksheet(live.scope) if arguments.print_sql else grants(live.scope, warehouse)) + "\n"
        return
    if arguments.output:
        check_writable(arguments.output)
    receipt = live.collect()
    text = json.dumps(receipt, separators=(",", ":")) + "\n"
    if arguments.output is None:
        yield text
        return
    path = _destination(arguments.output, receipt)
    write_privately(path, text)
    note(f"Wrote {path}: {receipt['status']}, {receipt['row_count']:,} rows, as of {receipt['collected_at']}.")
    if path != arguments.output:  # a script that went on would judge the earlier receipt
        note(f"{arguments.output} still holds the earlier receipt.")
        yield Exit.NOT_ESTABLISHED


def _destination(path: Path, receipt: dict[str, Any]) -> Path:
    """A partial receipt never replaces a whole one, and one that was cut short replaces nothing."""
    if not receipt["errors"] or not path.is_file():
        return path
    with path.open("rb") as earlier:
        was_partial = b'"status":"partial"' in earlier.read(_HEAD_OF_A_RECEIPT)
    return path if was_partial and not was_cut_short(receipt) else path.with_suffix(f".partial{path.suffix}")
