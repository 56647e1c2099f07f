"""Binds a kernel to its arguments once, for calls that are repeated at every step.

numba looks at every array of every call to choose the machine code, which takes longer than a small horde's arithmetic.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from numba._dispatcher import compute_fingerprint

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
Stage = Callable[[], object]
"""A call that has all of its arguments."""

# By kernel, and by the fingerprint of its arguments' types. To find those types takes milliseconds for large records.
_machine_code: dict[tuple[object, bytes], Callable[..., Any]] = {}


def bind(
    kernel: Callable[_Arguments, _Result], *arguments: _Arguments.args, **named: _Arguments.kwargs
) -> Callable[[], _Result]:
    """The arrays may change their contents between calls, and nothing else. Arguments are given by position."""
    if not (obtain := getattr(kernel, "_compile_for_args", None)):  # The compiler is off.
        return functools.partial(kernel, *arguments, **named)
    key = kernel, compute_fingerprint(cast(Any, arguments))
    if (code := _machine_code.get(key)) is None:
        code = obtain(*arguments)
        if inspect.isbuiltin(code):  # A worker gets a stand-in while another compiles the kernel.
            _machine_code[key] = code
    return functools.partial(code, *arguments, **named)
