"""Forecasts as the `future` of a bridge's steps. It is always a list, since their clock may tell no date."""

import math
from collections.abc import Mapping
from typing import Any

from gvf import limits
from gvf.questions.reach import reach_of
from gvf.readers.forecasts import Forecast
from gvf.readers.joining import Tick
from gvf.spec.models import HordeSpec

# A list is sent again when a hundredth of it is used up. That costs a step no more than about as many numbers, and
# soon mends a list that the server has dropped because a step was lost.
_PARTS = 100
# Other senders may have futures in the horde too, and a refusal would lose the step.
_SHARE_OF_THE_LIMIT = 2


def steps_wanted(spec: HordeSpec, period: float) -> int:
    reach = reach_of(spec)
    if reach.is_open or spec.model:
        return limits.FUTURE_STEPS
    return min(math.ceil(max(reach.steps, reach.seconds / period) * (1 + 2 / _PARTS)) + 1, limits.FUTURE_STEPS)


class Teller:
    """For one stream."""

    def __init__(self, forecasts: Mapping[str, Forecast], wanted: int) -> None:
        self._forecasts, self._wanted = forecasts, wanted
        self._width = sum(forecast.size or 1 for forecast in forecasts.values())
        self._versions, self._due_in = dict.fromkeys(forecasts, 0), dict.fromkeys(forecasts, 0)
        self.untold: set[str] = set()
        """The signals of which the last step had no future."""

    def future(self, tick: Tick, streams: int) -> dict[str, Any] | None:
        """What this step is to carry, where so many streams share the horde."""
        future = {}
        for name, forecast in self._forecasts.items():
            self._due_in[name] -= 1
            if self._due_in[name] > 0 and not tick.is_start and forecast.version == self._versions[name]:
                continue
            room = limits.FUTURE_VALUES // (_SHARE_OF_THE_LIMIT * streams * self._width)
            values = forecast.coming(tick.time, min(self._wanted, room))
            if values or name not in self.untold:
                future[name] = values
            self._versions[name], self._due_in[name] = forecast.version, len(values) // _PARTS
            self.untold = self.untold - {name} if values else self.untold | {name}
        return future or None
