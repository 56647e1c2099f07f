"""The bank of learners with accumulating traces. It picks the lazy or the dense kernel, step by step."""

from abc import abstractmethod
from collections import deque
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from learners import threads
from learners.accumulating import Outputs, Rule, column_products, step_dense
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
        self._spans = threads.spans(features, gvfs)
        self._ring = ring_length(features)
        self._lazy_cost: float | None = None
        self._changed = 0
        """How many features the last step changed."""

    @abstractmethod
    def rule(self, traces: Arrays, transition: Transition) -> Rule: ...

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step, _ = transition
        w, e, h = self.shared["weights"], traces["e"], self.shared.get("h", self._no_h)
        switched = not self._recent or self._recent[-1] != stream
        self._recent.append(stream)
        if switched:
            self._changed = len(changes(phi, phi_next)[0])
        lazy = self._lazy_is_cheaper(len(phi.indices), self._changed, switched)
        if switched or len(self._backlogs) != lazy:
            self._make_way(stream if lazy else None, phi, phi_next)
        if switched and len(h):
            self._trace_h = column_products(e, h)

        rule, outputs = (
            self.rule(traces, transition),
            Outputs(np.empty(self.gvfs), traces["trace_square"], self._trace_h),
        )
        if lazy:
            self._changed = self._backlog_at(phi, stream, switched, e, h).step(phi_next, step, rule, outputs)
        else:
            self._changed = threads.each(
                lambda span: step_dense(w, e, h, span.start, phi + phi_next, *span.cut(step, rule, outputs)),
                self._spans,
            )
        return outputs.predictions

    def predict(self, phi: Features) -> Floats:
        self.catch_up()
        predictions = super().predict(phi)
        for backlog in self._backlogs.values():
            backlog.add_owed_predictions(predictions, phi)
        return predictions

    def weights_in_use(self, columns: Indices) -> Floats:
        self.catch_up()
        weights = super().weights_in_use(columns)
        for backlog in self._backlogs.values():
            backlog.add_owed_weights(weights, columns)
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

    def _make_way(self, lazy_stream: str | None, phi: Features, phi_next: Features) -> None:
        """Settle what the other streams owe to the rows that this step reads."""
        self.catch_up()
        for owner, backlog in list(self._backlogs.items()):
            if owner == lazy_stream:
                continue
            # eᵀh spans every row, so with h only one stream at a time can owe any.
            if lazy_stream is None or "h" in self.shared or owner not in self._recent:
                self._backlogs.pop(owner).settle_all()
            else:
                backlog.settle(phi.indices)
                backlog.settle(phi_next.indices)

    def _backlog_at(self, phi: Features, stream: str, switched: bool, e: Floats, h: Floats) -> Backlog:
        if stream not in self._backlogs:
            self._backlogs[stream] = Backlog(self.shared["weights"], e, h, self._spans)
        backlog = self._backlogs[stream]
        if switched or not backlog.knows_sums(phi):
            backlog.catch_up()
            backlog.move_to(phi)
        return backlog

    def _lazy_is_cheaper(self, active: int, changed: int, switched: bool) -> bool:
        """Compares the rows that each kernel visits, on average over the recent steps."""
        cost = 2 * changed + self.features / self._ring + self._ring
        if switched and len(self._recent) > 1:
            cost += 2 * self.features if "h" in self.shared else active * len(set(self._recent))
        self._lazy_cost = cost if self._lazy_cost is None else 0.95 * self._lazy_cost + 0.05 * cost
        # Leaving the lazy kernel costs a pass over all rows, so the two thresholds lie apart.
        return self._lazy_cost < (0.9 if self._backlogs else 0.7) * self.features
