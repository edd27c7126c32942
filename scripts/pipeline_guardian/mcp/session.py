"""One agent's session: what it may read, and the evidence behind its latest answers."""

import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pipeline_guardian.commands.shared.errors import CommandError
from pipeline_guardian.commands.shared.live import LiveAccount, read_scope
from pipeline_guardian.commands.shared.request import Names, Request
from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.evidence.formats.pastes.decoding import whole_json
from pipeline_guardian.mcp.sources import AllowedSources
from pipeline_guardian.model.evidence import EvidenceError

KEPT = 8
_LONGEST_ANSWER = 24_000


class _Kept(NamedTuple):
    documents: list[NamedInput]
    as_of: str | None


class AgentSession:
    def __init__(self, sources: AllowedSources, settings: dict[str, Any], as_of: str | None) -> None:
        self.sources, self._settings, self._as_of = sources, settings, as_of
        # By handle, the least recently used first. With one, an agent need not send or collect evidence again.
        self._kept: dict[str, _Kept] = {}

    def read(self, path: str, read_file: Callable[[str], list[NamedInput]]) -> list[NamedInput]:
        return self.sources.read(path, read_file)

    def request(
        self,
        evidence: str,
        paths: Names = None,
        connection: str = "",
        handle: str = "",
        *,
        databases: Names = None,
        since: str = "",
        as_of: str = "",
        default: Sequence[NamedInput] = (),
    ) -> Request:
        if not connection and (databases or since):
            raise CommandError("`databases` and `since` apply to a live account. Add `connection`, or leave them out.")
        is_a_handle = re.fullmatch("h-[0-9a-f]{8}", evidence)
        earlier = [self._recall(key) for key in (handle, evidence if is_a_handle else "") if key]
        documents = [document for kept in earlier for document in kept.documents]
        if evidence.strip() and not is_a_handle:
            documents.append(_pasted(evidence))
        documents += (document for path in paths or () for document in self.sources.read(path))
        if connection:
            self.sources.check_connection(connection)
        elif not (documents := documents or list(default)):
            raise CommandError(f"no evidence was given. Give its text, paths or a connection. {self.sources.offer()}")
        live = LiveAccount(connection, read_scope(databases or (), since=since)) if connection else None
        return Request(documents, live, dict(self._settings), as_of or (earlier[0].as_of if earlier else self._as_of))

    def answer(self, text: str, request: Request) -> str:
        if len(text) > _LONGEST_ANSWER:
            start = text[:_LONGEST_ANSWER].rpartition("\n")[0]
            left_out = len(text.splitlines()) - len(start.splitlines())
            text = f"{start}\n… and {left_out:,} more lines. Ask about one incident or object.\n"
        handle = self._keep(_Kept(request.documents, request.as_of))
        return f"{text.rstrip()}\n\nHandle: {handle} (pass it as `handle` to ask more about this evidence)\n"

    def _recall(self, handle: str) -> _Kept:
        if handle not in self._kept:
            raise CommandError(f"that handle is not one of the {KEPT} that were used last. Give the evidence again.")
        self._kept[handle] = self._kept.pop(handle)
        return self._kept[handle]

    def _keep(self, new: _Kept) -> str:
        for handle, kept in self._kept.items():
            if kept.as_of == new.as_of and list(map(id, kept.documents)) == list(map(id, new.documents)):
                return handle
        # A random handle cannot be mistaken for one from before a restart.
        self._kept[handle := f"h-{secrets.token_hex(4)}"] = new
        if len(self._kept) > KEPT:
            del self._kept[next(iter(self._kept))]
        return handle


def _pasted(text: str) -> NamedInput:
    try:
        whole = whole_json(text)
    except EvidenceError as error:
        raise CommandError(f"the evidence: {error}") from None
    return NamedInput("the evidence", text if whole is None else whole)
