"""Writes a file so that a reader sees the old one or the new one, and only its owner can read it."""

import os
import tempfile
from pathlib import Path

from pipeline_guardian.commands.shared.errors import CommandError


def check_writable(path: Path) -> None:
    if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
        raise CommandError(f"{path}: cannot be written. Name a file in a folder that exists.")


def write_privately(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_text(text, encoding="utf-8")
            return
        target = path.resolve()
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise CommandError(f"{path}: cannot be written ({error.strerror}). Any earlier file is unchanged.") from None
