"""Keeps compiled kernels on disk, and never lets that cache give old code or stop a start.

numba keys a kernel on its own file alone, although its machine code includes the functions and constants that it
takes from others. Here the key covers every module of this package that the kernel's module imports, however
indirectly.
"""

import functools
import hashlib
import pickle
import re
import threading
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (gvf[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_local = threading.local()

unsaved: MutableMapping[str, bytes] = {}
"""Code that no folder would take, by a digest of its label. Workers hand it to their parent this way."""


class Missing(Exception):
    def __init__(self, signature: object) -> None:
        self.signature = signature


def cache_for(function: Callable[..., object]) -> Any:
    return _Cache(function)


@contextmanager
def loading_only() -> Iterator[None]:
    """In this thread, a kernel that would have to be compiled raises `Missing`."""
    _local.is_loading_only = True
    try:
        yield
    finally:
        _local.is_loading_only = False


def writable_folder() -> Path | None:
    """One that all processes share whose kernels are kept in the same place."""
    locator = _Locations(cache_for).locator
    return None if isinstance(locator, _ReadOnly | _Nowhere) else Path(locator.get_cache_path())


class _ReadOnly:
    """numba passes over a folder that it cannot write, so an image with a read-only root would compile again."""

    get_cache_path: Callable[[], str]

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob("*.nbi")):
            raise FileNotFoundError


class _ReadOnlyNamed(_ReadOnly, caching.UserProvidedCacheLocator): ...  # type: ignore[misc]


class _ReadOnlyInTree(_ReadOnly, caching.InTreeCacheLocator): ...  # type: ignore[misc]


class _Nowhere(caching.InTreeCacheLocator):  # type: ignore[misc]
    """No folder is writable and none has kernels, so each start compiles. numba would raise."""

    def ensure_cache_path(self) -> None: ...


class _Locations(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyNamed, _ReadOnlyInTree, _Nowhere)


class _LabelledFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Each file of code says what it was compiled from.

    numba writes its index before the code, and uses the files' names again. After a failed write, or two at once, the
    index can name the code of an earlier release or of another signature.
    """

    def save(self, key: object, code: object) -> None:
        super().save(key, (self._label(key), code))

    def load(self, key: object) -> object:
        stored = super().load(key)
        return stored[1] if stored and stored[0] == self._label(key) else None

    def _label(self, key: object) -> object:
        return numba.__version__, self._source_stamp, key


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Locations

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = _digest(Path(function.__code__.co_filename))
        self._cache_file = _LabelledFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: Any) -> object:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything. The kernel is compiled again.
            with suppress(OSError):
                self.flush()
            compiled = None
        if compiled is None and (code := unsaved.get(self._name_of(signature))):
            compiled = self._impl.rebuild(context, pickle.loads(code))
        if compiled is None and getattr(_local, "is_loading_only", False):
            raise Missing(signature)
        return compiled

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:  # A full disk costs only the next start its time.
            unsaved[self._name_of(signature)] = serialize.dumps(self._impl.reduce(compiled))

    def _name_of(self, signature: object) -> str:
        function = self._py_func
        label = function.__module__, function.__qualname__, self._cache_file._source_stamp, signature
        return hashlib.sha256(repr(label).encode()).hexdigest()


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
