"""How a visitor breaks a sensor of the demo's robot: the page leaves word here, and the robot comes to read it."""

import math
import time
from collections.abc import Sequence
from typing import Any

from gvf.errors import InvalidInput, unknown

# The page offers no button once the robot has gone. It comes several times a second.
_OFFER_SECONDS = 5.0


class DemoFaults:
    def __init__(self) -> None:
        self._offered: Sequence[str] = ()
        self._offered_at = -math.inf
        self._chosen: str | None = None

    def offer(self, faults: Sequence[str]) -> str | None:
        """Returns the one that a visitor has chosen."""
        if self.described() is None or self._chosen not in faults:
            self._chosen = None
        self._offered, self._offered_at = faults, time.monotonic()
        return self._chosen

    def choose(self, fault: str | None) -> None:
        if fault is not None and fault not in self._offered:
            raise InvalidInput(f"fault: {unknown('fault', fault, self._offered)}")
        self._chosen = fault

    def described(self) -> dict[str, Any] | None:
        is_offered = time.monotonic() - self._offered_at < _OFFER_SECONDS
        return {"offered": self._offered, "chosen": self._chosen} if is_offered else None
