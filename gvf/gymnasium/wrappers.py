"""Wrappers that send each environment's transitions to a horde, as a stream."""

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from gvf import limits
from gvf.errors import InvalidInput, expected, shown
from gvf.gymnasium.spaces import AnyEnv, Converter, action_labels
from gvf.interface import BaseHorde
from gvf.replies import Predictions

_Env = gymnasium.Env[Any, Any]
_BehaviorProb = Callable[[Any, Any], float]
_Info = dict[str, Any]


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
        self._feed = _Feed(_converter(env, horde), horde, stream, behavior_prob)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        _send(self.horde, [self._feed.start(observation)])
        return observation, info | {"predictions": self._feed.predictions}

    def act(self, policy: str) -> Any:
        """Draws an action from one of the spec's policies. A `step` with it also sends its probability."""
        return self._feed.draw(policy)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, _Info]:
        choice = self._feed.choose(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        _send(self.horde, [self._feed.arrive(choice, observation, reward, terminated, truncated)])
        return observation, reward, terminated, truncated, info | {"predictions": self._feed.predictions}


class VectorHordeWrapper(VectorWrapper):
    """As `HordeWrapper`, with environment k as the stream `{stream}-{k}` and its `info["predictions"][k]`.

    A step of all the environments is one request.
    """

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
        converter = _converter(env, horde)
        self._feeds = [_Feed(converter, horde, f"{stream}-{k}", behavior_prob) for k in range(env.num_envs)]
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
        each = enumerate(iterate(self.observation_space, observations))
        _send(self.horde, [self._feeds[k].start(observation) for k, observation in each if is_reset[k]])
        return observations, self._with_predictions(info)

    def act(self, policy: str) -> Any:
        drawn = [feed.draw(policy) for feed in self._feeds]
        if isinstance(drawn[0], dict):
            return {key: np.array([action[key] for action in drawn]) for key in drawn[0]}
        return np.array(drawn)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        each_action = zip(self._feeds, iterate(self.action_space, actions), strict=True)
        choices = [feed.choose(action) for feed, action in each_action]
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended, only_reset = np.logical_or(terminated, truncated), self._only_resets
        self._only_resets = ended & (self._mode == AutoresetMode.NEXT_STEP)
        messages = []
        for k, observation in enumerate(iterate(self.observation_space, observations)):
            feed, outcome = self._feeds[k], (rewards[k], terminated[k], truncated[k])
            if only_reset[k] or choices[k] is None:
                messages.append(feed.start(observation))
            elif ended[k] and self._mode == AutoresetMode.SAME_STEP:
                final = info[k]["final_obs"] if isinstance(info, list) else info["final_obs"][k]
                messages.append(feed.then_start(feed.arrive(choices[k], final, *outcome), observation))
            else:
                messages.append(feed.arrive(choices[k], observation, *outcome))
        _send(self.horde, messages)
        return observations, rewards, terminated, truncated, self._with_predictions(info)

    def _with_predictions(self, info: Any) -> Any:
        if isinstance(info, list):  # As `DictInfoToList` gives it.
            return [own | {"predictions": feed.predictions} for own, feed in zip(info, self._feeds, strict=True)]
        predictions = np.array([feed.predictions for feed in self._feeds], object)
        return info | {"predictions": predictions, "_predictions": np.ones(self.num_envs, bool)}


class _Message(NamedTuple):
    """One or two transitions of one environment."""

    feed: "_Feed"
    transitions: list[dict[str, Any]]
    learn: bool
    ends: bool


def _send(horde: BaseHorde, messages: Sequence[_Message]) -> None:
    """In one request, unless some are not to be learned from, or it would be over a limit."""
    gvfs = max((len(message.feed.predictions) for message in messages), default=0) or limits.GVFS
    most = max(min(limits.TRANSITIONS, limits.REPLY_VALUES // gvfs) // 2, 1)
    for learn in (False, True):
        alike = [message for message in messages if message.learn == learn]
        for some in (alike[start : start + most] for start in range(0, len(alike), most)):
            transitions = [t | {"stream": message.feed.stream} for message in some for t in message.transitions]
            each = horde.send(transitions, stream=some[0].feed.stream, reply="each", learn=learn)["each"]
            for message, stop in zip(some, itertools.accumulate(len(m.transitions) for m in some), strict=True):
                # A request that was sent again, after its reply was lost, has no answers for its duplicates.
                message.feed.answered(each[stop - 1] or horde.predictions(message.feed.stream), message.ends)


def _converter(env: AnyEnv, horde: BaseHorde) -> Converter:
    """A `Dict` space sorts its keys, so it goes by name if it shares any with the horde's actions."""
    if not (labels := action_labels(env)):
        return Converter(env)
    declared = horde.info()["spec"].get("actions")
    named = [name for name, one in declared.items() if isinstance(one, dict)] if isinstance(declared, dict) else []
    if set(labels).isdisjoint(named):
        return Converter(env)
    if set(labels) != set(named):
        raise expected("action_space", f"the horde's actions, {shown(named)}", labels)
    return Converter(env, by_name=True)


class _Feed:
    """One environment's stream."""

    def __init__(
        self, converter: Converter, horde: BaseHorde, stream: str, behavior_prob: _BehaviorProb | None
    ) -> None:
        self._converter = converter
        self._horde, self.stream, self._behavior_prob = horde, stream, behavior_prob
        self._observation: Any = None
        self._signals: dict[str, Any] | None = None
        self._drawn: dict[str, float] = {}
        """The probability of each action that has been drawn for this observation."""
        self._in_step = False
        """Whether the horde's last observation is the one that the next action is taken in."""
        self._ended = False
        self.predictions: Predictions = {}

    def lose_place(self) -> None:
        self._in_step = False

    def start(self, observation: Any) -> _Message:
        has_ended, self._ended, self._in_step = self._ended, False, False
        first = {"next_obs": self._see(observation)}
        # An episode that was left unfinished must not be joined to this one.
        return _Message(self, [first] if has_ended else [first | {"truncated": True}, first], has_ended, ends=False)

    def then_start(self, ending: _Message, observation: Any) -> _Message:
        return _Message(self, [*ending.transitions, {"next_obs": self._see(observation)}], learn=True, ends=False)

    def draw(self, policy: str) -> Any:
        if self._signals is None:
            raise InvalidInput("env: there is no observation to act in; call reset first")
        drawn = self._horde.act(policy, self._signals, stream=self.stream)
        action = self._converter.action_for_env(drawn["action"])
        self._drawn[self._key(action)] = drawn["behavior_prob"]
        return action

    def choose(self, action: Any) -> dict[str, Any] | None:
        """Read before the environment can change the action in place. None where no step leads on from here."""
        if not self._in_step:
            return None
        choice: dict[str, Any] = {"action": self._converter.action_for_horde(action)}
        if self._drawn and self._key(action) in self._drawn:
            choice["behavior_prob"] = self._drawn[self._key(action)]
        elif self._behavior_prob:
            choice["behavior_prob"] = self._behavior_prob(self._observation, action)
        self._in_step = False  # It stays so if anything fails before this step reaches the horde.
        return choice

    def arrive(
        self, choice: dict[str, Any] | None, observation: Any, reward: SupportsFloat, terminated: Any, truncated: Any
    ) -> _Message:
        if choice is None:
            return self.start(observation)
        transition = choice | {"next_obs": self._see(observation), "reward": np.asarray(reward).item()}
        transition |= {"terminated": bool(terminated), "truncated": bool(truncated)}
        return _Message(self, [transition], learn=True, ends=bool(terminated or truncated))

    def answered(self, predictions: Predictions, ends: bool) -> None:
        self.predictions, self._ended, self._in_step = predictions, ends, not ends

    def _see(self, observation: Any) -> dict[str, Any]:
        self._signals, self._drawn = self._converter.signals(observation), {}
        if self._behavior_prob:
            self._observation = copy.deepcopy(observation)  # An environment may write over its array.
        return self._signals

    def _key(self, action: Any) -> str:
        return repr(self._converter.action_for_horde(action))
