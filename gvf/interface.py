"""The one interface of a horde, in process or on a server."""

from __future__ import annotations

import os
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from gvf import wire
from gvf.errors import InvalidInput, expected
from gvf.limits import check_name
from gvf.replies import Predictions, Reply
from gvf.rows import is_frame, observation, with_observations
from gvf.spec.source import SpecSource, as_plain

# The client alone runs on Python 3.10, and without pydantic.
if TYPE_CHECKING:
    from typing import Self

    from pydantic import BaseModel

Obs = Mapping[str, Any] | Any
"""Readings by signal, or a row of a pandas or polars frame."""
Future = Mapping[str, Any]
"""By signal that is `known_ahead`: its values at the next reading, the one after, and so on.

With a clock in the spec, it may be `{"times": [...], "values": [...]}`, where each value holds until the next time.
"""
# Naming dict first spares most transitions the slow check of an abstract class.
_MAPPINGS = dict, Mapping


class BaseHorde(ABC):
    """Values may be Python's or numpy's. Every refusal is a `gvf.GvfError`, and changes nothing."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._seqs: dict[str, int] = {}

    def step(
        self,
        next_obs: Obs,
        *,
        obs: Obs | None = None,
        action: Any = None,
        behavior_prob: float | None = None,
        reward: float | None = None,
        terminated: bool = False,
        truncated: bool = False,
        future: Future | None = None,
        stream: str = "default",
        learn: bool = True,
        detail: bool = False,
    ) -> Predictions:
        """Learn from one transition, and return every GVF's prediction for `next_obs`.

        An observation may be a row of a frame, whose label is then its time.
        `action` is the one that led to `next_obs`. Without `obs`, the stream's last `next_obs` is used.
        `future` lists, for signals that are `known_ahead`, their values at the readings after `next_obs`, or gives
        their `times` and `values`.
        With `detail`, each prediction is a mapping of `value`, `low`, `high`, `trust`, `reason` and `unit`.
        """
        transition = {"next_obs": next_obs}
        if not (obs is action is behavior_prob is reward is None and terminated is truncated is False):
            transition |= {"obs": obs, "action": action, "behavior_prob": behavior_prob, "reward": reward}
            transition |= {"terminated": terminated, "truncated": truncated}
        if future is not None:
            transition["future"] = future
        with self._turn(check_name("stream", stream)):  # As `send` would, which has more to look out for.
            numbered = [self._numbered(transition, stream)]
            answer = self._send({"stream": stream, "transitions": numbered, "learn": learn, "detail": detail})
            self._seqs[stream] = answer.seq or 0
        return answer.predictions()

    def send(
        self,
        transitions: Iterable[Mapping[str, Any]],
        *,
        stream: str = "default",
        reply: Literal["last", "each", "none"] = "last",
        learn: bool = True,
        detail: bool = False,
    ) -> dict[str, Any]:
        """Learn from a batch, in order. Returns `steps`, `seq`, `learned`, `duplicates` and `predictions`.

        Transitions are numbered for you, unless they carry a `seq`. One may name a `stream` of its own; `seq` and
        `predictions` are then those of the last transition's.
        """
        transitions, request = _listed(transitions), {"reply": reply, "learn": learn, "detail": detail}
        check_name("stream", stream)
        senders = [_sender(k, transition, stream) for k, transition in enumerate(transitions)]
        with self._turn(*sorted({*senders} or {stream})):
            # The numbers are spent even if this fails. The next step is then a gap, and is not joined to the one
            # before these as if nothing had happened in between.
            numbered = list(map(self._numbered, transitions, senders))
            answer = self._send({"stream": stream, "transitions": numbered, **request})
            if numbered:
                self._seqs[senders[-1]] = answer.seq or 0
        return answer.as_json()

    def predict(
        self, obs: Obs, *, gvfs: Sequence[str] | None = None, stream: str = "default", detail: bool = False
    ) -> Predictions:
        """The predictions for any observation. Changes nothing."""
        request = {"obs": observation("obs", obs), "gvfs": gvfs, "stream": stream, "detail": detail}
        predictions: Predictions = self._predict(request)["predictions"]
        return predictions

    def action_values(self, obs: Obs, *, stream: str = "default") -> dict[str, Predictions]:
        """q(s, a) by GVF and then by action, for the GVFs that learn action values. Changes nothing."""
        return dict(self._predict({"obs": observation("obs", obs), "stream": stream}).get("action_values", {}))

    def act(self, policy: str, obs: Obs, *, stream: str = "default", version: int | None = None) -> dict[str, Any]:
        """Draw an action from one of the spec's policies: `action` and `behavior_prob`, as `step` takes them.

        A searched policy acts by its current version, unless `version` names another.
        """
        request = {"obs": observation("obs", obs), "stream": stream}
        return self._act(policy, request | ({} if version is None else {"version": version}))

    def simulate(
        self,
        plans: Sequence[Sequence[Any] | NDArray[Any]] | NDArray[Any],
        *,
        future: Future | None = None,
        signals: Sequence[str] | None = None,
        stream: str = "default",
    ) -> list[dict[str, Any]]:
        """What would follow the stream's latest reading under each plan: `signals`, `trust` and `reason`.

        A plan is a list of actions, one a step. Each signal has `value`, `low` and `high`, which list the reading after
        each action. Where `future` lacks a signal that is `known_ahead`, the stream's own is used. Changes nothing.
        """
        return self._simulate(wire.plain({"plans": plans, "future": future, "signals": signals, "stream": stream}))

    def choose(
        self,
        *,
        minimize: str,
        horizon: int | str,
        keep: str | None = None,
        risk: float = 0.05,
        candidates: Sequence[Sequence[Any] | NDArray[Any]] | NDArray[Any] | None = None,
        future: Future | None = None,
        stream: str = "default",
    ) -> dict[str, Any]:
        """The plan with the least expected sum of `minimize`, of those that fail `keep` with at most the chance `risk`.

        It lasts for `horizon`, in steps or as a time such as "6h", and is one of the `candidates` if there are any. The
        answer has `action`, `plan`, `index`, `cost`, `risk`, `feasible`, `trust` and `reason`. Act on it only where
        `trust` is `good`. Changes nothing.
        """
        goal = {"minimize": minimize, "horizon": horizon, "keep": keep, "risk": risk}
        return self._choose(wire.plain(goal | {"candidates": candidates, "future": future, "stream": stream}))

    def evaluate(self, name: str, transitions: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """A GVF's value at the first states of logged episodes: `episodes`, `ess`, `estimates` and `warnings`.

        Learns nothing.
        """
        return self._analyse("evaluate", name, wire.plain({"transitions": _listed(transitions)}))

    def stability(self, name: str, transitions: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Whether a GVF's learner diverges on such transitions: `stable`, `min_eigenvalue`, `max_alpha` and `summary`.

        Learns nothing.
        """
        return self._analyse("stability", name, wire.plain({"transitions": _listed(transitions)}))

    def put_gvf(self, gvf: Mapping[str, Any] | BaseModel, *, replace: bool = False) -> None:
        """Add a GVF, or change one. A change that would discard its learning needs `replace`."""
        self.update({"gvfs": [as_plain(gvf)]}, replace=replace)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot, for `gvf.Horde.load` or `Client.restore`. A failed save leaves an old file whole."""
        target = Path(path)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder, self._lock:
            draft = Path(folder) / target.name
            with draft.open("wb") as file:
                self._write_snapshot(file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)

    @abstractmethod
    def predictions(self, stream: str = "default", *, detail: bool = False) -> Predictions:
        """The latest predictions given to a stream."""

    @abstractmethod
    def info(self) -> dict[str, Any]:
        """The filled-in `spec`, `steps`, `paused`, the number of `features`, and `streams`."""

    @abstractmethod
    def update(self, spec: SpecSource, *, replace: bool = False) -> None:
        """Merge a spec into this horde's. A change that would discard learning needs `replace`."""

    @abstractmethod
    def gvf(self, name: str) -> dict[str, Any]:
        """One GVF's `name`, `spec`, `status`, `hint`, `faults`, `stats`, and its errors on each of its `streams`."""

    @abstractmethod
    def gvfs(self) -> list[dict[str, Any]]:
        """Every GVF, as `gvf` gives it."""

    @abstractmethod
    def weights(self, name: str) -> NDArray[np.float64]:
        """A copy of a GVF's weights, in feature order."""

    @abstractmethod
    def remove_gvf(self, name: str) -> None:
        """Delete a GVF that nothing else reads."""

    @abstractmethod
    def reset_gvf(self, name: str) -> None:
        """Forget all that a GVF has learned."""

    @abstractmethod
    def policy(self, name: str, *, version: int | None = None) -> dict[str, Any]:
        """A policy's `name` and `spec`. A searched one adds `version`, `weights`, `std`, `memory` and `versions`."""

    @abstractmethod
    def improve(self, policy: str) -> dict[str, Any]:
        """Refit a searched policy to its episodes, and make that its current version. Streams go on meanwhile.

        Returns `version`, `nu`, `ridge`, `estimated_return`, `ess` and the `candidates` with their scores.
        """

    @abstractmethod
    def rollback(self, policy: str, version: int) -> None:
        """Make a kept version of a searched policy the current one. No version or episode is lost."""

    @abstractmethod
    def refit(self) -> None:
        """Fit the model and the what-ifs to all that is stored, and return when they are in use.

        Streams go on meanwhile, and their latest answers follow.
        """

    @abstractmethod
    def alarms(self, stream: str | None = None) -> list[dict[str, Any]]:
        """The alarms that are on, and the latest 1,000 that have ended, oldest first. The spec needs `alarms`.

        Each has `id`, `stream`, `signal`, `kind`, `reason`, `started_at`, and its `first` and `last` reading. `last` is
        None while it is on.
        """

    @abstractmethod
    def acknowledge(self, id: int) -> None:
        """Say that what an alarm saw is normal now. That ends it, if it is on."""

    @abstractmethod
    def pause(self) -> None:
        """Keep predicting, and stop learning."""

    @abstractmethod
    def resume(self) -> None:
        """Learn again after a `pause`."""

    @abstractmethod
    def drop_stream(self, stream: str) -> None:
        """Forget a stream and free its traces."""

    def close(self) -> None:  # noqa: B027
        """Let go of any connection. The horde itself stays."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _turn(self, *streams: str) -> AbstractContextManager[object]:
        """Held while these streams' transitions are numbered and sent, so that they arrive in order."""
        return self._lock

    def _numbered(self, transition: Mapping[str, Any], stream: str) -> Mapping[str, Any]:
        if not isinstance(transition, _MAPPINGS):
            return transition  # For the horde to refuse.
        own, last = transition.get("seq"), self._seqs.get(stream, 0)
        if own is None:
            self._seqs[stream] = last + 1
            return with_observations({**transition, "seq": last + 1})
        if isinstance(own, Integral) and last < int(own) < 2**62:
            self._seqs[stream] = int(own)
        return with_observations(dict(transition))

    @abstractmethod
    def _send(self, request: dict[str, Any]) -> Reply: ...

    @abstractmethod
    def _predict(self, request: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _act(self, policy: str, request: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _simulate(self, request: dict[str, Any]) -> list[dict[str, Any]]: ...

    @abstractmethod
    def _choose(self, request: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _analyse(self, analysis: str, name: str, request: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _write_snapshot(self, file: BinaryIO) -> None: ...


def _sender(position: int, transition: object, default: str) -> str:
    own = transition.get("stream") if isinstance(transition, _MAPPINGS) else None
    return default if own is None else check_name(f"transitions[{position}].stream", own)


def _listed(transitions: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    if type(transitions) is list:
        return list(transitions)
    if is_frame(transitions):
        raise InvalidInput("transitions: expected a list of transitions, got a frame; gvf.replay learns a whole frame")
    if isinstance(transitions, Mapping) or not isinstance(transitions, Iterable):
        raise expected("transitions", "a list of transitions", transitions)
    return list(transitions)
