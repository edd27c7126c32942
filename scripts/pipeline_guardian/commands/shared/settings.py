"""The arguments that say how evidence is read."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from pipeline_guardian.commands.shared.errors import CommandError
from pipeline_guardian.commands.shared.inputs import read_text
from pipeline_guardian.commands.shared.pseudonym_key import stored_key
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.formats.schemas import NESTED_TOO_DEEPLY
from pipeline_guardian.evidence.formats.settings import read_settings

SETTINGS_FILE = "pipeline-guardian.toml"


def add_reading_arguments(parser: ArgumentParser) -> None:
    reading = parser.add_argument_group("reading the evidence")
    reading.add_argument("--settings", metavar="PATH", help=f"default: {SETTINGS_FILE} in this folder, if there is one")
    reading.add_argument("--as-of", metavar="TIME", help="now, for evidence that does not say: 2026-03-10T09:00:00Z")
    reading.add_argument(
        "--as", dest="dataset", choices=DATASETS, metavar="DATASET", help="for columns that fit several"
    )
    reading.add_argument("--timezone", metavar="ZONE", help="for times with no zone; default: UTC")
    reading.add_argument("--date-order", choices=["dmy", "mdy"], help="for dates such as 03/04/2026")
    reading.add_argument(
        "--pseudonymize",
        action="store_true",
        help="replace names and paths, with a key of your own or the one in PIPELINE_GUARDIAN_KEY",
    )


def settings_of(arguments: Namespace) -> dict[str, Any]:
    given = {
        "runbook": getattr(arguments, "runbook", False),
        "as": arguments.dataset,
        "timezone": arguments.timezone,
        "date_order": arguments.date_order,
        "pseudonymize": arguments.pseudonymize,
        "pseudonym_key": os.environ.get("PIPELINE_GUARDIAN_KEY"),
    }
    settings = _from_file(arguments.settings) | {key: value for key, value in given.items() if value}
    if settings.get("pseudonymize") and not settings.get("pseudonym_key"):
        settings["pseudonym_key"] = stored_key()
    return settings


def _from_file(given: str | None) -> dict[str, Any]:
    if given is None and not Path(SETTINGS_FILE).is_file():
        return {}
    path = given or SETTINGS_FILE
    import tomllib

    try:
        settings = tomllib.loads(read_text(path))
        read_settings(settings)
    except RecursionError:
        raise CommandError(f"{path}: {NESTED_TOO_DEEPLY}") from None
    except ValueError as error:  # bad TOML, a bad setting, or a number with thousands of digits
        raise CommandError(f"{path}: {str(error).removeprefix('settings: ')}") from None
    return settings
