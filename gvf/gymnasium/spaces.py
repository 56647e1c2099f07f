"""An environment's spaces as a spec, and its observations and actions as a transition's numbers."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from gvf.errors import InvalidInput, expected, shown

AnyEnv = gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]

_MOST_SCALARS = 64
# Environments write "no bound" as the largest float32, too.
_UNBOUNDED = 1e30


def spec_of(env: AnyEnv) -> dict[str, Any]:
    """The `signals` and `actions` of an environment's spaces, and `features` if any signal is discrete."""
    observations, actions = _spaces(env)
    signals: dict[str, Any] = {}
    features: list[dict[str, Any]] = [{"kind": "bias"}]
    for part in _observed(observations):
        for name, signal in part.signals().items():
            signals[name] = signal
            if "range" not in signal:
                features.append({"kind": "raw", "signals": [name]})
            elif part.is_discrete:
                features.append({"kind": "one-hot", "signals": [name]})
            else:
                features.append({"kind": "tiles", "signals": [name], "joint": False})
    spec: dict[str, Any] = {"signals": signals}
    if isinstance(actions, spaces.Discrete):
        spec["actions"] = [str(actions.start + k) for k in range(actions.n)]
    else:
        spec["actions"] = {"size": sum(part.low.size for part in _parts(actions, "action_space"))}
    # The default features would take a state's number for a quantity.
    if any(feature["kind"] == "one-hot" for feature in features):
        spec["features"] = features
    return spec


def signals_of(env: AnyEnv, observation: Any) -> dict[str, Any]:
    """One environment's observation as the signals of `spec_of`, for `horde.predict`."""
    return Converter(env).signals(observation)


def action_labels(env: AnyEnv) -> list[str]:
    """What a `Dict` action space calls its numbers. Any other space has no names for them."""
    _, actions = _spaces(env)
    parts = _parts(actions, "action_space") if isinstance(actions, spaces.Dict) else ()
    return [label for part in parts for label in part.labels()]


class Converter:
    """Converts the values of one environment, or of one in a vector."""

    def __init__(self, env: AnyEnv, by_name: bool = False) -> None:
        """`by_name` is for a `Dict` action space whose keys name the horde's actions."""
        observations, self._actions = _spaces(env)
        self._observed, self._acted = _observed(observations), list(_parts(self._actions, "action_space"))
        self._labels = action_labels(env) if by_name else []

    def signals(self, observation: Any) -> dict[str, Any]:
        readings: dict[str, Any] = {}
        for part in self._observed:
            numbers = part.numbers(observation)
            readings.update(zip(part.names(), [numbers] if len(numbers) > _MOST_SCALARS else numbers, strict=True))
        return readings

    def action_for_horde(self, action: Any) -> float | list[float] | dict[str, float]:
        numbers = [number for part in self._acted for number in part.numbers(action)]
        if self._labels:
            return dict(zip(self._labels, numbers, strict=True))
        return numbers[0] if isinstance(self._actions, spaces.Discrete) else numbers

    def action_for_env(self, action: Any) -> Any:
        """Neither clipped nor rounded to float32: its density is that of the action as drawn."""
        if isinstance(self._actions, spaces.Discrete):
            return int(action)
        if isinstance(self._actions, spaces.Box):
            return np.reshape(list(action.values()) if isinstance(action, dict) else action, self._actions.shape)
        if self._labels and all(len(part.path) == 1 and not part.is_discrete for part in self._acted):
            return {p.path[0]: np.reshape([action[label] for label in p.labels()], p.low.shape) for p in self._acted}
        raise expected("action_space", "a Discrete or a Box to draw an action for", self._actions)


class _Part(NamedTuple):
    """A space with no others inside it, and the keys that lead to it."""

    path: tuple[str | int, ...]
    low: Any
    high: Any
    is_discrete: bool

    def names(self) -> list[str]:
        keys = self.path if self.path and isinstance(self.path[0], str) else ("state", *self.path)
        name = "_".join(map(str, keys))
        if self.low.ndim == 0 or self.low.size > _MOST_SCALARS:
            return [name]
        return [f"{name}_{k}" for k in range(self.low.size)]

    def labels(self) -> list[str]:
        """As named actions."""
        name = "_".join(map(str, self.path))
        return [name] if self.low.size == 1 else [f"{name}_{k}" for k in range(self.low.size)]

    def signals(self) -> dict[str, Any]:
        if self.low.size > _MOST_SCALARS:
            return {self.names()[0]: {"size": self.low.size} | _range(self.low.min(), self.high.max())}
        return dict(zip(self.names(), map(_range, self.low.flat, self.high.flat), strict=True))

    def numbers(self, value: Any) -> list[float]:
        for key in self.path:
            value = value[key]
        numbers: list[float] = np.asarray(value, np.float64).ravel().tolist()
        if len(numbers) != self.low.size:
            raise InvalidInput(f"env: expected {self.low.size} number(s), as its space says, got {shown(value)}")
        return numbers


def _parts(space: spaces.Space[Any], field: str, path: tuple[str | int, ...] = ()) -> Iterator[_Part]:
    match space:
        case spaces.Dict():
            for key, inner in space.spaces.items():
                yield from _parts(inner, field, (*path, key))
        case spaces.Tuple():
            for k, inner in enumerate(space.spaces):
                yield from _parts(inner, field, (*path, k))
        case spaces.Box():
            yield _Part(path, space.low, space.high, False)
        case spaces.Discrete():
            yield _Part(path, np.array(space.start), np.array(space.start + space.n - 1), True)
        case spaces.MultiDiscrete():
            yield _Part(path, space.start, space.start + space.nvec - 1, True)
        case spaces.MultiBinary():
            yield _Part(path, np.zeros(space.shape), np.ones(space.shape), True)
        case _:
            where = field + "".join(f"[{key!r}]" for key in path)
            raise expected(where, "a Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple", space)


def _observed(space: spaces.Space[Any]) -> list[_Part]:
    parts = list(_parts(space, "observation_space"))
    for name, count in Counter(name for part in parts for name in part.names()).items():
        if count > 1:
            raise InvalidInput(f"observation_space: {count} values would be named {shown(name)}; rename a key")
    return parts


def _range(low: float, high: float) -> dict[str, Any]:
    low, high = float(low), float(high)
    return {"range": [low, high]} if -_UNBOUNDED < low < high < _UNBOUNDED else {}


def _spaces(env: AnyEnv) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
