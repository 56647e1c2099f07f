"""The bank of learners with accumulating traces. It picks the lazy or the dense kernel, step by step."""

from abc import abstractmethod
from collections import deque
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from learners.accumulating import WEIGHTS, Rule, coefficients, column_products, sum_rows, update_dense
from learners.bank import Arrays, Bank, Transition
from learners.kernel import Features, Floats, Indices, changes
from learners.lazy import Backlog, ring_length

_RECENT_STEPS = 32


class AccumulatingBank(Bank):
    """Subclasses give their `rule`, and declare an array `h` if they correct the gradient."""

    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ng"}

    def __init__(self, features: int, gvfs: int, actions: int = 0) -> None:
        super().__init__(features, gvfs, actions)
        self.zeros = np.zeros(gvfs)
        self._no_h = np.zeros((0, gvfs))
        self._backlogs: dict[str, Backlog] = {}
        self._recent: deque[str] = deque(maxlen=_RECENT_STEPS)
        self._trace_h = np.zeros(gvfs)
        self._lazy_cost: float | None = None

    @abstractmethod
    def rule(self, traces: Arrays, transition: Transition) -> Rule: ...

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        self.catch_up()
        phi, phi_next = transition.phi, transition.phi_next
        w, e, h = self.shared["weights"], traces["e"], self.shared.get("h", self._no_h)
        rows, before, after = changes(phi, phi_next)
        switched = not self._recent or self._recent[-1] != stream
        self._recent.append(stream)
        lazy = self._lazy_is_cheaper(len(phi.indices), len(rows), switched)

        # eᵀh spans every row, so with h only one stream at a time can owe any.
        for owner in list(self._backlogs):
            if not lazy or (owner != stream and (len(h) or owner not in self._recent)):
                self._backlogs.pop(owner).settle_all()
        if switched and len(h):
            self._trace_h = column_products(e, h)

        if lazy:
            backlog = self._backlog_at(phi, stream, switched, e, h)
            for other in self._backlogs.values():
                if other is not backlog:
                    other.settle(rows)
            sums, sums_next = backlog.sums(rows, after - before)
        else:
            sums, sums_next = sum_rows(phi, w, e, h), sum_rows(phi_next, w, e, h)
        rule, trace_square = self.rule(traces, transition), traces["trace_square"]
        table = coefficients(transition.step, rule, phi, phi_next, sums, sums_next, trace_square, self._trace_h)
        if lazy:
            backlog.advance(table, rows, after, phi_next, sums_next)
        else:
            update_dense(table, phi, phi_next, w, e, h)
        return np.array(sums_next[WEIGHTS])

    def predict(self, phi: Features) -> Floats:
        self.catch_up()
        predictions = super().predict(phi)
        for backlog in self._backlogs.values():
            predictions += backlog.owed_to_predictions(phi)
        return predictions

    def weights_in_use(self, columns: Indices) -> Floats:
        self.catch_up()
        weights = super().weights_in_use(columns)
        for backlog in self._backlogs.values():
            backlog.add_owed(weights, columns)
        return weights

    def catch_up(self) -> None:
        for backlog in self._backlogs.values():
            backlog.catch_up()

    def settle(self) -> None:
        self.catch_up()
        while self._backlogs:
            self._backlogs.popitem()[1].settle_all()
        self._recent.clear()
        self._trace_h[:] = 0.0
        self._lazy_cost = None

    def _backlog_at(self, phi: Features, stream: str, switched: bool, e: Floats, h: Floats) -> Backlog:
        if stream not in self._backlogs:
            self._backlogs[stream] = Backlog(self.shared["weights"], e, h)
        backlog = self._backlogs[stream]
        if switched or not backlog.knows_sums(phi):
            for other in self._backlogs.values():
                if other is not backlog:
                    other.settle(phi.indices)
            backlog.move_to(phi)
        return backlog

    def _lazy_is_cheaper(self, active: int, changed: int, switched: bool) -> bool:
        """Compares the rows that each kernel visits, on average over the recent steps."""
        ring = ring_length(self.features)
        cost = 2 * changed + self.features / ring + ring
        if switched and len(self._recent) > 1:
            cost += 2 * self.features if "h" in self.shared else active * len(set(self._recent))
        self._lazy_cost = cost if self._lazy_cost is None else 0.95 * self._lazy_cost + 0.05 * cost
        # Leaving the lazy kernel costs a pass over all rows, so the two thresholds lie apart.
        return self._lazy_cost < (0.9 if self._backlogs else 0.7) * self.features
