"""What a horde has learned: a bank for each learner kind, and each GVF's statistics."""

from collections.abc import Collection, Sequence

import numpy as np

from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from learners import LEARNERS, monitor
from learners.bank import Arrays, Bank, Step, Transition, copy_rows
from learners.kernel import Floats
from learners.norm import track_norm


class Learning:
    """Predictions that leave this class are in the spec's order, with NaN for a GVF that has diverged."""

    def __init__(self, plan: Plan, banks: dict[str, Bank] | None = None) -> None:
        self.plan = plan
        self.banks = banks or {kind: _new_bank(plan, kind) for kind in plan.banks}
        self.table = np.zeros((monitor.ROWS, len(plan.names)))
        self.streams: dict[str, Floats] = {}
        self._norm = np.zeros(3)
        # Views of the table that `Questions` fills, made once so that a step slices nothing.
        self._inputs = []
        for kind, columns in plan.banks.items():
            rows = dict(zip(plan.questions.rows, plan.questions.table[:, columns], strict=True))
            self._inputs.append((self.banks[kind], columns, Step(*(rows[row] for row in Step._fields)), rows))

    def step(
        self, stream: str, before: Observation, after: Observation, facts: Sequence[float], action: Sequence[float]
    ) -> None:
        norm = track_norm(self._norm, before.phi, after.phi)
        inputs = self.plan.questions.evaluate(before, after, [*facts, norm, *action])
        monitor.screen(inputs, self.table)
        predictions = np.empty(inputs.shape[1])
        for bank, columns, step, parameters in self._inputs:
            predictions[columns] = bank.learn(stream, Transition(before.phi, after.phi, step, parameters))
            traces = bank.streams[stream]
            self.table[monitor.TRACE_SQUARE, columns] = traces["trace_square"]
            if "follow_on" in traces:
                self.table[monitor.FOLLOW_ON, columns] = traces["follow_on"]
        monitor.record(inputs, predictions, self.table, self.stream_table(stream))

    def start(self, stream: str, at: Observation) -> None:
        """Clear a stream's traces, and go on from `at`."""
        self.clear(stream)
        self.stream_table(stream)[monitor.GIVEN] = self._predict(at)

    def clear(self, stream: str) -> None:
        for bank in self.banks.values():
            bank.clear(stream)
        self.stream_table(stream)[monitor.HORIZON :] = 0.0

    def free_traces(self, stream: str) -> None:
        self.clear(stream)
        for bank in self.banks.values():
            bank.drop(stream)

    def predict(self, at: Observation) -> Floats:
        return self._published(self._predict(at))

    def latest(self, stream: str) -> Floats:
        return self._published(self.streams[stream][monitor.GIVEN])

    def weights(self, name: str) -> Floats:
        kind, column = self.plan.locate(name)
        return self.banks[kind].weights(column)

    def reset(self, name: str) -> None:
        kind, column = self.plan.locate(name)
        self.banks[kind].reset(column)
        for table in (self.table, *self.streams.values()):
            table[:, self.plan.column(name)] = 0.0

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
        for kind, columns in plan.banks.items():
            if kind not in self.banks:
                banks[kind] = _new_bank(plan, kind)
                continue
            within = np.where(sources[columns] < 0, -1, sources[columns] - self.plan.banks[kind].start)
            unchanged = np.array_equal(within, np.arange(self.banks[kind].gvfs))
            banks[kind] = self.banks[kind] if unchanged else self.banks[kind].rearranged(within)
        learning = Learning(plan, banks)
        learning._norm = self._norm
        copy_rows(self.table.T, learning.table.T, sources)
        for stream, table in self.streams.items():
            copy_rows(table.T, learning.stream_table(stream).T, sources)
        return learning

    def arrays(self) -> dict[tuple[str, ...], Floats]:
        """All the state, once settled, under names that do not depend on the order of anything."""
        groups: dict[tuple[str, ...], Arrays] = {("horde",): {"statistics": self.table, "norm": self._norm}}
        groups |= {("stream", stream): {"statistics": table} for stream, table in self.streams.items()}
        for kind, bank in self.banks.items():
            groups["bank", kind] = bank.shared
            groups |= {("traces", kind, stream): traces for stream, traces in bank.streams.items()}
        return {(*group, name): array for group, arrays in groups.items() for name, array in arrays.items()}

    def stream_table(self, stream: str) -> Floats:
        if stream not in self.streams:
            self.streams[stream] = np.zeros((monitor.STREAM_ROWS, len(self.plan.names)))
        return self.streams[stream]

    def _predict(self, at: Observation) -> Floats:
        predictions = np.empty(len(self.plan.names))
        for bank, columns, _, _ in self._inputs:
            predictions[columns] = bank.predict(at.phi)
        return predictions

    def _published(self, by_column: Floats) -> Floats:
        return monitor.published(by_column, self.table, self.plan.columns)


def _new_bank(plan: Plan, kind: str) -> Bank:
    columns = plan.banks[kind]
    return LEARNERS[kind](plan.observer.features.size, columns.stop - columns.start)
