"""The folders and the connections that the server was started with. It reads nothing else."""

import os
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline_guardian.cli.exits import CommandError
from pipeline_guardian.cli.folders import files_in, read_folder
from pipeline_guardian.cli.inputs import read_file as read_evidence_file
from pipeline_guardian.cli.live import add_live_arguments, collect_receipt, read_scope
from pipeline_guardian.evidence.formats.documents import Named, could_not_be_read
from pipeline_guardian.model.wording import listed

if TYPE_CHECKING:
    from pipeline_guardian.api.collecting import Touched
    from pipeline_guardian.collect.scope import Scope

_OUTSIDE = "It is a link to a file outside the folders that the server may read."


class Sources:
    def __init__(self, folders: Sequence[str], connections: Sequence[str]) -> None:
        if missing := next((each for each in folders if not Path(each).expanduser().is_dir()), None):
            raise CommandError(f"{missing}: there is no such folder.")
        self._folders, self._connections = [Path(each).expanduser().resolve() for each in folders], connections

    def offer(self) -> str:
        folders = listed(list(map(str, self._folders))) if self._folders else "no folder"
        connections = listed(list(self._connections)) if self._connections else "none"
        return f"This server reads files under {folders}. Its connections: {connections}."

    def read(self, path: str, read_file: Callable[[str], list[Named]] | None = None) -> list[Named]:
        """A relative path is looked for in each folder. Links are followed before anything is decided."""
        allowed = [
            each for each in (folder / path for folder in self._folders) if "\0" not in path and self._holds(each)
        ]
        if not allowed:
            raise CommandError(f"{path}: it is outside the folders that were named at the start. {self.offer()}")
        found = next((each for each in allowed if each.exists()), allowed[0])
        if found.is_dir():
            files = list(files_in(str(found)))
            outside = [each for each in files if not self._holds(Path(each.name))]
            unread = [Named(each.name, could_not_be_read(each.name, _OUTSIDE)) for each in outside]
            return read_folder(path, [each for each in files if each not in outside]) + unread
        if found.exists() and not found.is_file():
            raise CommandError(f"{path}: it is neither a file nor a folder.")
        return (read_file or read_evidence_file)(str(found))

    def _holds(self, path: Path) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in self._folders)

    def collect(
        self,
        connection: str,
        scope: dict[str, object],
        adjust: "Callable[[Scope], Scope]" = lambda scope: scope,
        about_to_change: "Touched | None" = None,
    ) -> Named:
        """`scope` has the command's flags as its keys."""
        if connection not in self._connections:
            raise CommandError(f"the connection {connection!r} was not named at the start with -c. {self.offer()}")
        parser = ArgumentParser()
        add_live_arguments(parser)
        arguments = parser.parse_args([])
        vars(arguments).update({key: value for key, value in scope.items() if value}, connection=connection)
        return Named("the receipt", collect_receipt(arguments, adjust(read_scope(arguments)), about_to_change))
