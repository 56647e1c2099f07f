"""Has kernels compiled by other processes, since numba compiles one at a time and keeps the GIL as it does.

A *job* is a call that runs some kernels on made-up data. Jobs are only noted until a kernel is missing from the cache,
so a later start pays nothing. Whatever the workers fail to compile, the process compiles for itself.
"""

import logging
import os
import pickle
import pkgutil
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, NamedTuple

_WORKER = "gvf.learners.compiling.worker"
# The longest kernel takes a fifth of the time of all, so more workers would end no sooner.
_MOST_WORKERS = 5
_WORKER_BYTES = 800 * 2**20
# The process whose turn it is may have been suspended.
_TURN_SECONDS = 120
COMPILED, FINISHED = b"compiled\n", b"finished\n"


class Job(NamedTuple):
    function: str
    """As `module:name`."""
    arguments: tuple[object, ...] = ()

    def run(self) -> None:
        pkgutil.resolve_name(self.function)(*self.arguments)


show_progress: Callable[[], AbstractContextManager[Callable[[int], None]]] | None = None
"""Commands set it. It surrounds the workers' run, and gives a function to call with the number of further kernels."""
is_serving: Callable[[], bool] = lambda: False  # noqa: E731
"""Whether robots wait for this process, which then compiles nothing itself, even where that would be quicker."""

_is_pending: dict[Job, bool] = {}
_turn = threading.Lock()


def expect(jobs: Iterable[Job]) -> None:
    """These jobs' kernels will be wanted. Workers begin with the jobs that were expected first."""
    for job in jobs:
        _is_pending.setdefault(job, True)


def withdraw(job: Job) -> None:
    """This job's kernels are all loaded."""
    _is_pending[job] = False


def compile_apart(kernel: str, signature: object, is_there: Callable[[], bool]) -> None:
    """Compiles a missing kernel, and those of the expected jobs, if workers would be of use."""
    from gvf.learners.compiling.cache import writable_folder  # Slow to import, and --help does not need it.

    count, shared = worker_count(), writable_folder()
    # With no folder in which to take turns, each of a user's many processes would start workers of its own.
    is_of_use = show_progress or (count > 1 and shared)
    if not _can_start_python() or not (is_serving() or (is_of_use and _pending())):
        return
    with _turn:
        if is_there():
            return
        jobs, missed = _pending(), Job(f"{_WORKER}:compile_kernel", (kernel, signature))
        progress = show_progress() if show_progress else nullcontext(lambda _: None)
        try:
            with progress as advance, _turn_among_processes(shared):
                if is_there():
                    return
                _run([missed, *jobs], count if jobs else 1, advance)
        except (OSError, pickle.PicklingError) as error:
            level = logging.WARNING if is_serving() else logging.INFO
            logging.getLogger("gvf").log(level, "kernels are compiled in this process, since workers failed: %s", error)
        _is_pending.update(dict.fromkeys(jobs, False))


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count() -> int:
    import psutil

    memory: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # There is no container, or its limit is `max`. Hordes may have half.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()) // 2)
    return max(min(core_count(), memory // _WORKER_BYTES, _MOST_WORKERS), 1)


def _pending() -> list[Job]:
    return [job for job, is_pending in _is_pending.copy().items() if is_pending]


def _can_start_python() -> bool:
    """In a frozen program, or one that embeds Python, `sys.executable` would start that program again."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")


@contextmanager
def _turn_among_processes(folder: Path | None) -> Iterator[None]:
    from filelock import FileLock

    with ExitStack() as stack:
        if folder:
            with suppress(OSError, NotImplementedError):  # The wait is over, or the file system has no locks.
                stack.enter_context(FileLock(folder / "workers.lock", timeout=_TURN_SECONDS))
        yield


def _run(jobs: Sequence[Job], count: int, advance: Callable[[int], None]) -> None:
    """Every worker goes through every job, so the first that finishes has seen all kernels compiled."""
    from gvf.learners.compiling.cache import unsaved

    with tempfile.TemporaryDirectory(prefix="gvf-compiling-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        (folder / "jobs").write_bytes(pickle.dumps((jobs, is_serving())))
        for digest, code in dict(unsaved).items():
            (folder / f"{digest}.code").write_bytes(code)
        with ExitStack() as stack:
            errors = stack.enter_context((folder / "errors").open("ab"))
            for _ in range(count):
                stack.enter_context(_worker(folder, errors, lines.put))
            while count and (line := lines.get()) != FINISHED:
                advance(int(line == COMPILED))
                count -= not line
        unsaved.update({file.stem: file.read_bytes() for file in folder.glob("*.code")})
        if not count:
            raise ChildProcessError((folder / "errors").read_text(errors="replace")[-2000:] or "they were killed")


@contextmanager
def _worker(folder: Path, errors: IO[bytes], on_line: Callable[[bytes], None]) -> Iterator[None]:
    """The last line is empty. `multiprocessing` would run the user's `__main__` again, or fork a threaded process."""
    from numba import config

    variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "NUMBA_CACHE_DIR": config.CACHE_DIR}
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {_WORKER} import main; main()", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        env=os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C is for the parent, which would otherwise take the workers to have failed.
    )

    def read() -> None:
        for line in process.stdout or ():
            on_line(line)
        on_line(b"")

    with process:
        (reader := threading.Thread(target=read, name="gvf-compiling", daemon=True)).start()
        try:
            yield
        finally:
            process.kill()
            reader.join()


def _renew_turn() -> None:
    global _turn
    _turn = threading.Lock()


if hasattr(os, "register_at_fork"):  # The thread whose turn it is does not exist in the child.
    os.register_at_fork(after_in_child=_renew_turn)
