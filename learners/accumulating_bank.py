"""The bank of learners with accumulating traces. It picks the lazy or the dense kernel, step by step."""

from abc import abstractmethod
from collections import deque
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners import threads
from gvf.learners.bank import Arrays, Bank, Transition
from gvf.learners.kernel import Features, Floats, Indices, changes
from gvf.learners.kernels.accumulating import Outputs, Rule, column_products, step_dense
from gvf.learners.kernels.accumulating_lazy import DeferredUpdates, ring_length

_RECENT_STEPS = 32


class AccumulatingBank(Bank):
    """Subclasses give their `rule`, and declare an array `h` if they correct the gradient."""

    has_float32_form = True
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ng"}

    def __init__(self, features: int, gvfs: int, actions: int = 0) -> None:
        super().__init__(features, gvfs, actions)
        self.zeros = np.zeros(gvfs)
        self._no_h = self.shared["weights"][:0]
        self._backlogs: dict[str, DeferredUpdates] = {}
        self._recent: deque[str] = deque(maxlen=_RECENT_STEPS)
        self._trace_h = np.zeros(gvfs)
        self.spans = threads.spans(features, gvfs)
        self._ring = ring_length(features)
        self._lazy_cost: float | None = None
        self._steps = self._changes = 0
        """Since the kernel was last chosen: how many steps were taken, and how many features they changed."""

    @abstractmethod
    def rule(self, traces: Arrays, transition: Transition) -> Rule: ...

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step, _ = transition
        backlog = self.steady_backlog(stream, phi) or self._choose_kernel(stream, traces["e"], phi, phi_next)
        rule, outputs = self.rule(traces, transition), self.outputs(traces)
        if backlog:
            changed = backlog.step(phi_next, step, rule, outputs)
        else:
            w, e, h = self.shared["weights"], traces["e"], self.shared.get("h", self._no_h)
            changed = threads.each(
                lambda span: step_dense(w, e, h, span.start, phi + phi_next, *span.cut(step, rule, outputs)),
                self.spans,
            )
        self.count(stream, 1, changed)
        return outputs.predictions

    def steady_backlog(self, stream: str, phi: Features) -> DeferredUpdates | None:
        """The stream's backlog, if it is the only one, and can take its `steady_steps` from `phi` as it stands."""
        backlog = self._backlogs.get(stream)
        return backlog if backlog and len(self._backlogs) == 1 and backlog.steady_steps(phi) else None

    def outputs(self, traces: Arrays) -> Outputs:
        return Outputs(np.empty(self.gvfs), traces["trace_square"], self._trace_h)

    def count(self, stream: str, steps: int, changed: int) -> None:
        self._recent.extend([stream] * steps)
        self._steps += steps
        self._changes += changed

    def values(self, phi: Features) -> Floats:
        self.catch_up()
        predictions = super().values(phi)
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
        self._lazy_cost, self._steps, self._changes = None, 0, 0

    def _choose_kernel(self, stream: str, e: Floats, phi: Features, phi_next: Features) -> DeferredUpdates | None:
        """Readies the lazy kernel for this step and gives its backlog, or readies the dense one."""
        self.catch_up()
        switched, h = not self._recent or self._recent[-1] != stream, self.shared.get("h", self._no_h)
        changed = self._changes / self._steps if self._steps else len(changes(phi, phi_next)[0])
        lazy = self._lazy_is_cheaper(len(phi.indices), changed, switched)
        self._steps = self._changes = 0
        for owner in [owner for owner in self._backlogs if owner != stream or not lazy]:
            # eᵀh spans every row, so with h only one stream at a time can owe any.
            if not lazy or len(h) or owner not in self._recent:
                self._backlogs.pop(owner).settle_all()
            else:
                self._backlogs[owner].settle(phi.indices)
                self._backlogs[owner].settle(phi_next.indices)
        if switched and len(h):
            self._trace_h = column_products(e, h)
        if not lazy:
            return None
        if stream not in self._backlogs:
            self._backlogs[stream] = DeferredUpdates(self.shared["weights"], e, h, self.spans)
        if switched or not self._backlogs[stream].steady_steps(phi):
            self._backlogs[stream].move_to(phi)
        return self._backlogs[stream]

    def _lazy_is_cheaper(self, active: int, changed: float, switched: bool) -> bool:
        """Compares the rows that each kernel visits, on average over the recent steps."""
        cost = 2 * changed + self.features / self._ring + self._ring
        if switched and self._recent:
            cost += 2 * self.features if "h" in self.shared else active * max(len(set(self._recent)), 2)
        kept = 0.95**self._steps
        self._lazy_cost = cost if self._lazy_cost is None else kept * self._lazy_cost + (1 - kept) * cost
        # Leaving the lazy kernel costs a pass over all rows, so the two thresholds lie apart.
        return self._lazy_cost < (0.9 if self._backlogs else 0.7) * self.features
