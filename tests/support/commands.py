"""Runs the command as a user would."""

import os
import subprocess
import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).parent / "pipeline-guardian")


def guardian(*words, stdin="", env=None, program=(COMMAND,), **options):
    environment = {**os.environ, "COLUMNS": "80", **(env or {})}
    arguments = [*program, *map(str, words)]
    return subprocess.run(arguments, input=stdin, capture_output=True, encoding="utf-8", env=environment, **options)
