"""Keeps a random key for each user, so that pseudonyms stay the same from run to run and cannot be guessed back."""

import os
import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pipeline_guardian.commands.shared.errors import CommandError

_SETTINGS_FOLDERS = {"darwin": "Library/Application Support", "win32": "AppData/Local"}
_REMEDY = "Set PIPELINE_GUARDIAN_KEY to a secret of your own."


def stored_key() -> str:
    try:
        folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / _SETTINGS_FOLDERS.get(sys.platform, ".config")
    except RuntimeError:
        raise CommandError(f"There is no home folder to keep the key for pseudonyms in. {_REMEDY}") from None
    path = Path(folder, "pipeline-guardian", "pseudonym-key")
    try:
        if not path.exists():
            _create(path)
        key = os.fsdecode(path.read_bytes().strip())
    except OSError as error:
        raise CommandError(f"The key for pseudonyms cannot be kept in {path} ({error.strerror}). {_REMEDY}") from None
    if not key:
        raise CommandError(f"The key for pseudonyms in {path} is empty. Delete the file, and a new key is made.")
    return key


def _create(path: Path) -> None:
    """The file appears whole and with mode 0600. Of two runs that start together, the first one's key stays."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        print(secrets.token_hex(), file=draft, flush=True)
        os.link(draft.name, path)
