"""One alarm, as it is stored and as users are given it."""

import math
from typing import Any, Literal, NamedTuple

from gvf.errors import shown

Kind = Literal["spike", "shift", "noise", "relation", "stuck"]
Ending = Literal["recovered", "acknowledged", "became normal", "dropped"]

_OPENINGS = {"spike": "spiked", "shift": "shifted", "noise": "turned noisy", "relation": "fell out of step"}
_GROUNDS = ("its usual level", "its own recent readings", "the other signals and causes")
_CLOSINGS = {
    "acknowledged": ", and that was acknowledged as normal",
    "became normal": ", and that went on until it became normal",
}
_LEAST_DIGITS, _MOST_DIGITS = 3, 15


class Alarm(NamedTuple):
    """Snapshots store these fields by name."""

    id: int
    stream: str
    first: int
    started_at: float
    signal: str
    element: int | None
    """Of a vector."""
    unit: str | None
    kind: Kind
    reading: float
    expected: float
    """For one that is stuck, its usual level, and NaN if it has never had one."""
    view: Literal[0, 1, 2] = 0
    """The residual that `expected` comes from."""
    usual_move: float = 0.0
    """For one that is stuck: how far it moved in a step."""
    others: int = 0
    also: tuple[tuple[str, int | None], ...] = ()
    """How many other sensors it is about, and the first few of them."""
    last: int | None = None
    ended_at: float | None = None
    ending: Ending | None = None
    is_acknowledged: bool = False
    seen: tuple[tuple[str, int | None, bytes], ...] = ()
    """For an acknowledgement after its end: its sensors, with their channels' sizes or the values they stood at."""

    def described(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "stream": self.stream,
            "signal": self.signal,
            "index": self.element,
            "also": [signal if element is None else f"{signal}[{element}]" for signal, element in self.also],
            "kind": self.kind,
            "reason": self._reason(),
            "expected": self.expected if math.isfinite(self.expected) else None,
            "reading": self.reading,
            "first": self.first,
            "last": self.last,
            "started_at": self.started_at,
            "ended_at": self.ended_at,
            "ending": self.ending,
        }

    def _reason(self) -> str:
        name = _named(self.signal, self.element)
        unit, closing = f" {self.unit}" if self.unit else "", _CLOSINGS.get(self.ending or "", "")
        if self.also:
            others = _named(*self.also[0]) if self.others == 1 else f"{self.others:,} others"
            name += f", along with {others},"
        name = name[0].upper() + name[1:]
        if self.kind == "stuck":
            usual = f"by about {self.usual_move:.2g}{unit} a step" if self.usual_move else "as a sensor does"
            return f"{name} stuck at {self.reading:.7g}{unit} where it was expected to move {usual}{closing}."
        reading, expected = _told_apart(self.reading, self.expected)
        return (
            f"{name} {_OPENINGS[self.kind]}: it read {reading}{unit} where {expected}{unit} was expected from "
            f"{_GROUNDS[self.view]}{closing}."
        )


def _named(signal: str, element: int | None) -> str:
    return shown(signal) if element is None else f"element {element} of {shown(signal)}"


def _told_apart(a: float, b: float) -> tuple[str, str]:
    """With two digits of their difference, and no exponent for a number of a few thousand."""
    size, gap = max(abs(a), abs(b)), abs(a - b)
    digits = math.ceil(math.log10(size / gap)) + 2 if 0 < gap < math.inf else _LEAST_DIGITS
    digits = min(max(digits, _LEAST_DIGITS), _MOST_DIGITS)
    first, second = (f"{float(f'{x:.{digits}g}'):.{_MOST_DIGITS}g}" for x in (a, b))
    return first, second
