"""Gymnasium environments that stream their transitions to a horde. Needs the `gymnasium` extra."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from gvf.errors import InvalidInput, expected, shown
from gvf.interface import BaseHorde
from gvf.replies import Predictions

__all__ = ["HordeWrapper", "VectorHordeWrapper", "signals_of", "spec_of"]

_Env = gymnasium.Env[Any, Any]
_AnyEnv = _Env | VectorEnv[Any, Any, Any]
_BehaviorProb = Callable[[Any, Any], float]
_Info = dict[str, Any]

_MOST_SCALARS = 64
# Environments write "no bound" as the largest float32, too.
_UNBOUNDED = 1e30


def spec_of(env: _AnyEnv) -> dict[str, Any]:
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


def signals_of(env: _AnyEnv, observation: Any) -> dict[str, Any]:
    """One environment's observation as the signals of `spec_of`, for `horde.predict`."""
    return _read(_observed(_spaces(env)[0]), observation)


class HordeWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Sends every transition to `horde`, and puts its predictions for the new observation in `info["predictions"]`.

    `behavior_prob(observation, action)` gives μ(A|S), where the spec has no `behavior`.
    """

    def __init__(
        self, env: _Env, horde: BaseHorde, *, stream: str = "default", behavior_prob: _BehaviorProb | None = None
    ) -> None:
        if isinstance(env, VectorEnv):
            raise InvalidInput("env: expected one environment, got a vector of them; use VectorHordeWrapper")
        super().__init__(env)
        self.horde = horde
        self._feed = _Feed(env, horde, stream, behavior_prob)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"predictions": self._feed.start(observation)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, _Info]:
        choice = self._feed.choose(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        predictions = self._feed.arrive(choice, observation, reward, terminated, truncated)
        return observation, reward, terminated, truncated, info | {"predictions": predictions}


class VectorHordeWrapper(VectorWrapper):
    """As `HordeWrapper`, with environment k as the stream `{stream}-{k}` and its `info["predictions"][k]`."""

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        horde: BaseHorde,
        *,
        stream: str = "env",
        behavior_prob: _BehaviorProb | None = None,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise InvalidInput(f"env: expected a vector environment, got {shown(env)}; use HordeWrapper")
        super().__init__(env)
        self.horde = horde
        self._feeds = [_Feed(env, horde, f"{stream}-{k}", behavior_prob) for k in range(env.num_envs)]
        # Some versions share one `metadata` among all environments of a class, so the attribute comes first.
        mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode"))
        if mode is None:
            raise expected('env.metadata["autoreset_mode"]', "a gymnasium.vector.AutoresetMode", mode)
        self._mode = AutoresetMode(mode)
        self._only_resets = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        # Read first: the environment takes the mask out of the options.
        is_reset = np.array((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        observations, info = self.env.reset(seed=seed, options=options)
        self._only_resets &= ~is_reset
        for k in np.flatnonzero(is_reset).tolist():
            self._feeds[k].lose_place()
        for k, observation in enumerate(iterate(self.observation_space, observations)):
            if is_reset[k]:
                self._feeds[k].start(observation)
        return observations, self._with_predictions(info)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        each_action = zip(self._feeds, iterate(self.action_space, actions), strict=True)
        choices = [feed.choose(action) for feed, action in each_action]
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended, only_reset = np.logical_or(terminated, truncated), self._only_resets
        self._only_resets = ended & (self._mode == AutoresetMode.NEXT_STEP)
        for k, observation in enumerate(iterate(self.observation_space, observations)):
            feed, outcome = self._feeds[k], (rewards[k], terminated[k], truncated[k])
            if only_reset[k]:
                feed.start(observation)
            elif ended[k] and self._mode == AutoresetMode.SAME_STEP:
                feed.arrive(choices[k], info["final_obs"][k], *outcome)
                feed.start(observation)
            else:
                feed.arrive(choices[k], observation, *outcome)
        return observations, rewards, terminated, truncated, self._with_predictions(info)

    def _with_predictions(self, info: _Info) -> _Info:
        predictions = np.array([feed.predictions for feed in self._feeds], object)
        return info | {"predictions": predictions, "_predictions": np.ones(self.num_envs, bool)}


class _Feed:
    """One environment's stream."""

    def __init__(self, env: _AnyEnv, horde: BaseHorde, stream: str, behavior_prob: _BehaviorProb | None) -> None:
        observations, actions = _spaces(env)
        self._observed, self._acted = _observed(observations), list(_parts(actions, "action_space"))
        self._has_named_actions = isinstance(actions, spaces.Discrete)
        self._horde, self._stream, self._behavior_prob = horde, stream, behavior_prob
        self._observation: Any = None
        self._in_step = False
        """Whether the horde's last observation is the one that the next action is taken in."""
        self._ended = False
        self.predictions: Predictions = {}

    def lose_place(self) -> None:
        self._in_step = False

    def start(self, observation: Any) -> Predictions:
        self._in_step = False
        first = {"next_obs": _read(self._observed, observation)}
        # An episode that was left unfinished must not be joined to this one.
        messages = [first] if self._ended else [first | {"truncated": True}, first]
        return self._send(messages, observation, learn=self._ended, ends=False)

    def choose(self, action: Any) -> dict[str, Any] | None:
        """Read before the environment can change the action in place. None where no step leads on from here."""
        if not self._in_step:
            return None
        numbers = [number for part in self._acted for number in part.numbers(action)]
        choice: dict[str, Any] = {"action": numbers[0] if self._has_named_actions else numbers}
        if self._behavior_prob:
            choice["behavior_prob"] = self._behavior_prob(self._observation, action)
        self._in_step = False  # It stays so if anything fails before this step reaches the horde.
        return choice

    def arrive(
        self, choice: dict[str, Any] | None, observation: Any, reward: SupportsFloat, terminated: Any, truncated: Any
    ) -> Predictions:
        if choice is None:
            return self.start(observation)
        transition = choice | {"next_obs": _read(self._observed, observation), "reward": np.asarray(reward).item()}
        transition |= {"terminated": bool(terminated), "truncated": bool(truncated)}
        return self._send([transition], observation, learn=True, ends=bool(terminated or truncated))

    def _send(self, messages: list[Any], observation: Any, learn: bool, ends: bool) -> Predictions:
        self._ended = False
        self.predictions = dict(self._horde.send(messages, stream=self._stream, learn=learn)["predictions"])
        self._ended, self._in_step = ends, not ends
        if self._behavior_prob:
            self._observation = copy.deepcopy(observation)  # An environment may write over its array.
        return self.predictions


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


def _read(parts: list[_Part], observation: Any) -> dict[str, Any]:
    readings: dict[str, Any] = {}
    for part in parts:
        numbers = part.numbers(observation)
        readings.update(zip(part.names(), [numbers] if len(numbers) > _MOST_SCALARS else numbers, strict=True))
    return readings


def _range(low: float, high: float) -> dict[str, Any]:
    low, high = float(low), float(high)
    return {"range": [low, high]} if -_UNBOUNDED < low < high < _UNBOUNDED else {}


def _spaces(env: _AnyEnv) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
