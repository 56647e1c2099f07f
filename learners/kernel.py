"""What every compiled kernel shares: its decorators, array types and sparse feature vectors."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from gvf.learners.compiling.cache import cache_for
from gvf.learners.compiling.compilers import KernelCompiler, PartCompiler
from gvf.learners.compiling.first_calls import watch

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
_Function = TypeVar("_Function", bound=Callable[..., object])

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
NEGLIGIBLE = 1e-280
_TINY = 1e-150
_HUGE = 1e150


def kernel(function: _Function) -> _Function:
    """Compile a function. It releases the GIL, and a division by zero gives inf or NaN."""
    return _cached(function, _nrt=True)


def in_place_kernel(function: _Function) -> _Function:
    """A `kernel` that neither allocates nor returns an array. Without reference counts it compiles and runs faster."""
    return _cached(function, _nrt=False)


def reordering_kernel(function: _Function) -> _Function:
    """A `kernel` that may add its terms in any order, and so in vector registers."""
    return _cached(function, fastmath={"contract", "reassoc"})


def part(function: _Function) -> _Function:
    """A function that is compiled only into kernels. It must neither allocate nor return an array, even in a tuple."""
    return cast(_Function, register_jitable(pipeline_class=PartCompiler, _nrt=False, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A small part that is pasted into its callers, and so may return views of arrays."""
    return cast(_Function, numba.njit(inline="always")(function))


def _cached(function: _Function, **options: object) -> _Function:
    if numba.config.DISABLE_JIT:  # For a debugger. As in a kernel, an overflow or a division by zero is no error.
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **(_OPTIONS | options))(function)
    compiled._cache = cache_for(function)
    watch(compiled)
    return cast(_Function, compiled)


def aligned(*shape: int) -> Floats:
    """Zeros that begin at a cache line. Vector loops whose loads straddle two lines take half as long again."""
    size = math.prod(shape)
    room = np.zeros(size + 7)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)


class Features(NamedTuple):
    """A feature vector φ, as rising indices and the values there."""

    indices: Indices
    values: Floats


@part
def clamp_trace(trace: float) -> float:
    """Keep a trace finite, so that ρ = 0 always cuts it, and clear of slow denormal numbers."""
    return min(max(trace, -_HUGE), _HUGE) if abs(trace) > _TINY else 0.0


@part
def flushed(value: float) -> float:
    """Keeps a fading sum clear of slow denormal numbers, with more range than `clamp_trace` leaves for squares."""
    return value if abs(value) > NEGLIGIBLE else 0.0


@part
def last_reached(times: Floats, time: float, low: int, high: int) -> int:
    """Among the rising `times[low:high]`, the place of the last that is not after `time`, or else `low`."""
    while high - low > 1:
        middle = (low + high) // 2
        if times[middle] <= time:
            low = middle
        else:
            high = middle
    return low


@part
def subtract_multiple(row: Floats, factor: float, other: Floats) -> None:
    for j in range(len(row)):
        row[j] -= factor * other[j]


@kernel
def project(matrix: Floats, phi: Features) -> Floats:
    """φᵀ·matrix: one sum for each GVF of a [features, GVFs] matrix."""
    indices, values = phi
    sums = np.zeros(matrix.shape[1])
    for k in range(len(indices)):
        row, x = matrix[indices[k]], values[k]
        for g in range(len(sums)):
            sums[g] += x * row[g]
    return sums


@kernel
def spread(phi: Features, size: int) -> Floats:
    """φ as a dense vector."""
    dense = np.zeros(size)
    for k in range(len(phi.indices)):
        dense[phi.indices[k]] = phi.values[k]
    return dense


@part
def inner(a: Features, b: Features) -> float:
    """aᵀb."""
    total, j = 0.0, 0
    for k in range(len(a.indices)):
        while j < len(b.indices) and b.indices[j] < a.indices[k]:
            j += 1
        if j < len(b.indices) and b.indices[j] == a.indices[k]:
            total += a.values[k] * b.values[j]
    return total
