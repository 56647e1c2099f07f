"""The ways in which a visitor can break the sensors of the demo's robot. It goes on driving by sound ones."""

import random
from collections.abc import Callable

from gvf.simulators.room import Obs

# Each has its sensor, and what that then reads: from the true reading, the last one sent, and a source of noise.
FAULTS: dict[str, tuple[str, Callable[[float, float, random.Random], float]]] = {
    "Freeze “front”": ("front", lambda true, last, noise: last),
    "Add 0.5 to “light_left”": ("light_left", lambda true, last, noise: true + 0.5),
    "Make “x” noisy": ("x", lambda true, last, noise: true + noise.gauss(0, 0.5)),
}


class Sensors:
    def __init__(self, noise: random.Random) -> None:
        self.fault: str | None = None
        self._noise = noise
        self._last: Obs = {}

    def read(self, true: Obs) -> Obs:
        obs = dict(true)
        if (fault := self.fault) and self._last:
            sensor, spoil = FAULTS[fault]
            obs[sensor] = spoil(true[sensor], self._last[sensor], self._noise)
        self._last = obs
        return obs
