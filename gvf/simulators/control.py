"""What the control tasks of Hachiya, Peters and Sugiyama (2011) share. Each simulates many episodes at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Obs = dict[str, float]
GRAVITY = 9.8


class Task(ABC):
    """States are [episodes, values] and actions [episodes, dimensions]. A state begins with what can be sensed."""

    signals: ClassVar[tuple[str, ...]]
    dimensions: ClassVar[int] = 1
    steps: ClassVar[int]
    """The length of an episode."""

    @abstractmethod
    def start(self, rng: np.random.Generator, episodes: int) -> Floats: ...

    @abstractmethod
    def step(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """The next states, and the rewards. An action beyond what the motors can do is clipped."""

    def spec(self, **policy: Any) -> dict[str, Any]:
        """A horde with one searched policy, `control`, which has these settings."""
        return {
            "signals": {name: {} for name in self.signals},
            "actions": {"size": self.dimensions},
            "policies": {"control": {"kind": "searched", **policy}},
        }

    def episode(self, act: Callable[[Obs], Mapping[str, Any]], rng: np.random.Generator) -> list[dict[str, Any]]:
        """One episode's transitions, for `send`. `act` gives an `action` and its `behavior_prob`, as a horde's does."""
        states, transitions = self.start(rng, 1), []
        for step in range(1, self.steps + 1):
            obs = self._sense(states[0])
            choice = act(obs)
            states, rewards = self.step(states, np.array([choice["action"]]))
            outcome = {"reward": float(rewards[0]), "next_obs": self._sense(states[0]), "truncated": step == self.steps}
            transitions.append({"obs": obs, **choice, **outcome})
        return transitions

    def _sense(self, state: Floats) -> Obs:
        return dict(zip(self.signals, state.tolist(), strict=False))
