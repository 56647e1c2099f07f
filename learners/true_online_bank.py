"""The bank of the true online and usage learners. Rows in use are updated at each step, and the others sleep."""

from collections import deque
from typing import ClassVar, cast

import numpy as np

from gvf.learners.bank import Arrays, Bank, Step, Transition
from gvf.learners.kernel import Features, Floats, Indices, project
from gvf.learners.kernels.dutch import (
    E_E,
    HISTORY,
    MATRICES,
    PARAMETERS,
    SUMMED,
    VALUE,
    Matrices,
    coefficients,
    update_awake,
)
from gvf.learners.kernels.dutch_lazy import AWAKE, NOW, add_owed, choose_rows, defer, new_ledger, restamp

# Streams share θ, u and h, so only one can have rows asleep. Falling asleep and waking each cost a pass over
# all rows, so a stream that takes over keeps them awake for this many steps.
_WAKEFUL_STEPS = 4


class TrueOnlineBank(Bank):
    """The arrays that a subclass declares switch on the parts: `u` usage, `d` provisional weights, `h` a gradient."""

    has_float32_form = True
    is_dutch: ClassVar[bool]

    def __init__(self, features: int, gvfs: int, actions: int = 0) -> None:
        super().__init__(features, gvfs, actions)
        self._zero = np.zeros(gvfs)
        self._recent: deque[str] = deque(maxlen=_WAKEFUL_STEPS)
        """The streams that took the last few steps."""
        self._matrices: Matrices | None = None
        """Those of the stream that took the last step."""
        self._sums, self._summed_for = np.zeros((len(SUMMED), gvfs)), b""
        """The last step's sums for its φ′, and that vector. They serve the next step if it starts there."""
        self._ledger = new_ledger(features, gvfs, self.is_dutch)

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step, numbers = transition
        matrices = self._turn_to(stream, traces)
        if "u" in self.shared:
            self._begin_usage(step, numbers["u0"])
        x, x_next = np.zeros(self.features), np.zeros(self.features)
        x[phi.indices], x_next[phi_next.indices] = phi.values, phi_next.values

        may_sleep = self._recent.count(stream) == len(self._recent)
        rows, awake = choose_rows(self._ledger, x, x_next, may_sleep)
        self._recent.append(stream)
        if any_sleep := len(awake) < self.features:
            self._restamp(matrices, rows, len(awake))
        else:
            self._wake_all()
        if self._summed_for != x.tobytes():
            for k, name in enumerate(SUMMED if self.is_dutch else SUMMED[:2]):
                if len(matrix := matrices[MATRICES.index(name)]):
                    self._sums[k] = project(matrix, phi)

        vectors = [numbers.get(name, self._zero) for name in PARAMETERS]
        vectors += [traces.get(name, self._zero) for name in HISTORY]
        table = coefficients(matrices[0], awake, x, x_next, self._sums, (*step, *vectors), self.is_dutch)
        products = defer(matrices, self._ledger, table) if any_sleep else np.zeros((2, self.gvfs))
        self._sums = update_awake(matrices, awake, x, x_next, table, products, self.is_dutch)
        self._summed_for, traces["trace_square"][:] = x_next.tobytes(), products[E_E]
        return np.array(self._sums[VALUE])

    def values(self, phi: Features) -> Floats:
        predictions, (_, stamps, _, _) = super().values(phi), self._ledger
        asleep = stamps[phi.indices] != AWAKE
        if self._matrices and asleep.any():
            rows = phi.indices[asleep]
            owed = np.zeros((len(rows), self.gvfs), self._matrices[0].dtype)
            add_owed(owed, rows, np.arange(len(rows)), self._matrices, self._ledger, self.is_dutch)
            predictions += project(owed, Features(np.arange(len(rows)), phi.values[asleep]))
        return predictions

    def weights_in_use(self, columns: Indices) -> Floats:
        ring, stamps, clock, products = self._ledger
        weights = super().weights_in_use(columns).astype(self.matrix_type, copy=False)
        if self._matrices and clock[NOW]:
            e, d, u, v = (matrix.take(columns, axis=1) for matrix in self._matrices[1:5])
            rows, absent = np.arange(self.features), weights[:0]
            ledger = ring.take(columns, axis=2), stamps, clock, products
            add_owed(weights, rows, rows, (weights, e, d, u, v, absent, absent, absent), ledger, self.is_dutch)
        return weights.astype(np.float64, copy=False)

    def settle(self) -> None:
        self._wake_all()
        self._matrices = None
        self._recent.clear()

    def forget_features(self, rows: Indices) -> None:
        super().forget_features(rows)
        if "u" in self.shared:
            self.shared["u"][rows] = np.maximum(self.shared["u_begun"], 0.0)

    def _turn_to(self, stream: str, traces: Arrays) -> Matrices:
        if self._matrices is None or self._recent[-1] != stream:
            self._wake_all()
            arrays, absent = self.shared | traces, self.shared["weights"][:0]
            self._matrices = cast(Matrices, tuple([arrays.get(name, absent) for name in MATRICES]))
            self._summed_for = b""
        return self._matrices

    def _begin_usage(self, step: Step, u0: Floats) -> None:
        """Add a plain u₀ to u, once. `u_begun` is 0 until then, and afterwards u₀, or -1 if that is 0."""
        begun = self.shared["u_begun"]
        if np.count_nonzero(new := (step.live > step.scaled) & (begun == 0.0)):
            self._wake_all()
            self.shared["u"] += new * u0
            begun[new] = np.where(u0 > 0.0, u0, -1.0)[new]

    def _restamp(self, matrices: Matrices, rows: Indices, awake: int) -> None:
        add_owed(matrices[0], rows, rows, matrices, self._ledger, self.is_dutch)
        restamp(matrices, self._ledger, rows, awake)

    def _wake_all(self) -> None:
        _, _, clock, products = self._ledger
        if self._matrices and clock[NOW]:
            self._restamp(self._matrices, np.arange(self.features), self.features)
            clock[:], products[:] = 0, 0.0
