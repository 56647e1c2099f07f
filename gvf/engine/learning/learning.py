"""What a horde has learned: a learner for each bank, its model, and each GVF's scores."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.engine.alarms.alarms import Alarms
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.future import Future
from gvf.engine.learning.discovery import Discovery
from gvf.engine.learning.policy_inputs import PolicyInputs
from gvf.engine.learning.situation import Situation
from gvf.engine.observing.futures import told_at
from gvf.engine.observing.observations import Observation
from gvf.engine.observing.streams import Stream
from gvf.engine.scoring.marks import marks_of
from gvf.engine.scoring.unsent import explain_state
from gvf.learners.chunk import ANSWER_ROWS, DETAIL_ROWS, DOUBT, Arrival
from gvf.learners.kernel import Floats
from gvf.learners.kinds import DYNA
from gvf.learners.learner import Learner
from gvf.learners.linear.accumulating_bank import AccumulatingBank
from gvf.learners.linear.action_values import ActionValueBank
from gvf.learners.linear.holding import HoldsTd
from gvf.learners.linear.norm import Norm
from gvf.learners.model.model import Model
from gvf.learners.records import copy_of
from gvf.learners.scoring import doubts
from gvf.learners.scoring.scorer import Scorer
from gvf.learners.state import GVFS, Allowance, Arrays, Scope, StateArrays, copy_rows
from gvf.learners.told import NOTHING_TOLD, Told
from gvf.learners.what_if.learner import Dyna
from gvf.spec.learners import greedy_sources
from gvf.spec.screening import is_screened

ArrayName = tuple[str, ...]
BANK_GROUPS = {"bank": Scope.HORDE, "history": Scope.STREAM, "traces": Scope.TRACE}
"""How the name of a learner's array begins."""
_NORMS_AT_ONCE = 2**20
_ONE_STATE = np.zeros(1, np.int64)


def no_answers(gvfs: int, doubt: int = doubts.NOT_BEGUN) -> Floats:
    answers = np.full((DETAIL_ROWS, gvfs), np.nan)
    answers[DOUBT] = doubt
    return answers


class Learning:
    """Answers that leave this class are [DETAIL_ROWS, GVFs in the spec's order], with a NaN value for none."""

    def __init__(self, compiled: CompiledSpec, learners: dict[str, Learner] | None = None) -> None:
        self.compiled = compiled
        self.learners = learners or {name: blueprint.build() for name, blueprint in compiled.blueprints.items()}
        """By the name of their bank."""
        self.model = Model(compiled.model) if compiled.model else None
        self.alarms = Alarms(compiled.alarms) if compiled.alarms else None
        self.scorer = Scorer(compiled.questions.scored, compiled.questions.rows, compiled.observer.features.size)
        self.table = self.scorer.table
        """The `GvfScores` of each column."""
        self.sharing: dict[str, AccumulatingBank] = {}
        """The learners whose GVFs share traces."""
        self.allowance = Allowance()
        for name, learner in self.learners.items():
            learner.place(compiled.banks[name])
            learner.state.allowance = self.allowance
            if isinstance(learner, Dyna) and self.model:
                learner.model = self.model
            if isinstance(linear := learner.td if isinstance(learner, HoldsTd) else learner, AccumulatingBank):
                self.sharing[name] = linear
        states = [part.state for part in (self.scorer, self.model, *self.learners.values()) if part]
        self._with_history = [state for state in states if state.has_history]

        sources = []
        for gvf in greedy_sources(compiled.spec):
            (bank, within), column = compiled.locate(gvf), compiled.column(gvf)
            weights = self.learners[bank].shared["weights"][:, :, within]
            sources.append((weights, self.table["diverged"][column : column + 1]))
        self.policy_inputs = PolicyInputs(
            sources, compiled.new_behavior_model(), Norm.new(1), compiled.observer.computed
        )
        self.discoveries = {
            first: Discovery(ltu, first, ltu.block.search, len(compiled.names), list(self.learners.values()))
            for first, ltu in compiled.observer.features.ltus.items()
            if ltu.block.search
        }

    @property
    def streams(self) -> Collection[str]:
        return self.scorer.state.histories.keys()

    def is_screened(self, learner: Learner) -> bool:
        return bool(self.compiled.questions.is_screened[learner.columns.start])

    def add_stream(self, stream: str) -> None:
        for state in self._with_history:
            state.history(stream)
        if self.alarms:
            self.alarms.detector.add_stream(stream)

    def start(self, stream: str, at: Observation, told: Told = NOTHING_TOLD) -> None:
        """Clear a stream's traces and history, and go on from `at`."""
        for learner in self.learners.values():
            learner.restart(stream)
        if self.model:
            self.model.restart(stream)
        self._arrive(stream, Situation(self.compiled, self.policy_inputs, stream, at, told=told))

    def advance(self, stream: str, before: Observation, after: Observation, facts: Floats, told: Told) -> None:
        """Take a step without learning from it. `told` is for the state that it leads to."""
        self._arrive(stream, Situation(self.compiled, self.policy_inputs, stream, after, before, facts, told=told))

    def clear(self, stream: str) -> None:
        for learner in self.learners.values():
            learner.clear(stream)
        self.scorer.break_off(stream)

    def free_traces(self, stream: str) -> None:
        self.clear(stream)
        for learner in self.learners.values():
            learner.drop(stream)

    def forget(self, stream: str) -> None:
        self.free_traces(stream)
        for state in self._with_history:
            state.discard(Scope.STREAM, stream)

    def predict(self, at: Observation, stream: str | None, latest: Observation | None, future: Future) -> Floats:
        """As if `stream` came to `at` from its `latest` state, or stayed there. Without those, as at a start."""
        known, told = stream if stream in self.streams else None, told_at(future, at, latest, self.compiled.observer)
        situation = Situation(self.compiled, self.policy_inputs, known, at, latest, is_probe=True, told=told)
        return self.scorer.published(self._answer(situation, known if latest else None), self.compiled.columns)

    def serve(self, started: int, streams: Mapping[str, Stream]) -> None:
        """Serves the model's awaited fit from that row, and has the what-ifs answer again in these streams' states."""
        results = self.model.serve(started) if self.model else None
        if isinstance(dyna := self.learners.get(DYNA), Dyna):
            if results:
                dyna.take(results)
            for name, stream in streams.items():
                if at := stream.latest:
                    told = told_at(stream.future, at, at, self.compiled.observer)
                    staying = Situation(self.compiled, self.policy_inputs, name, at, at, is_probe=True, told=told)
                    self.scorer.keep_as_latest(name, self._answer(staying, name), dyna.columns)

    def faults_of_model(self, at: Observation) -> Floats | None:
        """By value of the model: the doubt of an answer that relies on it. None where all readings are sound."""
        marks = marks_of(self.compiled, self.compiled.observer.screened(at.values[None]))
        if not marks or not self.model:
            return None
        registers = self.model.spec.source.registers
        return np.where(registers >= 0, marks.inputs[0, registers], 0.0)

    def answer_action_values(self, arrival: Arrival, answers: Floats) -> None:
        for learner in self.learners.values():
            if isinstance(learner, ActionValueBank):
                learner.answer(arrival, {}, answers)

    def action_values(self, at: Observation) -> dict[str, Floats]:
        """For each GVF that learns them."""
        found: dict[str, Floats] = {}
        for learner in self.learners.values():
            if isinstance(learner, ActionValueBank):
                values = learner.action_values(self.compiled.observer.features_of(at))
                values[(self.table["diverged"][learner.columns] > 0) | ~np.isfinite(values)] = np.nan
                gvfs = self.compiled.by_column[learner.columns]
                found |= {gvf.name: q for gvf, q in zip(gvfs, values.T, strict=True)}
        return found

    def latest(self, stream: str) -> Floats:
        return self.scorer.latest(stream, self.compiled.columns)

    def latest_by_column(self, stream: str) -> Floats:
        return self.scorer.latest(stream, np.arange(len(self.table)))

    def given(self, stream: str) -> Floats:
        """The answers that the spec reads. One from before its GVF was added or reset has no doubt, and is missing."""
        columns = [self.compiled.column_of[name] for name in self.compiled.observer.predictions]
        if stream not in self.streams:
            return np.full(len(columns), np.nan)
        own = self.scorer.of(stream)
        values, doubt = own["given"][columns], own["doubt"][columns]
        is_answer = (doubt < doubts.NO_ANSWER) & np.isfinite(values) & (self.table["diverged"][columns] == 0)
        return np.where(is_answer, values, np.nan)

    def weights(self, name: str) -> Floats:
        bank, column = self.compiled.locate(name)
        return self.learners[bank].weights(column)

    def weight_norms(self, names: Sequence[str]) -> Floats:
        columns, norms = self.compiled.columns_of(names), np.empty(len(names))
        for learner in self.learners.values():
            at = learner.columns
            asked = np.flatnonzero((columns >= at.start) & (columns < at.stop))
            group = max(_NORMS_AT_ONCE // learner.features, 1)
            for some in (asked[start : start + group] for start in range(0, len(asked), group)):
                weights = learner.weights_in_use(columns[some] - at.start)
                with np.errstate(all="ignore"):
                    norms[some] = np.sqrt(np.einsum("ng,ng->g", weights, weights))
        return norms

    def reset(self, name: str) -> None:
        (bank, within), column = self.compiled.locate(name), self.compiled.column(name)
        self.learners[bank].reset(within)
        self.scorer.state.reset(GVFS, column)
        for discovery in self.discoveries.values():
            discovery.error_sums[column] = 0.0

    def make_arrays(self, names: Iterable[ArrayName]) -> None:
        """Those among these that are made on demand, so that they can be filled."""
        for group, *keys in names:
            if group in BANK_GROUPS and len(keys) > 1 and (learner := self.learners.get(keys[0])):
                stream = keys[1]
                if group == "bank" or stream in (learner.streams if group == "traces" else self.streams):
                    learner.state.make(keys[-1:], stream, BANK_GROUPS[group])

    @property
    def demanded_bytes(self) -> int:
        return sum([learner.state.demanded_bytes for learner in self.learners.values()])

    def unforeseen_bytes(self, compiled: CompiledSpec, with_traces: int) -> int:
        """The memory that no spec foresees: arrays made on demand, and traces that skips and resets have split off."""
        # Under another spec, those arrays grow with it.
        total = self.demanded_bytes * compiled.most_demanded_bytes // max(self.compiled.most_demanded_bytes, 1)
        for name, learner in self.sharing.items():
            if (split := learner.extra_traces - (self.compiled.traces[name] - 1) * len(learner.streams)) > 0:
                copies = 2 if with_traces > 1 and "h" not in learner.shared else 1  # A step log makes one for a moment.
                total += split * copies * self.compiled.trace_bytes(name)
        return total

    def catch_up(self) -> None:
        for learner in self.learners.values():
            learner.catch_up()
        if self.model:
            self.model.catch_up()

    @property
    def fit_seconds(self) -> float:
        return self.model.fit_seconds if self.model else 0.0

    def settle(self) -> None:
        for learner in self.learners.values():
            learner.settle()
        if self.model:
            self.model.settle()

    def under(self, compiled: CompiledSpec, starting_over: Collection[str]) -> "Learning":
        """The same learning under a new spec with the same features. This one is not to be used again."""
        kept = self.compiled.column_of | dict.fromkeys(starting_over, -1)
        sources = np.array([kept.get(name, -1) for name in compiled.column_of], np.int64)
        learners = {name: self._learner_under(compiled, name, sources[at]) for name, at in compiled.banks.items()}
        learning = Learning(compiled, learners)
        learning.scorer.state.take_over(self.scorer.state, sources)
        for column in np.flatnonzero(learning.table["diverged"]).tolist():
            was, now = self.compiled.by_column[sources[column]], compiled.by_column[column]
            is_newly_screened = is_screened(now, compiled.spec) and not is_screened(was, self.compiled.spec)
            learning.table[column].is_mended |= was.learner != now.learner or is_newly_screened
        if learning.model and self.model:
            what_ifs = sources[compiled.banks.get(DYNA, slice(0))]
            learning.model.take_over(self.model, are_clients_kept=bool((what_ifs >= 0).all()))
        old, new = self.policy_inputs, learning.policy_inputs
        new.norm = old.norm
        new.behavior = new.behavior and (old.behavior or new.behavior)
        compiled.observer.take_over(self.compiled.observer.arrays())
        for first in learning.discoveries.keys() & self.discoveries.keys():
            copy_rows(self.discoveries[first].error_sums, learning.discoveries[first].error_sums, sources)
        for stream in self.streams:
            learning.add_stream(stream)
        return learning

    def arrays(self) -> dict[ArrayName, NDArray[Any]]:
        """All the state, once settled, under names that do not depend on the order of anything."""
        inputs = self.policy_inputs
        groups = {group: arrays for group, arrays, _ in self._declared_groups()}
        groups["horde",] = groups["horde",] | {"norm": inputs.norm}
        groups |= {("behavior",): inputs.behavior.arrays} if inputs.behavior else {}
        groups["features",] = self.compiled.observer.arrays()
        groups |= {("search", str(first)): {"errors": found.error_sums} for first, found in self.discoveries.items()}
        return {(*group, name): array for group, arrays in groups.items() for name, array in arrays.items()}

    def gvf_axes(self) -> dict[ArrayName, int | None]:
        """Which axis of each declared array is that of its GVFs, if any is."""
        groups = self._declared_groups()
        return {(*group, name): state.declared[name].gvf_axis for group, arrays, state in groups for name in arrays}

    def _declared_groups(self) -> Iterator[tuple[ArrayName, Arrays, StateArrays]]:
        owners: list[tuple[StateArrays, ArrayName, ArrayName, ArrayName]]
        owners = [(self.scorer.state, ("horde",), ("stream",), ())]
        if self.model:
            owners += [(self.model.state, ("model",), ("model history",), ())]
        if self.alarms:
            owners += [(self.alarms.detector.state, ("alarms",), ("alarms",), ())]
        for bank, learner in self.learners.items():
            owners += [(learner.state, ("bank", bank), ("history", bank), ("traces", bank))]
        for state, shared, history, traces in owners:
            yield shared, state.shared, state
            yield from (((*traces, stream), arrays, state) for stream, arrays in state.streams.items())
            yield from (((*history, stream), arrays, state) for stream, arrays in state.histories.items())

    def _learner_under(self, compiled: CompiledSpec, bank: str, sources: NDArray[np.int64]) -> Learner:
        """`sources` has the column that each of the bank's GVFs has here, or -1."""
        blueprint, old = compiled.blueprints[bank], self.learners.get(bank)
        if old is None:
            return blueprint.build()
        within = np.where(sources < 0, -1, sources - old.columns.start)
        keeps_places = np.array_equal(within[: old.gvfs], np.arange(old.gvfs))
        if keeps_places and blueprint == self.compiled.blueprints[bank]:
            return old
        is_lengthened = keeps_places and compiled.roster.compiler is self.compiled.roster.compiler
        if is_lengthened:
            old.settle()  # It may write to arrays that are about to move.
        learner = blueprint.build(old.state if is_lengthened else None)
        learner.take_over(old, within)
        learner.settle()  # Else GVFs that come one by one would share fewer traces than in a replay, which takes a run.
        return learner

    def _arrive(self, stream: str, situation: Situation) -> None:
        self.clear(stream)
        self.scorer.keep_as_latest(stream, self._answer(situation, stream))

    def _answer(self, situation: Situation, past_of: str | None) -> Floats:
        """With the recent past of that stream, or of none. The state is added to it, unless it is only asked about."""

        def history(state: StateArrays) -> Arrays:
            if past_of is None or not state.has_history:
                return state.new(Scope.STREAM)
            arrays = state.history(past_of)
            return {name: copy_of(array) for name, array in arrays.items()} if situation.is_probe else arrays

        answers = np.full((ANSWER_ROWS, len(self.table)), np.nan)
        screened = situation.screened()
        if marks := marks_of(self.compiled, screened.signals[None]):
            screened.doubts = marks.inputs
        if self.model:
            screened.model_state, screened.model_doubt = self.model.follow(screened, history(self.model.state))
        for learner in self.learners.values():
            learner.answer(screened if self.is_screened(learner) else situation, history(learner.state), answers)
        if marks:
            marks.apply(self.compiled, _ONE_STATE, answers[None])
        if self.compiled.questions.needs_action:
            explain_state(answers, self.table)
        self.scorer.assess(situation.stream, screened.phi, answers)
        return answers
