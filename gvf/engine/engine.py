"""A horde's operations. Each one that changes it checks first, then journals, then applies."""

import uuid
from collections.abc import Collection, Iterator, KeysView, Sequence
from contextlib import contextmanager
from typing import Any, Generic

from typing_extensions import TypeVar

from gvf import limits
from gvf.engine.alarms.log import AlarmLog
from gvf.engine.answering import queries
from gvf.engine.answering.acting import policy_named
from gvf.engine.answering.details import legend
from gvf.engine.answering.dry_run import DryRun
from gvf.engine.answering.origin import Origin
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry, StepResult, TransitionBatch, Wanted
from gvf.engine.intake.fields import check_keys, flag, stream_name
from gvf.engine.intake.parse import parse
from gvf.engine.keeper import NOBODY, Keeper
from gvf.engine.learning.learning import no_answers
from gvf.engine.observing import futures
from gvf.engine.observing.streams import Stream
from gvf.engine.protocols import HordeState
from gvf.engine.state import State, revision_entry, spec_entry
from gvf.errors import InvalidInput, NotFound, TooLarge, expected, shown, unknown
from gvf.learners.chunk import DETAIL_ROWS
from gvf.learners.kernel import Floats
from gvf.learners.kinds import DYNA
from gvf.policy_search.fitting import Fit
from gvf.policy_search.requests import earlier_reply, fit_for, improvement_entry, rollback_entry
from gvf.replies import Reply, by_name, in_detail
from gvf.spec.merge import merge, only_added, without_gvf
from gvf.spec.models import GvfSpec
from gvf.spec.policies import GreedyPolicy
from gvf.spec.searched import gvf_losses, search_losses
from gvf.spec.source import as_plain
from gvf.spec.validation import validate_spec

_State = TypeVar("_State", bound=HordeState, default=State, covariant=True)
_WANTED = [Wanted(rows) for rows in range(DETAIL_ROWS + 1)]
_ACT_KEYS = dict.fromkeys(["obs", "stream", "version"]).keys()
_PREDICT_KEYS = dict.fromkeys(["obs", "gvfs", "stream", "detail"]).keys()


class Engine(Generic[_State]):
    """Not thread-safe: a horde has one writer. Input is plain data, as JSON or msgpack decode it."""

    def __init__(self, state: _State, keeper: Keeper) -> None:
        self.state, self._keeper, self._unforeseen_bytes = state, keeper, 0
        self.id, self.refits = uuid.uuid4().hex, 0
        """It counts the refits that it has begun. Neither is part of the state."""

    @staticmethod
    def create(spec: Any, keeper: Keeper) -> "Engine[State]":
        compiled = CompiledSpec(merge(None, validate_spec(as_plain(spec))))
        keeper.reserve(compiled.bytes_needed(0, 0) + compiled.questions.search_bytes)
        state = State(compiled)
        keeper.record(spec_entry(None, compiled.spec, (), discard_all=True))
        return Engine(state, keeper)

    def bytes_needed(self, compiled: CompiledSpec | None = None, more_streams: int = 0, more_traces: int = 0) -> int:
        state, compiled = self.state, compiled or self.state.compiled
        streams = len(state.streams) + more_streams, state.with_traces + more_traces
        return (
            compiled.bytes_needed(*streams)
            + compiled.questions.search_bytes
            + state.learning.unforeseen_bytes(compiled, streams[1])
            + state.future_bytes
        )

    def learn(self, request: Any, one_run: bool = False) -> Reply:
        """The way of every transition. `one_run` says that the sender has not restarted, as a `run` would."""
        state = self.state
        compiled, streams, counts = state.compiled, state.streams, state.counts
        batch, stream, reply, detail, duplicates = parse(request, compiled, streams, state.paused, one_run)
        steps_before, each = counts.steps, None
        if reply == "each":
            answers = self._take(batch, DETAIL_ROWS if detail else 1).answers if batch.segments else ()
            each = _with_nulls([rows if detail else rows[0] for rows in answers], duplicates)
        elif batch.segments:
            self._take(batch, 0)
        counts.duplicates += len(duplicates)

        latest = None if reply == "none" else self._latest(stream)
        told = legend(compiled, [latest, *(each or ())], self._updated_at(stream)) if detail else None
        values = latest if latest is None or detail else latest[0]
        seq = streams[stream].seq if stream in streams else None
        return Reply(
            counts.steps, seq, counts.steps - steps_before, len(duplicates), compiled.names, values, each, told
        )

    def predict(self, request: Any) -> dict[str, Any]:
        compiled, learning = self.state.compiled, self.state.learning
        wanted, at = check_keys("request", request, _PREDICT_KEYS).get("gvfs"), queries.observe(self.state, request)
        name = stream_name(request)
        stream = self.state.streams.get(name)
        latest = stream.latest if stream and stream.continuing else None
        answers = learning.predict(at, name, latest, stream.future if stream else {})
        predictions = self._named(answers, flag("detail", request.get("detail")))
        if wanted is not None:
            if not isinstance(wanted, list) or not all(isinstance(name, str) for name in wanted):
                raise expected("gvfs", "a list of GVF names", wanted)
            for name in wanted:
                if name not in predictions:
                    raise InvalidInput(f"gvfs: {unknown('GVF', name, predictions)}")
            predictions = {name: predictions[name] for name in wanted}
        values = learning.action_values(at)
        by_action = {name: by_name(compiled.actions.names, values[name]) for name in values if name in predictions}
        return {"predictions": predictions} | ({"action_values": by_action} if by_action else {})

    def act(self, policy: str, request: Any) -> dict[str, Any]:
        check_keys("request", request, _ACT_KEYS)
        named = policy_named(self.state.compiled.spec, policy)
        followed = [named.gvf] if isinstance(named, GreedyPolicy) else []
        return self.state.ask(followed, queries.action, policy, request)[0]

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

    def predictions(self, stream: str, detail: bool = False, gvfs: Sequence[str] | None = None) -> dict[str, Any]:
        """The default stream can be asked before it has begun."""
        if stream != "default":
            self._known(stream)
        updated_at = self._updated_at(stream)
        return {"predictions": self._named(self._latest(stream), detail, updated_at, gvfs), "updated_at": updated_at}

    def describe_gvfs(self, names: Sequence[str]) -> list[dict[str, Any]]:
        described = {gvf["name"]: gvf for some in self.state.ask(names, queries.descriptions) for gvf in some}
        return [described[name] for name in names]

    def weights(self, gvf: str) -> Floats:
        return self.state.ask([gvf], queries.weights)[0]

    def is_fitting(self) -> bool:
        """Whether a step might soon have to wait for a fit. After loading, ask until it is not."""
        return self.state.ask_model(queries.is_fitting) if self.state.compiled.model else False

    def awaits_fit(self) -> bool:
        return self._awaited_fit() is not None

    def serve_awaited(self) -> bool:
        """Puts the awaited fit in use, if it has finished. False means that it is still awaited."""
        if (awaited := self._awaited_fit()) is None:
            return True
        started, has_finished = awaited
        if has_finished:
            self._commit({"op": "serve", "started": started})
            self._keeper.renewed(self.state.streams if DYNA in self.state.compiled.banks else ())
        return has_finished

    def begin_refit(self) -> None:
        """For a `Refit`, which knows when to."""
        self._commit({"op": "refit"})
        self.refits += 1

    def origin(self, request: Any, keys: KeysView[str]) -> Origin:
        """It is to be brought, with the request, to a `Simulation` or a `Choice` in any thread."""
        stream = stream_name(check_keys("request", request, keys))
        if self.state.compiled.spec.model is None:
            raise InvalidInput(
                "model: the horde's spec has none, so it cannot follow plans; add `model: {}` to the spec"
            )
        if stream != "default":
            self._known(stream)
        return Origin.of(self.state, stream)

    def alarms(self, stream: str | None = None) -> list[dict[str, Any]]:
        log = self._alarm_log()
        if stream not in (None, "default") and not log.has_stream(limits.check_name("stream", stream)):
            self._known(stream)
        return [alarm.described() for alarm in log.listed() if stream in (None, alarm.stream)]

    def acknowledge(self, id: Any) -> None:
        log = self._alarm_log()
        if type(id) is not int:
            raise expected("id", "the `id` of an alarm, which is a whole number", id)
        if (alarm := log.find(id)) is None:
            raise NotFound(f"id: there is no alarm {shown(id)}, among those that are on or have ended lately")
        if not alarm.is_acknowledged:
            self._commit({"op": "acknowledge", "id": id, "stream": alarm.stream, "first": alarm.first})

    def dry_run(self, gvf: str) -> DryRun:
        return self.state.ask([gvf], queries.dry_run)[0]

    def update(self, spec: Any, replace: bool) -> None:
        sent, old = validate_spec(as_plain(spec)), self.state.compiled.spec
        if (added := only_added(old, self.state.compiled.roster.gvfs, sent)) and self._revise(added, ()):
            return
        if (merged := merge(old, sent)) == old:
            return
        compiled = CompiledSpec(merged)
        lost, unsearched = gvf_losses(old, merged), search_losses(old, merged)
        if not replace:
            lost.refuse()
            unsearched.refuse()
        entry = spec_entry(old, merged, lost.gvf_changes, lost.layout_change is not None)
        self._adopt(compiled, entry | {loss: list(names) for loss, names in unsearched._asdict().items()})

    def put_gvf(self, name: str, gvf: Any, replace: bool) -> bool:
        """Returns whether the GVF is new."""
        limits.check_name("name", name)
        if not isinstance(gvf, dict):
            raise expected("gvf", "a mapping of keys to values", gvf)
        if gvf.get("name", name) != name:
            raise expected("name", f"{shown(name)}, as in the path, or none", gvf["name"])
        if gvf.get("each") is not None:
            raise InvalidInput("each: this adds one GVF; send a template as part of the horde's spec")
        is_new = name not in self.state.compiled.roster.gvfs
        self.update({"gvfs": [gvf | {"name": name}]}, replace)
        return is_new

    def remove_gvf(self, name: str) -> None:
        old = self.state.compiled
        old.check_known(name)
        if not self._revise((), [name]):
            compiled = CompiledSpec(without_gvf(old.spec, name))
            self._adopt(compiled, spec_entry(old.spec, compiled.spec, (), discard_all=False))

    def reset_gvf(self, name: str) -> None:
        self.state.compiled.column(name)
        self._commit({"op": "reset", "gvf": name})

    def set_paused(self, paused: bool) -> None:
        self._commit({"op": "pause", "paused": paused})

    def drop_stream(self, stream: str) -> None:
        self._known(stream)
        self._commit({"op": "drop", "streams": [stream]})
        self._keeper.reserve(self.bytes_needed())

    def idle_streams(self, since: float) -> list[str]:
        streams = list(self.state.streams.items())
        return [name for name, stream in streams if not stream.is_expired and (stream.updated_at or 0.0) < since]

    def expire_streams(self, idle_since: float) -> list[str]:
        """Frees the traces of the streams that have sent nothing since that time, and lets new ones replace them."""
        if idle := self.idle_streams(idle_since):
            self._commit({"op": "expire", "streams": idle})
            self._keeper.reserve(self.bytes_needed())
        return idle

    def apply_set_aside(self, key: str) -> bool:
        """Learns steps that were set aside. False means that they stay so, as any other kind of change does."""
        state = self.state
        if can_learn := not state.paused and state.set_aside[key].can_be_learned_under(state.compiled):
            self._commit({"op": "apply set aside", "id": key})
        return can_learn

    def discard_set_aside(self) -> None:
        if self.state.set_aside:
            self._commit({"op": "discard set aside", "ids": list(self.state.set_aside)})

    def settle(self) -> None:
        """Settling rounds differently from going on lazily, so a replay must do it at the same point."""
        if not self.state.is_settled:
            self._commit({"op": "settle"})
        elif self.state.compiled.model:
            self.state.learning.settle()  # This rounds nothing, and keeps a fit that has finished since.

    def _take(self, batch: TransitionBatch, rows: int) -> StepResult:
        """Makes room for it, journals it and applies it. The result has so many rows of each answer."""
        state, keeper = self.state, self._keeper
        more_bytes = futures.growth(batch, state.streams, state.future_bytes) if batch.futures else 0
        if more_bytes or self._needs_room(batch):
            self._make_room(batch, more_bytes)
        elif keeper is NOBODY:
            return state.step(batch, _WANTED[rows])
        else:
            self._count_unforeseen()
        if (most := state.compiled.most_demanded_bytes) and (room := keeper.room()) < most * len(batch.segments):
            batch = batch._replace(allowance=max(room, 0))
        keeper.record(batch.entry())
        watched = keeper.watched(batch)
        with self._announcing_alarms():
            result = state.step(batch, Wanted(rows, watched))
            keeper.publish(batch, watched, result)
        return result

    def _awaited_fit(self) -> tuple[int, bool] | None:
        return self.state.ask_model(queries.awaited_fit) if self.state.compiled.model else None

    def _needs_room(self, batch: TransitionBatch) -> bool:
        for segment in batch.segments:
            stream = self.state.streams.get(segment.stream)
            if stream is None or (batch.learn and not stream.has_traces):
                return True
        return False

    def _make_room(self, batch: TransitionBatch, more_bytes: int) -> None:
        """For a batch's new streams and futures. Where they do not fit, the streams that expired first give way."""
        streams, senders = self.state.streams, {segment.stream for segment in batch.segments}
        new = [name for name in senders if name not in streams]
        more_traces = sum(not (name in streams and streams[name].has_traces) for name in senders) * batch.learn
        excess, leaving = len(streams) + len(new) - limits.STREAMS, []
        if excess <= 0:
            try:
                return self._keeper.reserve(self.bytes_needed(None, len(new), more_traces) + more_bytes)
            except TooLarge:
                if not (leaving := self._expired(senders)):
                    raise
        # More leave than must, so that the next new stream need not search them all again.
        leaving = leaving or self._expired(senders)[: excess + limits.STREAMS // 100]
        if len(leaving) < excess:
            raise TooLarge(f"stream: {shown(min(new))} would be over the limit of {limits.STREAMS:,} streams; drop one")
        self._keeper.reserve(self.bytes_needed(None, len(new) - len(leaving), more_traces) + more_bytes)
        return self._commit({"op": "drop", "streams": leaving})

    def _count_unforeseen(self) -> None:
        """A step cannot be refused for memory that it turns out to need, so the next one is, if that does not fit."""
        size = self.state.learning.unforeseen_bytes(self.state.compiled, self.state.with_traces)
        if size != self._unforeseen_bytes:
            self._keeper.reserve(self.bytes_needed())
            self._unforeseen_bytes = size

    def _expired(self, but: Collection[str]) -> list[str]:
        streams = self.state.streams
        expired = [name for name, stream in streams.items() if stream.is_expired and name not in but]
        return sorted(expired, key=lambda name: streams[name].updated_at or 0.0)

    def _commit(self, entry: Entry) -> None:
        self._keeper.record(entry)
        with self._announcing_alarms():
            self.state.apply(entry)

    def _alarm_log(self) -> AlarmLog:
        if self.state.alarms is None:  # An empty list would say that all is well.
            raise InvalidInput("alarms: the horde's spec has none, so nothing is watched; add `alarms: {}` to the spec")
        return self.state.alarms

    @contextmanager
    def _announcing_alarms(self) -> Iterator[None]:
        """Those that a change of the state begins, changes or ends."""
        if log := self.state.alarms:
            log.listen()
        yield
        if log and (news := log.news()):
            self._keeper.alarmed([alarm.described() for alarm in news])

    def _revise(self, added: Sequence[GvfSpec], removed: Sequence[str]) -> bool:
        """Adds or removes GVFs with no look at the others. False means that it cannot, and has changed nothing."""
        if (compiled := self.state.compiled.revised(added, removed)) is None:
            return False
        # A server's other threads read the state, and it must learn of a failure while it can take the entry back.
        if not (self._keeper is NOBODY and isinstance(self.state, State) and self.state.put_off(compiled, added)):
            self._adopt(compiled, revision_entry(compiled.roster.plain_layout, added, removed))
        return True

    def _adopt(self, compiled: CompiledSpec, entry: Entry) -> None:
        with self._keeper.preparing(compiled):
            self._keeper.reserve(self.bytes_needed(compiled))
            self._keeper.record(entry)
        with self._announcing_alarms():
            self.state.adopt(compiled, entry)

    def _known(self, stream: str) -> Stream:
        if limits.check_name("stream", stream) not in self.state.streams:
            raise NotFound(unknown("stream", stream, self.state.streams))
        return self.state.streams[stream]

    def _latest(self, stream: str) -> Floats:
        if stream not in self.state.streams:
            return no_answers(len(self.state.compiled.names))
        return self.state.learning.latest(stream)

    def _updated_at(self, stream: str) -> float | None:
        return self.state.streams[stream].updated_at if stream in self.state.streams else None

    def _named(
        self, answers: Floats, detail: bool, updated_at: float | None = None, gvfs: Sequence[str] | None = None
    ) -> dict[str, Any]:
        compiled = self.state.compiled
        names, places = (compiled.names, None) if gvfs is None else (gvfs, compiled.places_of(gvfs))
        answers = answers if places is None else answers[:, places]
        if not detail:
            return by_name(names, answers[0])
        units = compiled.units if places is None else [compiled.units[k] for k in places]
        return in_detail(names, answers, legend(compiled, [answers], updated_at)._replace(units=units))


AnyEngine = Engine[HordeState]


def _with_nulls(answers: list[Floats], duplicates: list[int]) -> list[Floats | None]:
    in_order, skipped = iter(answers), set(duplicates)
    return [None if k in skipped else next(in_order) for k in range(len(answers) + len(skipped))]
