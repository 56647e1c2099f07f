"""Each answer of a replay beside what then happened. They would fill the memory, so they wait in temporary files."""

from collections.abc import Iterator

import numpy as np

from gvf.learners.chunk import DETAIL_ROWS, DOUBT, HIGH, LOW, VALUE
from gvf.learners.circles import nearest_turns
from gvf.learners.kernel import Floats, Indices
from gvf.learners.scoring import doubts
from gvf.offline import outcomes
from gvf.offline.spill import Spill
from gvf.offline.steps import LEAST_EVIDENCE
from gvf.questions import target_of
from gvf.questions.form import signal_of
from gvf.readers.log import Log
from gvf.spec.models import HordeSpec

FOLLOWED = DETAIL_ROWS
"""Where an answer in detail has its outcome, which is NaN if it is not known."""
TRUSTS = ("good", "weak", "none")

_VALUES_AT_ONCE = 200_000
# A saturated or settled sensor reads exactly the end of its interval, but for this much rounding.
_ROUNDING = 1e-9


class Hindsight:
    """Keeps the rows from `first_row` on, counted from 1. `take` them in order, then `settle` each GVF, then read."""

    def __init__(self, log: Log, spec: HordeSpec, periods: Floats, first_row: int) -> None:
        self._log, self._spec, self._periods, self._first_row = log, spec, periods, first_row
        self._targets = [target_of(gvf) for gvf in spec.gvfs]
        # What another policy would have led to is not in the log.
        self._sums = [g for g, t in enumerate(self._targets) if t.policy is None and not t.has_hard_horizon]
        gvfs, self._rows = len(self._targets), log.rows - first_row + 1
        self._answers, self._followed = Spill(gvfs, self._rows, DETAIL_ROWS), Spill(gvfs, self._rows, 1)
        # The step that ends an episode is a second message of its last row.
        self._records = Spill(gvfs, 2 * self._rows, outcomes.WIDTH)

    def take_answers(self, rows: Indices, answers: Floats) -> None:
        """[rows, `DETAIL_ROWS`, GVFs]."""
        if (is_kept := rows >= self._first_row).any():
            for g, own in enumerate(np.ascontiguousarray(answers[is_kept].transpose(2, 0, 1))):
                self._answers.append(g, own)

    def take_steps(self, rows: Indices, records: Floats) -> None:
        """[GVFs, messages, `WIDTH`]. Only those of sums are kept."""
        if (start := int(np.searchsorted(rows, self._first_row))) < len(rows):
            for g in self._sums:
                self._records.append(g, records[g, start:])

    def take_outcomes(self, gvf: int, records: Floats) -> None:
        """Those of a hard horizon."""
        self._records.append(gvf, records[records[:, outcomes.ROW] >= self._first_row])

    def settle(self, gvf: int, scored_from_row: int) -> tuple[Floats, dict[str, float]]:
        """Returns the GVF's outcomes, stream by stream, and the shares of its scored rows in its band and `good`."""
        records, target = self._records.read(gvf), self._targets[gvf]
        if self._log.streams:
            streams = self._log.streams.codes[records[:, outcomes.ROW].astype(np.int64) - 1]
            records = records[np.argsort(streams, kind="stable")]
        known = records[:, outcomes.OUTCOME]
        if len(records) and not target.has_hard_horizon:
            records, known = outcomes.outcomes_of_sum(records)
            if self._periods[gvf] and (signal := signal_of(target, self._spec)) and signal.range:
                known = signal.range[0] + (known - signal.range[0]) % self._periods[gvf]
        followed, is_known = np.full(self._rows, np.nan), np.isfinite(known)
        followed[records[is_known, outcomes.ROW].astype(np.int64) - self._first_row] = known[is_known]
        self._followed.append(gvf, followed)
        answers = self.read(gvf, scored_from_row - self._first_row)
        good = float(np.mean(trusts_of(answers) == 0))
        return records, {"coverage": _coverage(answers, self._periods[gvf]), "good": good}

    def read(self, gvf: int, start: int = 0, stop: int | None = None) -> Floats:
        """Of the rows that are kept: [rows, `FOLLOWED` + 1]."""
        return np.hstack([spill.read(gvf, start, stop) for spill in (self._answers, self._followed)])

    def blocks(self) -> Iterator[tuple[Indices, list[Floats]]]:
        """Some rows' positions in the log, and each GVF's answers to them."""
        size, gvfs = max(_VALUES_AT_ONCE // (len(self._targets) + 1) // (FOLLOWED + 1), 64), range(len(self._targets))
        for start in range(0, self._rows, size):
            stop = min(start + size, self._rows)
            yield np.arange(start, stop) + self._first_row - 1, [self.read(g, start, stop) for g in gvfs]


def trusts_of(answers: Floats) -> Indices:
    """Each row's place in `TRUSTS`."""
    is_none = np.isnan(answers[:, VALUE]) | (answers[:, DOUBT] >= doubts.NO_ANSWER)
    return np.where(is_none, 2, answers[:, DOUBT] != doubts.NONE)


def _coverage(answers: Floats, period: float) -> float:
    judged = answers[np.isfinite(answers[:, [LOW, HIGH, FOLLOWED]]).all(axis=1)]
    if len(judged) < LEAST_EVIDENCE:
        return np.nan
    low, high, followed = judged[:, LOW], judged[:, HIGH], judged[:, FOLLOWED]
    if period:
        followed = nearest_turns(followed, (low + high) / 2, np.full(len(judged), period))
    slack = _ROUNDING * np.maximum(high - low, 1e-3 * np.abs(followed))
    return float(np.mean((low - slack <= followed) & (followed <= high + slack)))
