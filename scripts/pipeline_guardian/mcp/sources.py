"""The folders and the connections that the server was started with. It reads nothing else."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline_guardian.commands.shared.errors import CommandError
from pipeline_guardian.commands.shared.folders import files_in, read_folder
from pipeline_guardian.commands.shared.inputs import read_file
from pipeline_guardian.evidence.formats.documents import NamedInput, could_not_be_read
from pipeline_guardian.model.wording import listed

_OUTSIDE = "It is a link to a file outside the folders that the server may read."


class AllowedSources:
    def __init__(self, folders: Sequence[str], connections: Sequence[str]) -> None:
        if missing := next((name for name in folders if not Path(name).expanduser().is_dir()), None):
            raise CommandError(f"{missing}: there is no such folder.")
        self._folders, self._connections = [Path(name).expanduser().resolve() for name in folders], connections

    def offer(self) -> str:
        folders = listed(list(map(str, self._folders))) if self._folders else "no folder"
        connections = listed(list(self._connections)) if self._connections else "none"
        return f"This server reads files under {folders}. Its connections: {connections}."

    def read(self, path: str, read: Callable[[str], list[NamedInput]] = read_file) -> list[NamedInput]:
        """A relative path is looked for in each folder. Links are followed before anything is decided."""
        allowed = [folder / path for folder in self._folders if "\0" not in path and self._holds(folder / path)]
        if not allowed:
            raise CommandError(f"{path}: it is outside the folders that were named at the start. {self.offer()}")
        found = next(filter(Path.exists, allowed), allowed[0])
        if found.is_dir():
            files = list(files_in(str(found)))
            outside = [file for file in files if not self._holds(Path(file.name))]
            unread = [NamedInput(file.name, could_not_be_read(file.name, _OUTSIDE)) for file in outside]
            return read_folder(path, [file for file in files if file not in outside]) + unread
        if found.exists() and not found.is_file():
            raise CommandError(f"{path}: it is neither a file nor a folder.")
        return read(str(found))

    def _holds(self, path: Path) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in self._folders)

    def check_connection(self, name: str) -> None:
        if name not in self._connections:
            raise CommandError(f"the connection {name!r} was not named at the start with -c. {self.offer()}")
