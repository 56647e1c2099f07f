"""A horde's whole state, and the journal entries that change it.

Applying an entry is deterministic and checks nothing: the entry was checked before it was written.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from gvf.engine.learning import Learning
from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from gvf.engine.streams import Message, Move, Stream
from gvf.policy_search.searches import Searches
from gvf.spec.learners import is_least_squares
from gvf.spec.models import GvfSpec, HordeSpec

Entry = dict[str, Any]
_MOST_WAITING = 128


@dataclass
class Counts:
    steps: int = 0
    duplicates: int = 0
    gaps: int = 0


class State:
    def __init__(self, plan: Plan) -> None:
        self.learning = Learning(plan)
        self.searches = Searches(plan)
        self._follow_policies()
        self.streams: dict[str, Stream] = {}
        self.counts = Counts()
        self.paused = self.is_settled = False
        self.on_step: Callable[[str, Observation, Observation], None] | None = None
        """Lets a watcher read `learning` after each step: gets the stream, and the states before and after."""

    @property
    def plan(self) -> Plan:
        return self.learning.plan

    def apply(self, entry: Entry) -> None:
        match entry["op"]:
            case "transitions":
                self.advance(entry)
            case "spec":
                self.adopt(Plan(changed_spec(self.plan.spec.gvfs, entry)), entry)
            case "reset":
                self.learning.reset(entry["gvf"])
            case "improve" | "rollback":
                self.searches.apply(entry)
                self._follow_policies(changed=[entry["policy"]])
            case "pause":
                self.paused = entry["paused"]
            case "expire":
                self.learning.free_traces(entry["stream"])
                self.searches.break_off(entry["stream"])
                self.streams[entry["stream"]].continuing = self.streams[entry["stream"]].has_traces = False
            case "drop":
                self.learning.forget(entry["stream"])
                self.searches.break_off(entry["stream"])
                del self.streams[entry["stream"]]
            case "settle":
                self.learning.settle()
                self.is_settled = True
            case other:
                raise ValueError(f"unknown journal entry {other!r}")

    def advance(self, entry: Entry, after_each: Callable[[], None] | None = None) -> None:
        name, self.is_settled = entry["stream"], False
        self.learning.stream_table(name)
        stream = self.streams.setdefault(name, Stream())
        if entry["run"] is not None:
            stream.begin_run(entry["run"])
        stream.updated_at = entry["time"]
        stream.has_traces |= entry["learn"]
        # Where nothing looks on between steps, an unbroken run of them is learned in one go.
        most_waiting = 1 if after_each or self.on_step or self.searches.memories else _MOST_WAITING
        waiting: list[Move] = []
        for message in map(Message._make, entry["messages"]):
            self.counts.gaps += message.after_gap
            before, after, is_unbroken = stream.move(message, self.plan.observer)
            if not (is_unbroken and entry["learn"]):
                self._learn(name, waiting)
                self.searches.break_off(name)
            if not is_unbroken:
                self.learning.start(name, before or after)
            if before and entry["learn"]:
                self.plan.observer.adapt(before)
                waiting.append(Move(before, after, message))
            elif before:
                self.learning.coast(name, before, after, message)
            if len(waiting) == most_waiting:
                self._learn(name, waiting)
            if after_each:
                after_each()
        self._learn(name, waiting)

    def adopt(self, plan: Plan, entry: Entry) -> None:
        """Apply a `spec` entry whose plan is built already."""
        stored = {name: stream.store(self.plan.observer) for name, stream in self.streams.items()}
        streams = {name: Stream.restore(stream, plan.observer) for name, stream in stored.items()}
        if entry["discard_all"]:
            learning, self.counts.steps = Learning(plan), 0
            for name, stream in streams.items():
                stream.continuing = stream.has_traces = False
                learning.stream_table(name)
        else:
            learning = self.learning.under(plan, set(entry["discard"]))
        self.learning, self.streams = learning, streams
        self.searches.adopt(plan, entry.get("restarted", ()), entry.get("emptied", ()))
        self._follow_policies(changed=entry.get("restarted", ()))

    def describe(self) -> dict[str, Any]:
        """All but the arrays, as plain data."""
        return {
            "spec": self.plan.plain_spec,
            "streams": {name: stream.store(self.plan.observer) for name, stream in self.streams.items()},
            "counts": asdict(self.counts),
            "paused": self.paused,
            **self.searches.describe(),
        }

    @classmethod
    def described_by(cls, description: Mapping[str, Any], plan: Plan, traces: Iterable[Sequence[str]]) -> Self:
        """A state whose arrays are still zero, with traces for these pairs of a learner kind and a stream."""
        state = cls(plan)
        state.counts = Counts(**{name: int(count) for name, count in description["counts"].items()})
        state.paused = bool(description["paused"])
        state.searches.restore(description, plan)
        state._follow_policies()
        for name, stored in description["streams"].items():
            state.streams[name] = Stream.restore(stored, plan.observer)
            state.learning.stream_table(name)
        for kind, stream in traces:
            state.streams[stream].has_traces = True
            state.learning.banks[kind].traces(stream)
        return state

    def _follow_policies(self, changed: Collection[str] = ()) -> None:
        """GVFs that target a searched policy track it from version to version, unless they could never forget."""
        bases, searched = self.plan.questions.bases, self.searches.versions
        self.learning.policy_inputs.searched = [(bases[name], v.policy(v.current)) for name, v in searched.items()]
        for gvf in self.plan.spec.gvfs if changed else ():
            if gvf.policy in changed and is_least_squares(gvf):
                self.learning.reset(gvf.name)

    def _learn(self, name: str, waiting: list[Move]) -> None:
        """Empties the list."""
        if not waiting:
            return
        self.learning.steps(name, waiting)
        self.counts.steps += len(waiting)
        before, after, message = waiting[-1]
        if self.searches.memories:
            self.searches.record(self.plan, name, before, message)
        if self.on_step:
            self.on_step(name, before, after)
        waiting.clear()


def spec_entry(old: HordeSpec | None, new: HordeSpec, discard: Iterable[str], discard_all: bool) -> Entry:
    """Holds only the GVFs that change, so that adding one to a large horde writes little."""
    before = {gvf.name: gvf for gvf in old.gvfs} if old else {}
    names = {gvf.name for gvf in new.gvfs}
    return {
        "op": "spec",
        "layout": new.model_copy(update={"gvfs": []}).plain(),
        "put": [gvf.plain() for gvf in new.gvfs if before.get(gvf.name) != gvf],
        "remove": [name for name in before if name not in names],
        "discard": list(discard),
        "discard_all": discard_all,
    }


def changed_spec(gvfs: Sequence[GvfSpec], entry: Entry) -> HordeSpec:
    by_name = {gvf.name: gvf for gvf in gvfs} | {gvf["name"]: GvfSpec.model_validate(gvf) for gvf in entry["put"]}
    for name in entry["remove"]:
        del by_name[name]
    return HordeSpec.model_validate(entry["layout"]).model_copy(update={"gvfs": list(by_name.values())})
