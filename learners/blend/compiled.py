"""How the blend's per-GVF functions are compiled, and the small numbers that they flush."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., object])

NEGLIGIBLE = 1e-280


def part(function: _Function) -> _Function:
    """Part of a kernel. It must allocate nothing: without reference counts it compiles and runs faster."""
    compiler = register_jitable(error_model="numpy", fastmath={"contract"}, _nrt=False)
    return cast(_Function, compiler(function))


@part
def flushed(value: float) -> float:
    """Keeps a fading sum clear of slow denormal numbers, with more range than `clamp_trace` leaves for squares."""
    return value if abs(value) > NEGLIGIBLE else 0.0
