"""The libraries that turn a file's bytes into text, and DuckDB."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import duckdb

from gvf.errors import InvalidInput, expected

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".zst": zstd.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)
# A UTF-8 file may start with a byte order mark, and what is called Latin-1 is nearly always Windows's superset of it.
_CODECS = {"utf-8": "utf-8-sig", "iso8859-1": "cp1252"}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}


def suffix_of(path: Path) -> str:
    """That of the format, beneath any compression."""
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).suffix.lower()


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        "".encode(encoding)
        codec = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise expected("--encoding", "an encoding's name, such as windows-1252 or utf-16", encoding) from None
    opener = _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding=_CODECS.get(codec, codec), newline="") as file:
        try:
            yield file
        except UnicodeError as error:
            raise _not_text(path, encoding, getattr(error, "object", b"")) from None
        except _DAMAGE as error:
            if opener is open:
                raise
            raise InvalidInput(
                f"{path}: it is damaged or cut off ({error}). Copy it again, or unpack what is left and give that"
            ) from None


def check_is_text(path: Path, encoding: str, top: list[str]) -> None:
    """UTF-16 with no byte order mark passes for UTF-8, and so do some binary files."""
    if "\0" in (text := "".join(top)) and ("\0" in top[0].strip("\0") or _is_binary(text.encode())):
        raise _not_text(path, encoding, text.encode())


def _is_binary(content: bytes) -> bool:
    """Whether no --encoding would help. It only chooses the message."""
    content = content[:8192].replace(bytes(4), b"")  # A logger that loses power leaves a run of zeros in its text.
    texts = (content.decode(codec, "replace") for codec in ("latin-1", "utf-16-le", "utf-16-be"))
    return not any(
        100 * len(_CONTROL.findall(text)) < len(text) < 4 * len(text.encode("ascii", "ignore")) for text in texts
    )


def _not_text(path: Path, encoding: str, content: bytes) -> InvalidInput:
    if content and _is_binary(content):
        return InvalidInput(
            f"{path}: this binary format is not read; export it as CSV, JSON Lines or Parquet. "
            "If it is a workbook, a recording or compressed, give its name the usual ending"
        )
    others = [
        name for name in ("utf-8", "windows-1252", "utf-16", "utf-16-le", "utf-16-be") if name != encoding.lower()
    ]
    return InvalidInput(
        f"{path}: it is not text in {encoding}; save it as UTF-8, or give --encoding ({', '.join(others)})"
    )


def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET TimeZone = 'UTC'")
    with suppress(duckdb.InvalidInputException):  # A notebook without ipywidgets has no bar, and refuses the setting.
        connection.execute("SET enable_progress_bar = false")
    return connection


def cause_of(error: duckdb.Error) -> str:
    return " ".join(str(error).split("Possible")[0].split("LINE 1")[0].split())[:300]
