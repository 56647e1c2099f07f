"""A process that compiles kernels for its parent, beside others like it.

Every worker runs the same jobs, and the first to reach a kernel compiles it. The others run that kernel as plain
Python meanwhile, which takes them on to the next. So nobody has to list the kernels, or the types of their arguments.
"""

import gc
import os
import pickle
import pkgutil
import shutil
import sys
import threading
from collections import UserDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numba.core.dispatcher import OmittedArg

from gvf.learners.compiling import cache, first_calls
from gvf.learners.compiling.workers import COMPILED, FINISHED, Job

# Robots' steps go first, and a busy server still leaves a worker a quarter of a core.
_NICENESS = 5


class _Worker:
    def __init__(self, folder: Path) -> None:
        self._folder, self._local = folder, threading.local()
        self._may_pass = self._has_passed = False

    def run(self, jobs: Sequence[Job]) -> None:
        """A job that passed over a kernel is run again, waiting for each, since it may have gone another way."""
        unsure, self._may_pass = [], True
        for job in jobs:
            self._has_passed = False
            try:
                job.run()
            except Exception:  # Plain Python may have caused it. If not, it comes again.
                self._has_passed = True
            if self._has_passed:
                unsure.append(job)
        self._may_pass = False
        for job in unsure:
            job.run()

    def on_miss(self, kernel: Any, signature: object, obtain: first_calls.Obtain) -> Callable[..., object]:
        function = kernel.py_func
        # Plain Python gives an inner kernel other types than its compiled caller will.
        if not getattr(self._local, "depth", 0):
            claim = FileLock(self._folder / f"{function.__module__}.{function.__name__}.lock")
            with suppress(Timeout), claim.acquire(timeout=0 if self._may_pass else -1):
                compiled = obtain()
                if kernel.stats.cache_misses[signature]:
                    os.write(1, COMPILED)
                return compiled
        self._has_passed = True
        return lambda *arguments: self._interpret(function, arguments)

    def _interpret(self, function: Callable[..., object], arguments: Sequence[object]) -> object:
        self._local.depth = getattr(self._local, "depth", 0) + 1
        try:
            with np.errstate(all="ignore"):
                return function(*(one.value if isinstance(one, OmittedArg) else one for one in arguments))
        finally:
            self._local.depth -= 1


class _CodeFiles(UserDict[str, bytes]):
    """Shares the code that the cache cannot take with the other workers, and the parent."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def __contains__(self, digest: object) -> bool:
        return (self._folder / f"{digest}.code").exists()

    def __getitem__(self, digest: str) -> bytes:
        try:
            return (self._folder / f"{digest}.code").read_bytes()
        except FileNotFoundError:
            raise KeyError(digest) from None

    def __setitem__(self, digest: str, code: bytes) -> None:
        draft = self._folder / f"{digest}.{os.getpid()}"
        draft.write_bytes(code)
        draft.replace(draft.with_suffix(".code"))


def compile_kernel(name: str, signature: object) -> None:
    """The job for the kernel that the parent has missed, which no other job may reach."""
    with suppress(ImportError, AttributeError):  # It is in the parent's `__main__`, or in a function.
        kernel = pkgutil.resolve_name(name)
        first_calls.on_miss(kernel, signature, lambda: kernel.compile(signature))


def main() -> None:
    folder = Path(sys.argv[1])
    threading.Thread(target=_end_with_parent, args=[folder], daemon=True).start()
    gc.set_threshold(200_000)  # The collector would walk the compiler's many live objects again and again.
    jobs, is_serving = pickle.loads((folder / "jobs").read_bytes())
    if is_serving and hasattr(os, "nice"):
        os.nice(_NICENESS)
    worker = _Worker(folder)
    cache.unsaved, first_calls.on_miss = _CodeFiles(folder), worker.on_miss
    worker.run(jobs)
    os.write(1, FINISHED)


def _end_with_parent(folder: Path) -> None:
    os.read(0, 1)  # The parent writes nothing, and the pipe closes however it ends.
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
