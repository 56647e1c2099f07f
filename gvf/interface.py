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
    """`gvf.Horde` and `gvf.RemoteHorde` both have these methods.

    Arguments may be Python or numpy values. A call that is refused raises a `gvf.GvfError`, and changes nothing.
    """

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
        """Learn from one new observation, `next_obs`, and return a dict with every GVF's prediction for it.

        `next_obs` maps each signal to its reading. It may also be a row of a data frame, whose label gives its time.
        `action` is the action that led to it, and `stream` names the machine. `obs` is the observation before, which by
        default is the stream's last `next_obs`. `future` gives the coming values of signals that are `known_ahead`,
        each as a list or as `times` and `values`. With `detail`, each prediction is a dict of `value`, `low`, `high`,
        `trust`, `reason` and `unit`. docs/protocol.md explains the other arguments.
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
        """Learn from a list of transitions, in order. Each is a dict with keys such as `next_obs` and `action`.

        Returns `predictions`, the counts `learned`, `duplicates` and `steps`, and the stream's last `seq`. A transition
        with no `seq` is numbered for you. A transition may name its own `stream`, and the `seq` and `predictions` that
        are returned then belong to the last transition's stream.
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
        """Return the predictions for any observation, without learning from it or adding it to the stream."""
        request = {"obs": observation("obs", obs), "gvfs": gvfs, "stream": stream, "detail": detail}
        predictions: Predictions = self._predict(request)["predictions"]
        return predictions

    def action_values(self, obs: Obs, *, stream: str = "default") -> dict[str, Predictions]:
        """Return what each GVF predicts for each action that could be taken at `obs`, by GVF and then by action.

        Only the GVFs that learn action values, q(s, a), are included. This changes nothing.
        """
        return dict(self._predict({"obs": observation("obs", obs), "stream": stream}).get("action_values", {}))

    def act(self, policy: str, obs: Obs, *, stream: str = "default", version: int | None = None) -> dict[str, Any]:
        """Draw an action from one of the spec's policies. Returns `action` and `behavior_prob`, to pass to `step`.

        A searched policy uses its current version, unless `version` names another.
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
        """Say what would follow the stream's latest reading under each plan. This changes nothing.

        A plan is a list of actions, one for each step. The answer for each plan has `signals`, `trust` and `reason`.
        Each signal has the lists `value`, `low` and `high`, with an entry for the reading after each action. If
        `future` leaves out a signal that is `known_ahead`, the future that the stream already has is used.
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
        """Find the cheapest plan that is safe enough. This changes nothing.

        A plan's cost is the expected sum of the expression `minimize` over its steps. A plan is safe enough if the
        chance that the condition `keep` fails at some step is at most `risk`. `horizon` is the plan's length, in steps
        or as a time such as "6h". If you give `candidates`, the plan is one of them. The answer has `action`, `plan`,
        `index`, `cost`, `risk`, `feasible`, `trust` and `reason`. Act on it only if `trust` is `good`.
        """
        goal = {"minimize": minimize, "horizon": horizon, "keep": keep, "risk": risk}
        return self._choose(wire.plain(goal | {"candidates": candidates, "future": future, "stream": stream}))

    def evaluate(self, name: str, transitions: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Estimate from logged episodes what a GVF's true value is at the start of an episode. This learns nothing.

        Returns `episodes`, `ess`, `estimates` and `warnings`, which docs/analysis.md explains.
        """
        return self._analyse("evaluate", name, wire.plain({"transitions": _listed(transitions)}))

    def stability(self, name: str, transitions: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Check whether a GVF's learner would diverge on transitions like these. This learns nothing.

        Returns `stable`, `min_eigenvalue`, `max_alpha` and `summary`, which docs/analysis.md explains.
        """
        return self._analyse("stability", name, wire.plain({"transitions": _listed(transitions)}))

    def put_gvf(self, gvf: Mapping[str, Any] | BaseModel, *, replace: bool = False) -> None:
        """Add a GVF, or change one. A change that would discard its learning needs `replace`."""
        self.update({"gvfs": [as_plain(gvf)]}, replace=replace)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the whole horde to a file, which `gvf.Horde.load` or `Client.restore` can open.

        If saving fails, any file that was already at `path` is left as it was.
        """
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
        """Return the latest predictions that were given to a stream."""

    @abstractmethod
    def info(self) -> dict[str, Any]:
        """Describe the horde: its `spec` with the defaults filled in, `steps`, `paused`, `features` and `streams`.

        `steps` is how many transitions it has learned from, and `features` is how many features it has.
        """

    @abstractmethod
    def update(self, spec: SpecSource, *, replace: bool = False) -> None:
        """Merge a spec into this horde's. A change that would discard learning needs `replace`."""

    @abstractmethod
    def gvf(self, name: str) -> dict[str, Any]:
        """Describe one GVF: its `name`, `spec`, `status`, `hint`, `faults`, `stats` and `streams`.

        `streams` has the GVF's errors on each stream.
        """

    @abstractmethod
    def gvfs(self) -> list[dict[str, Any]]:
        """Describe every GVF, each as the method `gvf` does."""

    @abstractmethod
    def weights(self, name: str) -> NDArray[np.float64]:
        """Return a copy of a GVF's learned weights, in the order of the features."""

    @abstractmethod
    def remove_gvf(self, name: str) -> None:
        """Delete a GVF. This is refused if another part of the spec uses it."""

    @abstractmethod
    def reset_gvf(self, name: str) -> None:
        """Make a GVF forget all that it has learned."""

    @abstractmethod
    def policy(self, name: str, *, version: int | None = None) -> dict[str, Any]:
        """Describe a policy: its `name` and `spec`.

        A searched policy also has `version`, `weights`, `std`, `memory` and `versions`.
        """

    @abstractmethod
    def improve(self, policy: str) -> dict[str, Any]:
        """Fit a new version of a searched policy to its recorded episodes, and make that the current version.

        Streams can go on stepping meanwhile. Returns `version`, `nu`, `ridge`, `estimated_return`, `ess`, and the
        `candidates` with their scores, which docs/policy-search.md explains.
        """

    @abstractmethod
    def rollback(self, policy: str, version: int) -> None:
        """Make another stored version of a searched policy the current one. No version or episode is lost."""

    @abstractmethod
    def refit(self) -> None:
        """Fit the model and the what-ifs to all the stored steps, and return once the new fit is in use.

        Streams can go on stepping meanwhile. Their latest answers are then updated from the new fit.
        """

    @abstractmethod
    def alarms(self, stream: str | None = None) -> list[dict[str, Any]]:
        """List the alarms that are on, and the latest 1,000 that have ended, oldest first.

        The spec must have `alarms`. Each alarm has `id`, `stream`, `signal`, `kind`, `reason`, `started_at`, and the
        other keys in docs/alarms.md. Its `ending` is None while it is on.
        """

    @abstractmethod
    def acknowledge(self, id: int) -> None:
        """Tell the horde that the behaviour which raised this alarm is normal now. The alarm ends, if it is on."""

    @abstractmethod
    def pause(self) -> None:
        """Stop learning. The horde goes on predicting."""

    @abstractmethod
    def resume(self) -> None:
        """Learn again after a `pause`."""

    @abstractmethod
    def drop_stream(self, stream: str) -> None:
        """Forget a stream, and free its memory. The horde keeps what it learned from that stream."""

    def close(self) -> None:  # noqa: B027
        """Close any connection to a server. This does not delete the horde."""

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
