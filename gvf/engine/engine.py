"""A horde's operations. Each one that changes it checks first, then journals, then applies."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from gvf import limits
from gvf.engine.acting import act
from gvf.engine.dry_run import DryRun
from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from gvf.engine.reports import describe_gvfs
from gvf.engine.requests import check_keys, check_request, stream_name
from gvf.engine.state import Entry, State, spec_entry
from gvf.engine.streams import Stream
from gvf.errors import InvalidInput, NotFound, expected, shown, unknown
from gvf.learners.kernel import Floats
from gvf.policy_search.fitting import Fit
from gvf.policy_search.requests import earlier_reply, fit_for, improvement_entry, rollback_entry
from gvf.replies import Reply, by_name
from gvf.spec.merge import merge, without_gvf
from gvf.spec.searched import gvf_losses, search_losses
from gvf.spec.source import as_plain
from gvf.spec.validation import validate_spec

_ACT_KEYS = dict.fromkeys(["obs", "stream", "version"]).keys()
_PREDICT_KEYS = dict.fromkeys(["obs", "gvfs", "stream"]).keys()


class Keeper:
    """Where a server hooks in. Either method may raise, and the horde is then unchanged."""

    def reserve(self, total_bytes: int) -> None:
        """The horde is about to need this much memory in all."""

    def record(self, entry: Entry) -> None:
        """The horde is about to apply this entry."""


class Engine:
    """Not thread-safe: a horde has one writer. Input is plain data, as JSON or msgpack decode it."""

    def __init__(self, state: State, keeper: Keeper) -> None:
        self.state, self._keeper = state, keeper
        # Acting changes nothing, so its randomness is no part of the state.
        self._rng = np.random.default_rng()

    @classmethod
    def create(cls, spec: Any, keeper: Keeper) -> Self:
        plan = Plan(merge(None, validate_spec(as_plain(spec))))
        keeper.reserve(plan.bytes_needed(0, 0) + plan.questions.search_bytes)
        state = State(plan)
        keeper.record(spec_entry(None, plan.spec, (), discard_all=True))
        return cls(state, keeper)

    def bytes_needed(self, plan: Plan | None = None, more_streams: int = 0, more_traces: int = 0) -> int:
        streams = list(self.state.streams.values())
        with_traces = sum(stream.has_traces for stream in streams) + more_traces
        plan = plan or self.state.plan
        return plan.bytes_needed(len(streams) + more_streams, with_traces) + plan.questions.search_bytes

    def learn(self, request: Any) -> Reply:
        state = self.state
        batch = check_request(request, state.plan, state.streams, state.paused)
        messages = [message for message in batch.messages if message]
        steps_before = state.counts.steps
        replies: list[Floats] = []
        if messages:
            stream = state.streams.get(batch.stream)
            needs_traces = batch.learn and not (stream and stream.has_traces)
            if needs_traces or stream is None:
                self._keeper.reserve(self.bytes_needed(more_streams=stream is None, more_traces=needs_traces))
            entry: Entry = {"op": "transitions", "stream": batch.stream, "run": batch.run, "learn": batch.learn}
            entry |= {"time": time.time(), "messages": messages}
            self._keeper.record(entry)
            collect = (lambda: replies.append(state.learning.latest(batch.stream))) if batch.reply == "each" else None
            state.advance(entry, collect)

        duplicates = len(batch.messages) - len(messages)
        state.counts.duplicates += duplicates
        stream, in_order = state.streams.get(batch.stream), iter(replies)
        return Reply(
            steps=state.counts.steps,
            seq=stream.seq if stream else None,
            learned=state.counts.steps - steps_before,
            duplicates=duplicates,
            names=state.plan.names,
            values=None if batch.reply == "none" else self._latest(batch.stream),
            each=[next(in_order) if m else None for m in batch.messages] if batch.reply == "each" else None,
        )

    def predict(self, request: Any) -> dict[str, Any]:
        plan, learning = self.state.plan, self.state.learning
        wanted, at = check_keys("request", request, _PREDICT_KEYS).get("gvfs"), self._observe(request)
        name = stream_name(request)
        stream = self.state.streams.get(name)
        latest = stream.latest if stream and stream.continuing else None
        predictions = by_name(plan.names, learning.predict(at, name, latest))
        if wanted is not None:
            if not isinstance(wanted, list) or not all(isinstance(name, str) for name in wanted):
                raise expected("gvfs", "a list of GVF names", wanted)
            for name in wanted:
                if name not in predictions:
                    raise InvalidInput(f"gvfs: {unknown('GVF', name, predictions)}")
            predictions = {name: predictions[name] for name in wanted}
        values = learning.action_values(at)
        by_action = {name: by_name(plan.actions.names, values[name]) for name in values if name in predictions}
        return {"predictions": predictions} | ({"action_values": by_action} if by_action else {})

    def act(self, policy: str, request: Any) -> dict[str, Any]:
        at = self._observe(check_keys("request", request, _ACT_KEYS))
        return act(self.state, policy, at, request.get("version"), self._rng)

    def begin_improving(self, policy: str, request: Any) -> Fit:
        """The fit is to be run, in any thread, and brought to `finish_improving`."""
        return fit_for(self.state, policy, request)

    def finish_improving(self, fit: Fit) -> dict[str, Any]:
        if reply := earlier_reply(self.state, fit.name, {"id": fit.request_id}):
            return reply
        self._commit(entry := improvement_entry(self.state, fit))
        return dict(entry["reply"])

    def roll_back(self, policy: str, request: Any) -> None:
        if entry := rollback_entry(self.state, policy, request):
            self._commit(entry)

    def predictions(self, stream: str) -> dict[str, Any]:
        """The default stream can be asked before it has begun."""
        updated_at = self._known(stream).updated_at if stream != "default" or stream in self.state.streams else None
        return {"predictions": by_name(self.state.plan.names, self._latest(stream)), "updated_at": updated_at}

    def describe_gvfs(self, names: Sequence[str]) -> list[dict[str, Any]]:
        return describe_gvfs(self.state.learning, names)

    def dry_run(self, gvf: str) -> DryRun:
        return DryRun(self.state, gvf)

    def update(self, spec: Any, replace: bool) -> None:
        merged = merge(self.state.plan.spec, validate_spec(as_plain(spec)))
        if merged == self.state.plan.spec:
            return
        plan, old = Plan(merged), self.state.plan.spec
        lost, unsearched = gvf_losses(old, merged), search_losses(old, merged)
        if not replace:
            lost.refuse()
            unsearched.refuse()
        self._adopt(plan, lost.gvf_changes, lost.layout_change is not None, **unsearched._asdict())

    def put_gvf(self, name: str, gvf: Any, replace: bool) -> bool:
        """Returns whether the GVF is new."""
        limits.check_name("name", name)
        if not isinstance(gvf, dict):
            raise expected("gvf", "a mapping of keys to values", gvf)
        if gvf.get("name", name) != name:
            raise expected("name", f"{shown(name)}, as in the path, or none", gvf["name"])
        if gvf.get("each") is not None:
            raise InvalidInput("each: this adds one GVF; send a template as part of the horde's spec")
        is_new = name not in self.state.plan.column_of
        self.update({"gvfs": [gvf | {"name": name}]}, replace)
        return is_new

    def remove_gvf(self, name: str) -> None:
        self.state.plan.column(name)
        self._adopt(Plan(without_gvf(self.state.plan.spec, name)), (), discard_all=False)

    def reset_gvf(self, name: str) -> None:
        self.state.plan.column(name)
        self._commit({"op": "reset", "gvf": name})

    def set_paused(self, paused: bool) -> None:
        self._commit({"op": "pause", "paused": paused})

    def drop_stream(self, stream: str) -> None:
        self._known(stream)
        self._commit({"op": "drop", "stream": stream})
        self._keeper.reserve(self.bytes_needed())

    def idle_streams(self, since: float) -> list[str]:
        streams = list(self.state.streams.items())
        return [name for name, stream in streams if stream.has_traces and (stream.updated_at or 0.0) < since]

    def expire_streams(self, idle_since: float) -> list[str]:
        """Frees the traces of the streams that have sent nothing since that time."""
        idle = self.idle_streams(idle_since)
        for name in idle:
            self._commit({"op": "expire", "stream": name})
            self._keeper.reserve(self.bytes_needed())
        return idle

    def settle(self) -> None:
        """Settling rounds differently from going on lazily, so a replay must do it at the same point."""
        if not self.state.is_settled:
            self._commit({"op": "settle"})

    def _commit(self, entry: Entry) -> None:
        self._keeper.record(entry)
        self.state.apply(entry)

    def _adopt(self, plan: Plan, discard: Iterable[str], discard_all: bool, **policies: Iterable[str]) -> None:
        entry = spec_entry(self.state.plan.spec, plan.spec, discard, discard_all)
        entry |= {loss: list(names) for loss, names in policies.items()}
        self._keeper.reserve(self.bytes_needed(plan))
        self._keeper.record(entry)
        self.state.adopt(plan, entry)

    def _known(self, stream: str) -> Stream:
        if limits.check_name("stream", stream) not in self.state.streams:
            raise NotFound(unknown("stream", stream, self.state.streams))
        return self.state.streams[stream]

    def _latest(self, stream: str) -> Floats:
        if stream not in self.state.streams:
            return np.full(len(self.state.plan.names), np.nan)
        return self.state.learning.latest(stream)

    def _observe(self, request: dict[str, Any]) -> Observation:
        """The state that the request's stream would be in, had it sent this observation next."""
        observer, stream = self.state.plan.observer, self.state.streams.get(stream_name(request))
        reading = observer.reader.read("obs", request.get("obs"))
        if stream is None:
            return observer.observe(reading, None, continuing=False)
        if stream.latest and stream.continuing and observer.matches(reading, stream.latest):
            return stream.latest
        return observer.observe(reading, stream.latest, stream.continuing)
