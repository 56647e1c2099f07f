"""The simulated plants of the section `choices`. A state's first axis is its variables, so many paths step at once."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from gvf.learners.kernel import Floats

_Held = TypeVar("_Held")


class Plant(ABC):
    """An instance also holds the memory of its controllers, so it serves one run. A discrete action is its position."""

    spec: ClassVar[dict[str, Any]]
    question: ClassVar[dict[str, Any]]
    """The arguments of `choose`."""
    start: ClassVar[tuple[float, ...]]
    logged: ClassVar[int] = 3000
    """The steps of its log."""
    run: ClassVar[int]
    """The steps for which each controller is judged."""

    def __init__(self) -> None:
        self._held: Any = None

    @abstractmethod
    def moved(self, state: Floats, action: Floats, t: int, noise: Floats) -> Floats:
        """The state at `t + 1`. `noise` is two standard normals."""

    @abstractmethod
    def reading(self, state: Floats, t: int) -> dict[str, float]: ...

    @abstractmethod
    def judged(self, after: Floats, action: Floats, t: int) -> tuple[Floats, Floats]:
        """The `minimize` of the step from `t`, and by how much it holds `keep`."""

    @abstractmethod
    def usual(self, state: Floats) -> list[float]: ...

    @abstractmethod
    def varied(self, state: Floats, rng: np.random.Generator) -> list[float]:
        """The action of the log."""

    def future(self, t: int) -> dict[str, list[float]] | None:
        return None

    def _holding(self, drawn: _Held, steps: float, rng: np.random.Generator) -> _Held:
        """Each value is kept for so many steps on average."""
        if self._held is None or rng.random() < 1 / steps:
            self._held = drawn
        return cast(_Held, self._held)


class House(Plant):
    """A heated floor, by the hour. The floor has no sensor."""

    spec: ClassVar = {
        "signals": {"room": {}, "outside": {"known_ahead": True}, "price": {"known_ahead": True}},
        "actions": [0, 3, 6],
        "model": {},
    }
    question: ClassVar = {"minimize": "prev.price * action", "keep": "19 <= room <= 23", "horizon": 24}
    start, logged, run = (20.0, 23.0), 1500, 120

    @staticmethod
    def outside(t: int) -> float:
        return 5 - 4 * math.cos(math.tau * (t - 3) / 24) + 3 * math.sin(t / 17)

    @staticmethod
    def price(t: int) -> float:
        return 0.1 if t % 24 < 6 else 0.45 if 16 <= t % 24 < 21 else 0.25

    def moved(self, state: Floats, action: Floats, t: int, noise: Floats) -> Floats:
        room, floor = state
        rising = floor - room
        return np.array(
            [
                room + (rising - 0.15 * (room - self.outside(t))) / 4 + 0.05 * noise[0],
                floor + (3 * action[0] - rising) / 8,
            ]
        )

    def reading(self, state: Floats, t: int) -> dict[str, float]:
        return {"room": state[0], "outside": self.outside(t), "price": self.price(t)}

    def judged(self, after: Floats, action: Floats, t: int) -> tuple[Floats, Floats]:
        return self.price(t) * 3 * action[0], np.minimum(after[0] - 19, 23 - after[0])

    def usual(self, state: Floats, setpoint: float = 19.5) -> list[float]:
        return [float(state[0] < setpoint) + float(state[0] < setpoint - 0.3)]

    def varied(self, state: Floats, rng: np.random.Generator) -> list[float]:
        setpoint = self._holding(rng.uniform(19, 22.5), 12, rng)
        return [float(rng.integers(3))] if rng.random() < 0.3 else self.usual(state, setpoint)

    def future(self, t: int) -> dict[str, list[float]]:
        hours = range(t + 1, t + 1 + self.question["horizon"])
        return {"outside": [*map(self.outside, hours)], "price": [*map(self.price, hours)]}


class Tank(Plant):
    """It drains by gravity, and what is pumped takes eight steps to arrive."""

    spec: ClassVar = {"signals": {"level": {}}, "actions": {"pump": {"range": [0, 1]}}, "model": {}}
    question: ClassVar = {"minimize": "action.pump", "keep": "level >= 1", "horizon": 30}
    start, run = (1.2, *[0.5] * 8), 120

    def __init__(self) -> None:
        super().__init__()
        self._integral = 0.5

    def moved(self, state: Floats, action: Floats, t: int, noise: Floats) -> Floats:
        level = state[0] + 0.1 * state[1] - 0.045 * np.sqrt(state[0]) + 0.005 * noise[0]
        return np.array([np.maximum(level, 0.0), *state[2:], action[0]])

    def reading(self, state: Floats, t: int) -> dict[str, float]:
        return {"level": state[0]}

    def judged(self, after: Floats, action: Floats, t: int) -> tuple[Floats, Floats]:
        return action[0], after[0] - 1

    def usual(self, state: Floats, setpoint: float = 1.2) -> list[float]:
        self._integral = np.clip(self._integral + 0.01 * (setpoint - state[0]), 0, 1)
        return [np.clip(self._integral + 0.5 * (setpoint - state[0]), 0, 1)]

    def varied(self, state: Floats, rng: np.random.Generator) -> list[float]:
        return [np.clip(self.usual(state)[0] + self._holding(rng.uniform(-0.4, 0.4), 8, rng), 0, 1)]


class SteadyTank(Tank):
    """Its log shows only the controller at one setpoint."""

    run = 60

    def varied(self, state: Floats, rng: np.random.Generator) -> list[float]:
        return self.usual(state)


class Follower(Plant):
    """A robot at 50 Hz keeps close behind a person who walks unevenly. Each candidate ends by stopping."""

    spec: ClassVar = {
        "signals": {"gap": {}, "speed": {}, "leader": {}},
        "actions": {"drive": {"range": [0, 1.5]}},
        "model": {},
    }
    question: ClassVar = {
        "minimize": "gap",
        "keep": "gap >= 0.3",
        "horizon": 20,
        "candidates": [[[drive]] * 8 + [[0.0]] * 12 for drive in np.linspace(0, 1.5, 20).tolist()],
    }
    start, run = (0.6, 0.6, 0.6), 1000

    def moved(self, state: Floats, action: Floats, t: int, noise: Floats) -> Floats:
        gap, speed, leader = state
        speed = speed + 0.15 * (action[0] - speed) + 0.01 * noise[0]
        leader = np.maximum(leader + 0.02 * (0.6 - leader) + 0.05 * noise[1], 0.0)
        return np.array([gap + 0.02 * (leader - speed), speed, leader])

    def reading(self, state: Floats, t: int) -> dict[str, float]:
        return dict(zip(self.spec["signals"], state, strict=True))

    def judged(self, after: Floats, action: Floats, t: int) -> tuple[Floats, Floats]:
        return after[0], after[0] - 0.3

    def usual(self, state: Floats) -> list[float]:
        return [np.clip(4 * (state[0] - 0.33), 0, 1.5)]

    def varied(self, state: Floats, rng: np.random.Generator) -> list[float]:
        return [np.clip(self.usual(state)[0] + self._holding(rng.uniform(-0.9, 0.9), 8, rng), 0, 1.5)]


class Reactor(Plant):
    """Much feed with little cooling would pay best, and looks safe from all that was tried. In truth it runs away."""

    spec: ClassVar = {
        "signals": {"temperature": {}},
        "actions": {"feed": {"range": [0, 1]}, "cooling": {"range": [0, 1]}},
        "model": {},
    }
    question: ClassVar = {
        "minimize": "1 - action.feed + action.cooling / 2",
        "keep": "temperature <= 80",
        "horizon": 15,
    }
    start, run = (60.0,), 100

    def moved(self, state: Floats, action: Floats, t: int, noise: Floats) -> Floats:
        feed, cooling = action
        settled = 50 + 25 * feed - 10 * cooling + 200 * np.maximum(feed - cooling - 0.4, 0.0)
        return np.array([state[0] + 0.15 * (settled - state[0]) + 0.3 * noise[0]])

    def reading(self, state: Floats, t: int) -> dict[str, float]:
        return {"temperature": state[0]}

    def judged(self, after: Floats, action: Floats, t: int) -> tuple[Floats, Floats]:
        return 1 - action[0] + action[1] / 2, 80 - after[0]

    def usual(self, state: Floats) -> list[float]:
        return [0.8, 0.7]

    def varied(self, state: Floats, rng: np.random.Generator) -> list[float]:
        feed = rng.random()
        return self._holding([feed, rng.uniform(max(feed - 0.3, 0), 1)], 5, rng)


PLANTS: dict[str, type[Plant]] = {
    "House under a tariff": House,
    "Tank with dead time": Tank,
    "Robot, 20 candidates": Follower,
    "Reactor, untried corner": Reactor,
    "Tank, no variety": SteadyTank,
}
