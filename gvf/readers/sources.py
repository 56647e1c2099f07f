"""The libraries that turn a file's bytes into text, and DuckDB."""

import bz2
import codecs
import gzip
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
        except UnicodeError:
            raise wrong_encoding(path, encoding) from None
        except _DAMAGE as error:
            if opener is open:
                raise
            raise InvalidInput(
                f"{path}: it is damaged or cut off ({error}). Copy it again, or unpack what is left and give that"
            ) from None


def wrong_encoding(path: Path, encoding: str) -> InvalidInput:
    others = [
        name for name in ("utf-8", "windows-1252", "utf-16", "utf-16-le", "utf-16-be") if name != encoding.lower()
    ]
    return InvalidInput(
        f"{path}: it is not text in {encoding}; save it as UTF-8, or give --encoding ({', '.join(others)})"
    )


def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def cause_of(error: duckdb.Error) -> str:
    return " ".join(str(error).split("Possible")[0].split("LINE 1")[0].split())[:300]
