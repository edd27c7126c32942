"""Unpacks compressed files and zip archives, within the size limits."""

import io
import zlib
from collections.abc import Iterator
from importlib import import_module

from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex

LARGEST = 1 << 30
TOO_LARGE = "it is larger than 1 GiB, unpacked. Use a shorter window or a narrower scope."
ZIP = b"PK\x03\x04"
COMPRESSED_SUFFIX = regex(r"(?i)\.(?:gz|bz2|xz)$")

_MODULES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_CHUNK = 1 << 24
# Rows compress about 20-fold. Far past that, the limit is as good as reached.
_MOST_COMPRESSION = 500
_DAMAGED = "its packed data is cut off or damaged. Pack it again."


def check_size(size: int, packed_size: int) -> None:
    if size > LARGEST or size > max(4 * _CHUNK, _MOST_COMPRESSION * packed_size):
        raise EvidenceError(f"it packs over {_MOST_COMPRESSION}-fold, or {TOO_LARGE}")


def unpacked(data: bytes, *, only_first: int | None = None) -> bytes:
    """What gzip, bzip2 or xz holds. Other data comes back as it is."""
    name = next((name for magic, name in _MODULES.items() if data.startswith(magic)), None)
    if name is None:
        return data[:only_first]
    module, packed, chunks = import_module(name), io.BytesIO(data), list[bytes]()
    try:
        with module.open(packed) as file:
            if only_first:
                return bytes(file.read(only_first))
            while chunk := file.read(_CHUNK):
                chunks.append(chunk)
                check_size(sum(map(len, chunks)), packed.tell())
    except (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError)):
        raise EvidenceError(_DAMAGED) from None
    return b"".join(chunks)


def files_in_zip(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Each file's path and bytes. Nothing is written to disk, and the limits hold for the sum of them."""
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            check_size(sum(entry.file_size for entry in entries), len(data))
            for entry in entries:
                # The library bounds what it unpacks only for these two methods.
                if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise EvidenceError("it has a password, or an unusual kind of compression. Unpack it first.")
                with archive.open(entry) as file:
                    yield entry.filename, file.read(entry.file_size)
    except EvidenceError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, EOFError, ValueError, zlib.error):
        raise EvidenceError(_DAMAGED) from None
