"""Keeps compiled kernels on disk, and never lets that cache give old code or stop a start.

numba keys a kernel on its own file alone, although its machine code includes the functions and constants that it
takes from others. Here the key covers every module of this package that the kernel's module imports, however
indirectly.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (gvf[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_for(function: Callable[..., object]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # No folder is writable, so each start compiles.
        return NullCache()


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = _digest(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything. The kernel is compiled again.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # A full disk costs only the next start its time.
            super().save_overload(signature, compiled)


@functools.cache
def _digest(file: Path) -> str:
    found, unread = {file}, [file]
    while unread:
        new = _imported_by(unread.pop()) - found
        found |= new
        unread += new
    return hashlib.sha256("".join(sorted(map(_source, found))).encode()).hexdigest()


@functools.cache
def _source(file: Path) -> str:
    return file.read_text("utf-8")


@functools.cache
def _imported_by(file: Path) -> set[Path]:
    files = set()
    for module, names in _IMPORT.findall(_source(file)):
        path = _ROOT.joinpath(*module.split("."))
        for name in re.findall(r"(?:^\(?|,)\s*(\w+)", names):
            candidates = path / f"{name}.py", path / name / "__init__.py", path.with_suffix(".py"), path / "__init__.py"
            files.add(next(candidate for candidate in candidates if candidate.is_file()))
    return files
