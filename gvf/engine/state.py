"""A horde's whole state, and the journal entries that change it.

Applying an entry is deterministic and checks nothing: the entry was checked before it was written.
"""

import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from gvf import limits
from gvf.engine.alarms.log import AlarmLog
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry, StepResult, TransitionBatch, Wanted
from gvf.engine.learning.learning import Learning
from gvf.engine.observing.futures import bytes_held, lasting
from gvf.engine.observing.streams import FINGERPRINT_BYTES, Stream
from gvf.engine.set_aside import UPKEEP, SetAside, check_room
from gvf.engine.step import Loop
from gvf.learners.model.outlook import Outlook
from gvf.policy_search.searches import Searches
from gvf.spec.learners import is_least_squares
from gvf.spec.models import GvfSpec, HordeSpec

_T = TypeVar("_T")
NOTHING = Wanted()
# In a horde of very many streams, each remembers fewer of its transitions.
_FINGERPRINTS_IN_ALL = 4_000_000
# New GVFs that need more get their arrays at once, so that a lack of memory is the error of the call that adds them.
_MOST_BYTES_PUT_OFF = 2**28


class Consult(Protocol):
    """Puts a question to a stream's outlook. That may be on a worker, so the question must be one that pickles."""

    def __call__(self, question: Callable[[Outlook], _T]) -> _T: ...


@dataclass
class Counts:
    steps: int = 0
    duplicates: int = 0
    gaps: int = 0


class State:
    def __init__(self, compiled: CompiledSpec) -> None:
        self.compiled = compiled
        self.learning = self._latest_learning = Learning(compiled)
        self._loop = Loop(self.learning)
        self.searches = Searches(compiled)
        self._follow_policies()
        self.streams: dict[str, Stream] = {}
        self.counts = Counts()
        self.paused = self.is_settled = False
        self.with_traces = 0
        """How many streams have traces."""
        self.future_bytes = 0
        """What the streams' futures take."""
        self.set_aside: dict[str, SetAside] = {}
        """By an id of their entries. It is replaced and never changed, since other threads read it."""

    @functools.cached_property
    def learning(self) -> Learning:
        """It is a plain attribute, but for the first use after `put_off`."""
        self._go_on_with(self._latest_learning.under(self.compiled, ()))
        self._follow_policies()
        return self._latest_learning

    @property
    def alarms(self) -> AlarmLog | None:
        return self.learning.alarms.log if self.learning.alarms else None

    def apply(self, entry: Entry) -> None:
        match entry["op"]:
            case "batch":
                self.step(TransitionBatch.from_entry(entry))
            case "spec":
                self._apply_spec(entry)
            case "reset":
                self.learning.reset(entry["gvf"])
            case "improve" | "rollback":
                self.searches.apply(entry)
                self._follow_policies(changed=[entry["policy"]])
            case "refit":
                if self.learning.model:  # On a cluster, only one shard has it.
                    self.learning.model.refit()
            case "serve":
                self.learning.serve(entry["started"], self.streams)
            case "acknowledge":
                if self.learning.alarms:
                    self.learning.alarms.acknowledge(entry, self.streams)
            case "pause":
                self.paused = entry["paused"]
            case "expire":
                for name in entry["streams"]:
                    self._free_traces(name)
                    self.streams[name].is_expired = True
            case "drop":
                self._drop(entry["streams"])
            case "set aside":
                self._set_aside(entry)
            case "apply set aside":
                # There is none if this release has replayed the entry in its place.
                if kept := self.set_aside.get(entry["id"]):
                    self._learn_late(kept)
                    self._discard_set_aside([entry["id"]])
            case "discard set aside":
                self._discard_set_aside(entry["ids"])
            case "settle":
                self.learning.settle()
                self.is_settled = True
            case other:
                raise ValueError(f"unknown journal entry {other!r}")

    def step(self, batch: TransitionBatch, wanted: Wanted = NOTHING) -> StepResult:
        self.learning.allowance.left = batch.allowance
        try:
            return self._step(batch, wanted)
        finally:
            self.learning.allowance.left = math.inf

    def _step(self, batch: TransitionBatch, wanted: Wanted) -> StepResult:
        self.is_settled = False
        for segment in batch.segments:
            if (stream := self.streams.get(segment.stream)) is None:
                self.learning.add_stream(segment.stream)
                stream = self.streams[segment.stream] = Stream()
            if batch.learn and not stream.has_traces:
                stream.has_traces, self.with_traces = True, self.with_traces + 1
            stream.updated_at, stream.is_expired = batch.time, False
            self.counts.gaps += segment.after_gap
            if segment.restarts:
                stream.fingerprints = bytearray()
            if segment.fingerprints:
                kept = min(limits.TRANSITIONS, max(_FINGERPRINTS_IN_ALL // len(self.streams), len(batch.facts)))
                stream.fingerprints += segment.fingerprints
                del stream.fingerprints[: -kept * FINGERPRINT_BYTES]
        if self.future_bytes or batch.futures:
            senders = [self.streams[name] for name in {segment.stream for segment in batch.segments}]
            others = self.future_bytes - bytes_held(senders)
            learned, result = self._loop.step(batch, self.streams, self.searches, wanted)
            self.future_bytes = others + bytes_held(senders)
        else:
            learned, result = self._loop.step(batch, self.streams, self.searches, wanted)
        self.counts.steps += learned
        return result

    def adopt(self, compiled: CompiledSpec, entry: Entry) -> None:
        """Apply a `spec` entry whose spec is compiled already."""
        if alarms := self.learning.alarms:
            alarms.end_unwatched(compiled.alarms, self.streams)
        streams, old, new = self.streams, self.compiled.observer, compiled.observer
        if new is not old:
            streams = {name: Stream.restore(stream.store(old), new) for name, stream in streams.items()}
        if entry["discard_all"]:
            learning, self.counts.steps, self.with_traces = Learning(compiled), 0, 0
            self.set_aside = {key: kept.model_copy(update={"layout": None}) for key, kept in self.set_aside.items()}
            for name, stream in streams.items():
                stream.continuing = stream.has_traces = False
                learning.add_stream(name)
        else:
            learning = self.learning.under(compiled, set(entry["discard"]))
        self._go_on_with(learning)
        self.streams, self.future_bytes = streams, bytes_held(streams.values())
        self.searches.adopt(compiled, entry.get("restarted", ()), entry.get("emptied", ()))
        self._follow_policies(changed=entry.get("restarted", ()))

    def put_off(self, compiled: CompiledSpec, added: Sequence[GvfSpec]) -> bool:
        """Takes a revision that adds these GVFs, or else removes some, and leaves the arrays until they are next used.

        So a run of additions copies them once. It is for a state that no other thread reads. False means that the
        revision must be adopted instead.
        """
        learners, settled = self._latest_learning.learners, self._latest_learning.compiled
        if compiled.observer is not settled.observer or compiled.model or settled.model:
            return False
        growth, earlier = (len(one.roster.gvfs) - len(settled.roster.gvfs) for one in (compiled, self.compiled))
        # An addition and a removal do not cancel: each settles a bank, and a subject's rhythms go with its last GVF.
        if earlier and (earlier > 0) != bool(added):
            return False
        streams = len(self.streams) or 1
        for gvf in added:
            learner = learners.get(compiled.roster.gvfs[gvf.name].bank)
            if learner is None or growth * streams * learner.state.bytes_per_gvf > _MOST_BYTES_PUT_OFF:
                return False
        # Were there no room for the copy, every later call would fail, even `save`. It has up to half again to spare.
        if not earlier and not _can_allocate((self._bytes_held() + _MOST_BYTES_PUT_OFF) * 3 // 2):
            return False
        self.compiled = compiled
        vars(self).pop("learning", None)
        return True

    def describe(self) -> dict[str, Any]:
        """All but the arrays, as plain data."""
        return {
            "spec": self.compiled.plain_spec,
            "streams": {name: stream.store(self.compiled.observer) for name, stream in self.streams.items()},
            "counts": asdict(self.counts),
            "paused": self.paused,
            **self.searches.describe(),
            **({"alarms": self.alarms.store()} if self.alarms else {}),
            **({"set_aside": {key: one.model_dump() for key, one in self.set_aside.items()}} if self.set_aside else {}),
        }

    def flush(self) -> None:
        self.learning  # noqa: B018

    def ask(self, gvfs: Sequence[str], query: Callable[..., _T], *arguments: Any) -> list[_T]:
        return [query(self, gvfs, *arguments)]

    def ask_model(self, query: Callable[["State"], _T]) -> _T:
        return query(self)

    def outlook(self, stream: str) -> Consult:
        model, latest = self.learning.model, self.streams[stream].latest
        if model is None or latest is None:
            raise RuntimeError("an outlook needs a model, and a stream that has begun")
        outlook = model.outlook(stream, self.learning.faults_of_model(latest))
        return lambda question: question(outlook)

    @classmethod
    def described_by(
        cls, description: Mapping[str, Any], compiled: CompiledSpec, traces: Iterable[Sequence[str]]
    ) -> Self:
        """A state whose arrays are still as they start, with traces for these pairs of a learner kind and a stream."""
        state = cls(compiled)
        state.counts = Counts(**{name: int(count) for name, count in description["counts"].items()})
        state.paused = bool(description["paused"])
        state.set_aside = {key: SetAside.model_validate(one) for key, one in description.get("set_aside", {}).items()}
        state.searches.restore(description, compiled)
        state._follow_policies()
        for name, stored in description["streams"].items():
            state.streams[name] = Stream.restore(stored, compiled.observer)
            state.learning.add_stream(name)
        if state.alarms:
            state.alarms.restore(description["alarms"], state.streams)
        for kind, stream in traces:
            state.streams[stream].has_traces = True
            state.learning.learners[kind].state.traces(stream)
        state.with_traces = sum(stream.has_traces for stream in state.streams.values())
        state.future_bytes = bytes_held(state.streams.values())
        return state

    def _apply_spec(self, entry: Entry) -> None:
        old, put = self.compiled, [GvfSpec.model_validate(gvf) for gvf in entry["put"]]
        is_revision = bool(put) != bool(entry["remove"]) and not any(gvf.name in old.roster.gvfs for gvf in put)
        is_revision &= not any(map(entry.get, ("discard", "discard_all", "restarted", "emptied")))
        # Equal dicts may differ in order, and that of the signals matters.
        is_revision &= repr(entry["layout"]) == repr(old.roster.plain_layout)
        if (compiled := old.revised(put, entry["remove"]) if is_revision else None) is None:
            self.adopt(CompiledSpec(changed_spec(old.spec.gvfs, entry)), entry)
        elif not self.put_off(compiled, put):
            self.adopt(compiled, entry)

    def _bytes_held(self) -> int:
        learning, traces = self._latest_learning, self.with_traces
        foreseen = learning.compiled.bytes_needed(len(self.streams), traces)
        return foreseen + learning.unforeseen_bytes(learning.compiled, traces)

    def _go_on_with(self, learning: Learning) -> None:
        # What is normal depends on neither features nor GVFs.
        if (alarms := self._latest_learning.alarms) and learning.alarms:
            learning.alarms.take_over(alarms)
        self.learning = self._latest_learning = learning
        self.compiled, self._loop = learning.compiled, Loop(learning)

    def _follow_policies(self, changed: Collection[str] = ()) -> None:
        """GVFs that target a searched policy track it from version to version, unless they could never forget."""
        bases, searched = self.compiled.questions.bases, self.searches.versions
        self.learning.policy_inputs.searched = [(bases[name], v.policy(v.current)) for name, v in searched.items()]
        for gvf in self.compiled.spec.gvfs if changed else ():
            if gvf.policy in changed and is_least_squares(gvf):
                self.learning.reset(gvf.name)

    def _set_aside(self, entry: Entry) -> None:
        self.flush()  # A replay that ends here does not, and other threads then read the state.
        for name in self.streams.keys() & entry["entry"].get("streams", ()):
            self._free_traces(name)  # It was dropped or had expired, so its next step must not be joined to its last.
        if entry["entry"]["op"] in UPKEEP:
            return
        kept = SetAside.of(entry["format"], entry["entry"], entry["error"], self.compiled, self.streams)
        self.set_aside = self.set_aside | {entry["id"]: kept}
        check_room(self.set_aside.values())
        if entry["entry"]["op"] == "batch":
            # The streams go on from a gap, with the steps' `seq`, so a resend is not learned beside what is kept.
            batch = kept.batch()
            gaps = [segment._replace(length=0, after_gap=True) for segment in batch.segments]
            self.step(batch._replace(segments=gaps, facts=batch.facts[:0], futures=()))

    def _learn_late(self, kept: SetAside) -> None:
        """On streams of their own, since the real ones have moved on. No sender's name can hold a line break."""
        batch = kept.batch()
        names = {segment.stream: f"late\n{segment.stream}" for segment in batch.segments}
        for name, stored in kept.streams.items():
            self.learning.add_stream(names[name])
            self.streams[names[name]] = stream = Stream.restore(stored, self.compiled.observer)
            if stream.latest and stream.continuing:
                self.learning.start(names[name], stream.latest)
        self.step(batch._replace(segments=[one._replace(stream=names[one.stream]) for one in batch.segments]))
        self._drop(names.values())

    def _discard_set_aside(self, ids: Collection[str]) -> None:
        self.set_aside = {key: kept for key, kept in self.set_aside.items() if key not in ids}

    def _drop(self, streams: Iterable[str]) -> None:
        for name in streams:
            self._free_traces(name)
            self.learning.forget(name)
            if self.learning.alarms:
                self.learning.alarms.forget(name, self.streams[name])
            self.future_bytes -= bytes_held([self.streams.pop(name)])

    def _free_traces(self, name: str) -> None:
        self.learning.free_traces(name)
        self._loop.forget(name)
        self.searches.break_off(name)
        stream = self.streams[name]
        self.with_traces -= stream.has_traces
        self.future_bytes -= bytes_held([stream])
        stream.continuing = stream.has_traces = False
        stream.future = lasting(stream.future)
        self.future_bytes += bytes_held([stream])


def _can_allocate(size: int) -> bool:
    try:
        np.empty(size, np.uint8)  # No page of it is touched.
    except MemoryError:
        return False
    return True


def spec_entry(old: HordeSpec | None, new: HordeSpec, discard: Iterable[str], discard_all: bool) -> Entry:
    """Holds only the GVFs that change, so that adding one to a large horde writes little."""
    before = {gvf.name: gvf for gvf in old.gvfs} if old else {}
    names = {gvf.name for gvf in new.gvfs}
    put, removed = [gvf for gvf in new.gvfs if before.get(gvf.name) != gvf], [n for n in before if n not in names]
    entry = revision_entry(new.model_copy(update={"gvfs": []}).plain(), put, removed)
    return entry | {"discard": list(discard), "discard_all": discard_all}


def revision_entry(layout: dict[str, Any], put: Iterable[GvfSpec], removed: Iterable[str]) -> Entry:
    """A `spec` entry that discards nothing."""
    gvfs = [gvf.plain() for gvf in put]
    return {"op": "spec", "layout": layout, "put": gvfs, "remove": list(removed), "discard": [], "discard_all": False}


def changed_spec(gvfs: Sequence[GvfSpec], entry: Entry) -> HordeSpec:
    by_name = {gvf.name: gvf for gvf in gvfs} | {gvf["name"]: GvfSpec.model_validate(gvf) for gvf in entry["put"]}
    for name in entry["remove"]:
        del by_name[name]
    return HordeSpec.model_validate(entry["layout"]).model_copy(update={"gvfs": list(by_name.values())})
