"""One improvement of a searched policy: from its spec and its episodes to a journal entry."""

import itertools
import math
import time
from typing import Any

import numpy as np

from gvf.errors import Conflict, InvalidInput, shown
from gvf.learners.kernel import Floats
from gvf.learners.policy_search.episodes import Episodes, Gaussian
from gvf.learners.policy_search.outliers import wild_episodes
from gvf.learners.policy_search.regression import Weighting
from gvf.learners.policy_search.selection import Method, improve, working_bytes
from gvf.policy_search.basis import Basis
from gvf.policy_search.memory import Memory
from gvf.policy_search.versions import Version, Versions, packed
from gvf.spec.policies import SearchedPolicy

_NUS = [k / 10 for k in range(11)]
_RIDGES = [1e-2, 1e-3, 1e-4]
_RIDGE = 1e-3
_MIN_STD_SHARE = 0.05


def method_of(policy: SearchedPolicy, initial: Gaussian) -> Method:
    match policy.method:
        case "rwr" | "niw":
            weightings = [Weighting(0.0)]
        case "eiw" | "piw":
            weightings = [Weighting(1.0, episodic=policy.method == "eiw")]
        case "tiw":
            weightings = [Weighting(1.0, cap) for cap in _listed(policy.cap, [2.0])]
        case "aiw" | "r3":
            weightings = [Weighting(nu) for nu in _listed(policy.nu, _NUS if policy.method == "r3" else [0.5])]
    ridges = _listed(policy.ridge, _RIDGES if policy.method == "r3" else [_RIDGE])
    min_std = initial.std * _MIN_STD_SHARE if policy.min_std is None else np.array(policy.min_std)
    return Method(weightings, ridges, policy.gamma, policy.folds, min_std, initial.weights, policy.offset)


class Fit:
    """Make it in the horde's thread. `run` then reads nothing that the horde changes, and can go anywhere."""

    def __init__(self, name: str, versions: Versions, memory: Memory, basis: Basis, request_id: str | None) -> None:
        self.name, self.spec, self.parent, self.request_id = name, memory.spec, versions.current, request_id
        self._current, self._method = versions.policy(self.parent), method_of(self.spec, basis.initial)
        self._unpack, self._has_units = memory.unpacked, basis.has_units
        reuses = self.spec.method != "rwr"
        self._episodes = [steps for version, steps in memory.episodes if reuses or version == self.parent.version]
        has_choice = len(self._method.weightings) * len(self._method.ridges) > 1
        if len(self._episodes) < (needed := self.spec.folds if has_choice else 2):
            raise Conflict(
                f"policy: {shown(name)} needs {needed} ended episodes{'' if reuses else ' of its current version'} "
                f"to improve, and has {len(self._episodes)}. {_how_to_get_more(memory, needed)}"
            )
        self.bytes_needed = working_bytes(sum(map(len, self._episodes)) // memory.step_bytes, self._method)
        """What `run` takes while it lasts."""

    def run(self) -> None:
        episodes = self._without_wild(self._unpack(self._episodes))
        self._used = len(episodes.lengths)
        self._check_rewards(episodes)
        try:
            with np.errstate(all="ignore"):
                self._found = found = improve(episodes, self._current, self._method, self._units(episodes.phi))
            is_sound = all(np.isfinite(numbers).all() for numbers in (*found.policy, found.estimated_return, found.ess))
        except np.linalg.LinAlgError:
            is_sound = False
        if not is_sound:
            raise Conflict(
                f"policy: the fit of {shown(self.name)} is not finite. Raise its `ridge`, or scale down its rewards, "
                "actions or `raw` signals. If most of its episodes have wild values, discard them all: set the "
                "policy's `memory` to 1, and then back"
            )

    def entry(self, number: int) -> dict[str, Any]:
        """The journal entry that makes what `run` found the version of this number."""
        found, method = self._found, self._method
        summary = {"version": number, "parent": self.parent.version, **_candidate(found.weighting, found.ridge)}
        summary |= {"estimated_return": found.estimated_return, "ess": found.ess, "episodes": self._used}
        candidates = [
            _candidate(weighting, ridge) | {"score": score if math.isfinite(score) else None}
            for (ridge, weighting), score in zip(
                itertools.product(method.ridges, method.weightings), found.scores.ravel().tolist(), strict=True
            )
        ]
        version = Version.model_validate(summary | {"parameters": packed(found.policy), "created_at": time.time()})
        entry = {"op": "improve", "policy": self.name, "version": version.model_dump(), "id": self.request_id}
        return entry | {"reply": summary | {"left_out": len(self._episodes) - self._used, "candidates": candidates}}

    def _without_wild(self, episodes: Episodes) -> Episodes:
        with np.errstate(over="ignore"):
            kept = np.flatnonzero(~wild_episodes(episodes, self._current.std, self._has_units))
        if len(kept) < 2:
            raise Conflict(
                f"policy: {shown(self.name)} needs 2 episodes with no wild action, reading or reward to improve, "
                f"and has {len(kept)}. Send more"
            )
        return episodes if len(kept) == len(episodes.lengths) else episodes.only(kept)

    def _check_rewards(self, episodes: Episodes) -> None:
        lowest, offset = float(episodes.rewards.min()), self.spec.offset
        if lowest + offset < 0:
            raise InvalidInput(
                f"policies.{self.name}.reward: a kept episode has the reward {lowest:g}"
                f"{f', plus the offset of {offset:g}' if offset else ''}, and a negative one cannot weight a fit. "
                f"Set the policy's `offset` to {-lowest!r} or more, which keeps the episodes; or give it a `reward` "
                "that is never below 0, such as exp(reward)"
            )
        if not (episodes.rewards + offset).any():
            raise Conflict(
                f"policy: every reward that {shown(self.name)} has seen is 0, so no action is better than another. "
                f"Check that transitions carry what its `reward`, {shown(self.spec.reward)}, needs; or explore further"
            )

    def _units(self, phi: Floats) -> Floats:
        """So that a ridge does the same to metres as to millimetres."""
        squares = np.einsum("tb,tb->b", phi, phi) / len(phi)
        return np.where(self._has_units & (squares > 0), squares, 1.0)


def _listed(given: float | list[float] | None, default: list[float]) -> list[float]:
    return default if given is None else given if isinstance(given, list) else [given]


def _candidate(weighting: Weighting, ridge: float) -> dict[str, float | None]:
    return {"nu": weighting.nu, "cap": weighting.cap if math.isfinite(weighting.cap) else None, "ridge": ridge}


def _how_to_get_more(memory: Memory, needed: int) -> str:
    spec = memory.spec
    advice = "Send more: one ends with `terminated` or `truncated`, "
    advice += f"or after the policy's `horizon` of {spec.horizon:,} steps"
    if memory.discarded:
        advice += (
            f". {memory.discarded:,} were discarded: the stream broke or paused before their end, "
            "or a step lacked its `action` or `behavior_prob`, or a reward or a density was not a number"
        )
    if memory.steps * needed > spec.memory * len(memory.episodes):
        advice += f". Its `memory` of {spec.memory:,} steps is too small for so many of their length: raise it"
    return advice
