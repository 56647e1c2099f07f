"""What a horde has learned: a bank for each learner kind, and each GVF's statistics."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gvf.engine import stretch
from gvf.engine.discovery import Discovery
from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from gvf.engine.policy_inputs import PolicyInputs
from gvf.engine.questions import Facts, facts_of
from gvf.engine.streams import Message, Move
from gvf.learners import statistics
from gvf.learners.action_values import ActionValueBank
from gvf.learners.bank import Arrays, Bank, Numbers, Step, Transition, copy_rows
from gvf.learners.kernel import Floats
from gvf.learners.norm import norm_ratio
from gvf.spec.learners import greedy_sources

_NORMS_AT_ONCE = 2**20


class _Member(NamedTuple):
    """A bank, with views of the tables that `Questions` fills, made once so that a step slices nothing."""

    bank: Bank
    columns: slice
    step: Step
    numbers: Numbers
    preview: Numbers


class Learning:
    """Predictions that leave this class are in the spec's order, with NaN for a GVF that has diverged."""

    def __init__(self, plan: Plan, banks: dict[str, Bank] | None = None) -> None:
        self.plan, questions = plan, plan.questions
        self.banks = banks or {name: plan.new_bank(name) for name in plan.banks}
        self.table = np.zeros((statistics.ROWS, len(plan.names)))
        self.streams: dict[str, Floats] = {}
        self._members = []
        for name, columns in plan.banks.items():
            numbers, preview = (questions.numbers(table, columns) for table in (questions.table, questions.preview))
            step = Step(*(numbers[row] for row in Step._fields))
            self._members.append(_Member(self.banks[name], columns, step, numbers, preview))
        self._followers = [member for member in self._members if member.bank.history_axes]
        self._memoryless = [member for member in self._members if not member.bank.history_axes]
        sources = []
        for gvf in greedy_sources(plan.spec):
            (bank, within), column = plan.locate(gvf), plan.column(gvf)
            weights = self.banks[bank].shared["weights"][:, :, within]
            sources.append((weights, self.table[statistics.DIVERGED, column : column + 1]))
        self.policy_inputs = PolicyInputs(sources, plan.new_behavior_model(), np.zeros(3))
        self.discoveries = {
            first: Discovery(ltu, first, ltu.block.search, plan, self.banks)
            for first, ltu in plan.observer.features.ltus.items()
            if ltu.block.search
        }

    def step(self, stream: str, before: Observation, after: Observation, message: Message) -> None:
        for discovery in self.discoveries.values():
            discovery.test(self.table[statistics.DIVERGED], self.policy_inputs.behavior)
        inputs = self.policy_inputs.take(self.plan, before, after, message)
        statistics.mask_invalid(inputs, self.table)
        # The banks learn on the features that the units gave before they adapted to this step.
        phi, phi_next = before.phi, after.phi
        for discovery in self.discoveries.values():
            discovery.adapt(before, phi, phi_next, inputs)
        predictions, unanswered = np.empty(inputs.shape[1]), []
        for member in self._members:
            answers = member.bank.learn(stream, Transition(phi, after.phi, member.step, member.numbers))
            if answers is None:
                unanswered.append(member)
            else:
                predictions[member.columns] = answers
        self._predict(after, unanswered, predictions)
        statistics.record(
            inputs, predictions, self.table, self.stream_table(stream), norm_ratio(self.policy_inputs.norm, after.phi)
        )
        for member in self._members:
            for row, values in member.bank.statistics(stream).items():
                self.table[row, member.columns] = values

    def steps(self, stream: str, moves: Sequence[Move]) -> None:
        """As `step` for each of an unbroken run of moves."""
        taken = 0
        while taken < len(moves):
            if not (stretched := self._take_stretch(stream, moves, taken)):
                self.step(stream, *moves[taken])
            taken += stretched or 1

    def start(self, stream: str, at: Observation) -> None:
        """Clear a stream's traces and history, and go on from `at`."""
        for member in self._followers:
            member.bank.histories[stream] = member.bank.empty_history()
        self._arrive(stream, None, at, None)

    def coast(self, stream: str, before: Observation, after: Observation, message: Message) -> None:
        """Take a step without learning from it."""
        self._arrive(stream, before, after, facts_of(message._replace(behavior_prob=0.0), self.plan.actions, 1.0))

    def clear(self, stream: str) -> None:
        for bank in self.banks.values():
            bank.clear(stream)
        self.stream_table(stream)[statistics.HORIZON :] = 0.0

    def free_traces(self, stream: str) -> None:
        self.clear(stream)
        for bank in self.banks.values():
            bank.drop(stream)

    def forget(self, stream: str) -> None:
        self.free_traces(stream)
        del self.streams[stream]
        for member in self._followers:
            del member.bank.histories[stream]

    def predict(self, at: Observation, stream: str | None = None, latest: Observation | None = None) -> Floats:
        """As if `stream` came to `at` from its `latest` state, or stayed there. Without those, as at a start."""
        predictions = np.empty(len(self.plan.names))
        self._predict(at, self._memoryless, predictions)
        if self._followers:
            self._look_back(latest, at, None)
            if at is latest:
                self.plan.questions.preview[statistics.CUMULANT] = np.nan
        for bank, columns, *_, arrival in self._followers:
            history = bank.history(stream) if stream and latest else bank.empty_history()
            copied = {name: array.copy() for name, array in history.items()}
            predictions[columns] = bank.follow(copied, at.phi, arrival, probing=True)
        return statistics.published(predictions, self.table, self.plan.columns)

    def action_values(self, at: Observation) -> dict[str, Floats]:
        """For each GVF that learns them."""
        found: dict[str, Floats] = {}
        for bank, columns, *_ in self._members:
            if isinstance(bank, ActionValueBank):
                values = bank.action_values(at.phi)
                values[(self.table[statistics.DIVERGED, columns] > 0) | ~np.isfinite(values)] = np.nan
                found |= {gvf.name: q for gvf, q in zip(self.plan.by_column[columns], values.T, strict=True)}
        return found

    def latest(self, stream: str) -> Floats:
        return statistics.published(self.streams[stream][statistics.GIVEN], self.table, self.plan.columns)

    def weights(self, name: str) -> Floats:
        bank, column = self.plan.locate(name)
        return self.banks[bank].weights(column)

    def weight_norms(self, names: Sequence[str]) -> Floats:
        columns, norms = self.plan.columns_of(names), np.empty(len(names))
        for bank, at, *_ in self._members:
            asked = np.flatnonzero((columns >= at.start) & (columns < at.stop))
            group = max(_NORMS_AT_ONCE // bank.features, 1)
            for some in (asked[start : start + group] for start in range(0, len(asked), group)):
                weights = bank.weights_in_use(columns[some] - at.start)
                with np.errstate(all="ignore"):
                    norms[some] = np.sqrt(np.einsum("ng,ng->g", weights, weights))
        return norms

    def reset(self, name: str) -> None:
        bank, column = self.plan.locate(name)
        self.banks[bank].reset(column)
        for table in (self.table, *self.streams.values()):
            table[:, self.plan.column(name)] = 0.0
        for discovery in self.discoveries.values():
            discovery.error_sums[self.plan.column(name)] = 0.0

    def catch_up(self) -> None:
        for bank in self.banks.values():
            bank.catch_up()

    def settle(self) -> None:
        for bank in self.banks.values():
            bank.settle()

    def under(self, plan: Plan, starting_over: Collection[str]) -> "Learning":
        """The same learning under a new plan with the same features. This one is not to be used again."""
        kept = self.plan.column_of
        sources = np.array([-1 if g.name in starting_over else kept.get(g.name, -1) for g in plan.by_column], np.int64)
        banks = {}
        for name, columns in plan.banks.items():
            if name not in self.banks:
                banks[name] = plan.new_bank(name)
                continue
            within = np.where(sources[columns] < 0, -1, sources[columns] - self.plan.banks[name].start)
            bank, form = self.banks[name], plan.bank_types[name]
            is_unchanged = type(bank) is form and np.array_equal(within, np.arange(bank.gvfs))
            banks[name] = bank if is_unchanged else bank.rearranged(within, form)
        learning = Learning(plan, banks)
        old, new = self.policy_inputs, learning.policy_inputs
        new.norm, new.behavior = old.norm, new.behavior and (old.behavior or new.behavior)
        plan.observer.take_over(self.plan.observer.arrays())
        for first in learning.discoveries.keys() & self.discoveries.keys():
            copy_rows(self.discoveries[first].error_sums, learning.discoveries[first].error_sums, sources)
        copy_rows(self.table.T, learning.table.T, sources)
        for stream, table in self.streams.items():
            copy_rows(table.T, learning.stream_table(stream).T, sources)
        return learning

    def arrays(self) -> dict[tuple[str, ...], Floats]:
        """All the state, once settled, under names that do not depend on the order of anything."""
        inputs = self.policy_inputs
        groups: dict[tuple[str, ...], Arrays] = {("horde",): {"statistics": self.table, "norm": inputs.norm}}
        groups |= {("behavior",): inputs.behavior.arrays} if inputs.behavior else {}
        groups["features",] = self.plan.observer.arrays()
        groups |= {("search", str(first)): {"errors": found.error_sums} for first, found in self.discoveries.items()}
        groups |= {("stream", stream): {"statistics": table} for stream, table in self.streams.items()}
        for name, bank in self.banks.items():
            groups["bank", name] = bank.shared
            groups |= {("traces", name, stream): traces for stream, traces in bank.streams.items()}
            groups |= {("history", name, stream): history for stream, history in bank.histories.items()}
        return {(*group, name): array for group, arrays in groups.items() for name, array in arrays.items()}

    def stream_table(self, stream: str) -> Floats:
        if stream not in self.streams:
            self.streams[stream] = np.zeros((statistics.STREAM_ROWS, len(self.plan.names)))
            for member in self._followers:
                member.bank.history(stream)
        return self.streams[stream]

    def _take_stretch(self, stream: str, moves: Sequence[Move], start: int) -> int:
        if len(moves) - start < stretch.LEAST_STEPS or len(self._members) != 1 or self.discoveries:
            return 0
        bank, _, step, numbers, _ = self._members[0]
        if not (stretch.suits(bank) and self.policy_inputs.are_signals_alone):
            return 0
        first = Transition(moves[start].before.phi, moves[start].after.phi, step, numbers)
        tables = self.policy_inputs.norm, self.table, self.stream_table(stream)
        return stretch.take_stretch(self.plan, bank, stream, moves[start:], first, tables)

    def _arrive(self, stream: str, before: Observation | None, at: Observation, facts: Facts | None) -> None:
        self.clear(stream)
        predictions = self.streams[stream][statistics.GIVEN]
        self._predict(at, self._memoryless, predictions)
        if self._followers:
            self._look_back(before, at, facts)
        for bank, columns, *_, arrival in self._followers:
            predictions[columns] = bank.follow(bank.history(stream), at.phi, arrival, probing=False)

    def _look_back(self, before: Observation | None, at: Observation, facts: Facts | None) -> None:
        state = self.policy_inputs.state
        self.plan.questions.look_back(state(before) if before else None, state(at), facts)

    def _predict(self, at: Observation, members: Sequence[_Member], predictions: Floats) -> None:
        if any(member.bank.needs_preview for member in members):
            self.plan.questions.look_at(self.policy_inputs.state(at))
        for member in members:
            predictions[member.columns] = member.bank.predict_from(at.phi, member.preview)
