"""The episodes that a searched policy can be fitted to, and the return that each of its versions has earned."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from gvf.learners.kernel import Floats
from gvf.learners.policy_search.episodes import Episodes
from gvf.policy_search.versions import Versions
from gvf.spec.policies import SearchedPolicy

# How far the logarithm of a density may be from a version's for the action to count as drawn by it. Allows float32.
_SAME_DENSITY = 0.01


class Episode(NamedTuple):
    version: int
    """The one that was current when it ended."""
    steps: bytes
    """For each step φ, the action, log μ and the reward, as little-endian float64."""


class Returns(NamedTuple):
    """Welford's running mean, and sum of squared deviations."""

    episodes: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def including(self, value: float) -> "Returns":
        mean = self.mean + (value - self.mean) / (self.episodes + 1)
        return Returns(self.episodes + 1, mean, self.squares + (value - self.mean) * (value - mean))

    @property
    def standard_error(self) -> float:
        return (
            math.sqrt(max(self.squares, 0.0) / self.episodes / (self.episodes - 1)) if self.episodes > 1 else math.nan
        )


class Memory:
    """Holds at most the spec's `memory` steps of ended episodes, and as many again of those under way."""

    def __init__(self, spec: SearchedPolicy, versions: Versions) -> None:
        self.spec, self._versions = spec, versions
        self.dimensions, self.features = versions.policy(versions.current).weights.shape
        self.step_bytes = 8 * (self.features + self.dimensions + 2)
        self.episodes: deque[Episode] = deque()
        self.returns: dict[int, Returns] = {}
        self.steps = self.open_steps = self.discarded = 0
        self._open: dict[str, bytearray] = {}

    def add(self, stream: str, phi: Floats, rest: Sequence[float], is_last: bool) -> None:
        """`rest` is the action, log μ and the reward."""
        steps = self._open.setdefault(stream, bytearray())
        steps += np.concatenate((phi, rest), dtype="<f8").tobytes()
        self.open_steps += 1
        if is_last or len(steps) >= self.spec.horizon * self.step_bytes:
            self._end(stream)
        if self.open_steps >= self.spec.memory:
            self._end(max(self._open, key=lambda name: len(self._open[name])))

    def break_off(self, stream: str) -> None:
        """An episode that lacks its end would pass for one that earned nothing more, so it is not kept."""
        if stream in self._open:
            self.open_steps -= len(self._open.pop(stream)) // self.step_bytes
            self.discarded += 1

    def follow(self, spec: SearchedPolicy) -> None:
        """Take settings that leave the episodes' meaning as it is."""
        if spec.gamma != self.spec.gamma:
            self.returns = {}
        self.spec = spec
        while self.open_steps >= spec.memory:
            self.break_off(next(iter(self._open)))
        self._trim()

    def unpacked(self, episodes: Sequence[bytes]) -> Episodes:
        """Reads nothing that changes, so any thread may call it."""
        table = np.frombuffer(b"".join(episodes), "<f8").reshape(-1, self.step_bytes // 8)
        lengths = np.array([len(steps) // self.step_bytes for steps in episodes], np.int64)
        return Episodes(table[:, : self.features], table[:, self.features : -2], table[:, -2], table[:, -1], lengths)

    def store(self) -> dict[str, Any]:
        return {
            "episodes": list(self.episodes),
            "open": {stream: bytes(steps) for stream, steps in self._open.items()},
            "returns": list(self.returns.items()),
            "discarded": self.discarded,
        }

    @classmethod
    def restore(cls, stored: Any, spec: SearchedPolicy, versions: Versions) -> Self:
        memory, fields = cls(spec, versions), _Stored.model_validate(stored)
        ended, under_way = [len(steps) for _, steps in fields.episodes], [len(steps) for steps in fields.open.values()]
        memory.steps, memory.open_steps = sum(ended) // memory.step_bytes, sum(under_way) // memory.step_bytes
        is_ragged = any(not size or size % memory.step_bytes for size in ended + under_way)
        if is_ragged or max(memory.steps, memory.open_steps) > spec.memory:
            raise ValueError("a policy's episodes do not fit its spec")
        memory.episodes, memory.returns = deque(fields.episodes), dict(fields.returns)
        memory.discarded = fields.discarded
        memory._open = {stream: bytearray(steps) for stream, steps in fields.open.items()}
        return memory

    def _end(self, stream: str) -> None:
        steps = bytes(self._open.pop(stream))
        self.open_steps -= len(steps) // self.step_bytes
        if not np.isfinite(np.frombuffer(steps, "<f8")).all():
            self.discarded += 1
            return
        self.episodes.append(Episode(self._versions.current.version, steps))
        self.steps += len(steps) // self.step_bytes
        self._trim()
        with np.errstate(all="ignore"):
            self._credit(self.unpacked([steps]))

    def _trim(self) -> None:
        while self.steps > self.spec.memory:
            self.steps -= len(self.episodes.popleft().steps) // self.step_bytes

    def _credit(self, episode: Episodes) -> None:
        """Count the return for the version that drew every action. A robot may still be running the parent."""
        versions = self._versions
        for number in (versions.current.version, versions.current.parent):
            if number is None or number not in versions.kept:
                continue
            densities = versions.policy(versions.kept[number]).log_density(episode.phi, episode.actions)
            if np.abs(densities - episode.log_mu).max() < _SAME_DENSITY:
                earned = float(episode.rewards @ self.spec.gamma ** np.arange(len(episode.rewards)))
                if number not in self.returns:
                    self.returns = {kept: returns for kept, returns in self.returns.items() if kept in versions.kept}
                self.returns[number] = self.returns.get(number, Returns()).including(earned)
                return


class _Stored(BaseModel):
    episodes: list[Episode]
    open: dict[str, bytes]
    returns: list[tuple[int, Returns]]
    discarded: int
