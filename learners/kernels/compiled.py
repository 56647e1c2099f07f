"""Ways to compile code that allocates nothing. Without reference counts it compiles and runs much faster."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

from gvf.learners.kernel_cache import cache_for

_Function = TypeVar("_Function", bound=Callable[..., object])
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True, "_nrt": False}


def in_place_kernel(function: _Function) -> _Function:
    """A `kernel` that neither allocates nor returns an array."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = cache_for(function)
    return cast(_Function, compiled)


def part(function: _Function) -> _Function:
    """A function that only kernels call. It must neither allocate nor return an array, even inside a tuple."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A small part that is pasted into its callers, and so may return views of arrays."""
    return cast(_Function, numba.njit(inline="always")(function))
