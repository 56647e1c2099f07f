"""How long a stream's steps take, and so when it has fallen silent."""

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.observing.streams import Stream
from gvf.service.observability.curves import latest_reading
from gvf.spec.asks import Rate

_SILENT_SECONDS = 10.0
# An hourly stream would otherwise look dead for most of each hour.
_SILENT_STEPS = 3


def step_seconds(compiled: CompiledSpec, sender: Stream | None) -> float | None:
    """None where the spec has no `time`, or the stream has not shown its pace."""
    if isinstance(time := compiled.spec.time, Rate):
        return 1 / time.rate
    seconds = latest_reading(compiled, sender, compiled.observer.usual_step)
    return seconds if seconds and seconds > 0 else None


def silent_after(compiled: CompiledSpec, sender: Stream | None) -> float:
    return max(_SILENT_SECONDS, _SILENT_STEPS * (step_seconds(compiled, sender) or 0.0))
