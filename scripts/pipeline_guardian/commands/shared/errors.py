"""Exit codes, and the one line that says why a command could not finish."""

import shlex
import sys
from enum import IntEnum
from pathlib import Path
from traceback import walk_tb

from pipeline_guardian.evidence.privacy.labels import without_secrets
from pipeline_guardian.model.evidence import EvidenceError

_PACKAGE = Path(__file__).resolve().parents[2]


class Exit(IntEnum):
    OK = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    NOT_ESTABLISHED = 3
    INTERRUPTED = 130


class CommandError(Exception):
    def __init__(self, message: str, code: Exit = Exit.BAD_INPUT, *, redacted: bool = False) -> None:
        super().__init__(message)
        self.code = code
        # Its secrets are already gone, and a second pass would take the explanation of a login error for one.
        self._redacted = redacted

    @property
    def safe_message(self) -> str:
        return str(self) if self._redacted else without_secrets(str(self))


def as_command_error(error: Exception) -> CommandError:
    return error if isinstance(error, CommandError) else CommandError(_describe(error))


def _describe(error: Exception) -> str:
    if isinstance(error, EvidenceError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it ran out of memory, and judged nothing. Give it a shorter window, a narrower scope or more memory."
    if isinstance(error, OSError) and error.strerror:
        return f"it could not read or write ({error.strerror}), so its output may be cut off."
    if isinstance(error, ModuleNotFoundError):
        install = shlex.join([sys.executable, "-m", "pip", "install", str(_PACKAGE.parent.parent)])
        is_a_checkout = (_PACKAGE.parent.parent / "pyproject.toml").is_file()
        return f"{error.name} is not installed. " + (f"Run: {install}" if is_a_checkout else "Install this tool again.")
    # The exception's own message may quote the evidence.
    frames = [(Path(frame.f_code.co_filename), line) for frame, line in walk_tb(error.__traceback__)]
    file, line = next((frame for frame in reversed(frames) if _PACKAGE in frame[0].resolve().parents), frames[-1])
    return (
        f"a bug stopped it ({type(error).__name__} at {file.name}:{line}), and it judged nothing. Please report this."
    )
