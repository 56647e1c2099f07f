"""What happens when Python calls a kernel with types that this process has not yet given it."""

import functools
from collections.abc import Callable
from typing import Any

from gvf.learners.compiling import workers
from gvf.learners.compiling.cache import Missing, loading_only

Obtain = Callable[[], Callable[..., object]]
"""Gives a kernel's machine code, which it loads or else compiles."""


def watch(kernel: Any) -> None:
    # numba calls this before it takes its one lock, so a thread that waits here keeps no other from loading.
    kernel._compile_for_args = functools.partial(_first_call, kernel)


def from_workers(kernel: Any, signature: object, obtain: Obtain) -> Callable[..., object]:
    name = f"{kernel.py_func.__module__}:{kernel.py_func.__qualname__}"
    workers.compile_apart(name, signature, is_there=lambda: _loads(obtain))
    return obtain()


on_miss = from_workers
"""Gives what is to be called in the kernel's place."""


def _first_call(kernel: Any, *arguments: object) -> Callable[..., object]:
    obtain: Obtain = functools.partial(type(kernel)._compile_for_args, kernel, *arguments)
    try:
        with loading_only():
            return obtain()
    except Missing as missing:
        signature = missing.signature
    return on_miss(kernel, signature, obtain)


def _loads(obtain: Obtain) -> bool:
    try:
        with loading_only():
            obtain()
    except Missing:
        return False
    return True
