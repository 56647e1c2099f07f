"""The errors of a `value … in` or a `chance … within`, whose target is known only once its horizon has passed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gvf.offline.recent import ROWS
from gvf.offline.scores import LEAST_EVIDENCE, Steps
from gvf.spec.asks import Ask

_SLACK = 1e-6


class _Waiting(NamedTuple):
    row: int
    time: float
    events: int
    predictions: tuple[float, float, float]
    """The learned one, the last reading, and the running average."""


class HorizonScore:
    """A chance's naive predictors are whether its condition holds now, and how often the event has come so far."""

    def __init__(self, ask: Ask, first_row: int) -> None:
        assert ask.span is not None
        self._horizon, self._is_chance, self._first_row = ask.span.length, ask.form == "chance", first_row
        self._waiting: deque[_Waiting] = deque()
        self._row = self._events = self._steps = self._resolved = self._scored = 0
        self._time = self._given = self._holds = self._average = self._mean = self._spread = 0.0
        self._squares = [0.0, 0.0, 0.0]
        self.recent: deque[tuple[int, float, float]] = deque(maxlen=ROWS)
        """A row, its target, and its last reading."""

    def take(self, steps: Steps, column: int, rows: list[int]) -> None:
        arrays = steps.predictions, steps.cumulant, steps.gamma, steps.live, steps.level, steps.duration
        for row, prediction, arrived, gamma, live, level, duration in zip(
            rows, *(array[:, column].tolist() for array in arrays), strict=True
        ):
            if live:
                self._enter(level, duration)
                self._resolve(arrived, is_terminated=not gamma)
            else:
                self._waiting.clear()
            self._row, self._given, self._holds = row, prediction, float(arrived != 0)

    def summary(self) -> dict[str, float]:
        count = self._scored if self._scored >= LEAST_EVIDENCE else math.nan
        keys = "return_std", "error", "last_reading_error", "running_average_error"
        roots = np.sqrt(np.array([self._spread, *self._squares]) / count).tolist()
        return {"scored_rows": self._scored, **dict(zip(keys, roots, strict=True))}

    def _enter(self, level: float, duration: float) -> None:
        self._steps += 1
        if not self._is_chance:
            self._average += min(max(duration / self._horizon, 1 / self._steps), 1.0) * (level - self._average)
        predictions = self._given, self._holds if self._is_chance else level, self._average
        self._waiting.append(_Waiting(self._row, self._time, self._events, predictions))
        self._time += duration

    def _resolve(self, arrived: float, is_terminated: bool) -> None:
        while self._waiting:
            age = (self._time - self._waiting[0].time) / self._horizon
            if age < 1 - _SLACK and not is_terminated:
                break
            state, target = self._waiting.popleft(), arrived
            if self._is_chance:
                target = float(self._events > state.events or (arrived != 0 and age <= 1 + _SLACK))
                self._resolved += 1
                self._average += (target - self._average) / self._resolved
            self.recent.append((state.row, target, state.predictions[1]))
            if state.row >= self._first_row:
                self._score(state, target)
        self._events += arrived != 0

    def _score(self, state: _Waiting, target: float) -> None:
        self._scored += 1
        surprise = target - self._mean
        self._mean += surprise / self._scored
        self._spread += surprise * (target - self._mean)
        for k, prediction in enumerate(state.predictions):
            self._squares[k] += (target - prediction) * (target - prediction)
