"""Questions with a hard horizon: a signal's value then, and the chance of an event by then.

Neither is a discounted sum, so a state waits in a buffer until its horizon has passed, and is then fitted to
what happened. A horizon longer than the buffer is sampled. A bank's GVFs share their horizon and the
buffer. Beside `alpha` it is given `horizon`, the step's `duration` in the same unit, and the `level` of the
signal at its start; the cumulant is the signal on arrival, and γ′ is 1 until the episode terminates.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from learners import monitor
from learners.bank import Arrays, Bank, Numbers, Parameter, Transition
from learners.kernel import Features, Floats, spread
from learners.regression import descend

_Mask = NDArray[np.bool_]
_BUFFER = 256
_MEMORY = 0.999
_GOLDEN_RATIO = 0.6180339887498949
_SLACK = 1e-6
# A stream's cursor: its time and steps since it began, and how many states have entered and left the buffer.
_TIME, _STEPS, _ENTERED, _LEFT = range(4)
_SUMS = ("count", "error_squares", "target_mean", "target_squares")


class DelayedBank(Bank):
    needs_preview = True
    largest_step: ClassVar[float]
    """The most that α‖φ‖² can be without overshooting."""
    fixed_axes: ClassVar[Mapping[str, int]] = {"b": _BUFFER, "c": 4}
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "samples": "ng", **dict.fromkeys(_SUMS, "g")}
    stream_axes: ClassVar[Mapping[str, str]] = {
        "cursor": "c",
        "times": "b",
        "steps": "b",
        "features": "bn",
        "levels": "bg",
        "given": "bg",
        "unbroken": "g",
        "last_event": "g",
    }

    @abstractmethod
    def answer(self, phi: Features, level: Floats) -> Floats: ...

    @abstractmethod
    def target(self, traces: Arrays, slot: int, arrived: Floats, is_late: bool) -> Floats:
        """What followed the state in `slot`. `is_late` says that this step ended after its horizon."""

    def predict_from(self, phi: Features, preview: Numbers) -> Floats:
        return self.answer(phi, preview["level"])

    def update(self, stream: str, traces: Arrays, transition: Transition) -> None:
        phi, _, step, numbers = transition
        cursor, live, horizon = traces["cursor"], step.live > 0, numbers["horizon"].max()
        if not live.any():
            self.clear(stream)
            return
        traces["unbroken"][:] = np.where(live, traces["unbroken"] + 1, 0.0)
        if self._is_sampled(traces, horizon, numbers["duration"].max()):
            self._enter(traces, phi, numbers["level"])
        cursor[_TIME] += numbers["duration"].max()
        cursor[_STEPS] += 1

        terminated = not step.gamma_next.any()
        while cursor[_LEFT] < cursor[_ENTERED]:
            slot = int(cursor[_LEFT]) % _BUFFER
            age = cursor[_TIME] - traces["times"][slot]
            if age < horizon * (1 - _SLACK) and not terminated:
                break
            target = self.target(traces, slot, step.cumulant, is_late=age > horizon * (1 + _SLACK))
            witnessed = traces["unbroken"] >= cursor[_STEPS] - traces["steps"][slot]
            with np.errstate(all="ignore"):
                self.fit(traces, slot, target, witnessed, numbers["alpha"])
            cursor[_LEFT] += 1
        traces["last_event"][step.cumulant != 0] = cursor[_STEPS]

    def fit(self, traces: Arrays, slot: int, target: Floats, witnessed: _Mask, alpha: Floats) -> None:
        shared, dense = self.shared, traces["features"][slot]
        indices = np.flatnonzero(dense)
        phi = Features(indices, dense[indices])
        errors = target - self.answer(phi, traces["levels"][slot])
        # α suits the present features, and these may have been a glitch.
        alpha = np.minimum(alpha * witnessed, self.largest_step / (phi.values @ phi.values))
        descend(shared["weights"], shared["samples"], phi, errors, alpha)

        keep, weight = np.where(witnessed, _MEMORY, 1.0), witnessed.astype(np.float64)
        surprise, miss = (
            np.where(witnessed, target - was, 0.0) for was in (shared["target_mean"], traces["given"][slot])
        )
        shared["count"][:] = keep * shared["count"] + weight
        shared["error_squares"][:] = keep * shared["error_squares"] + miss**2
        share = weight / np.maximum(shared["count"], 1.0)
        shared["target_mean"] += share * surprise
        shared["target_squares"][:] = keep * shared["target_squares"] + (1 - share) * surprise**2

    def statistics(self, stream: str) -> dict[int, Floats | float]:
        shared = self.shared
        return {
            monitor.COUNT: shared["count"],
            monitor.RHO_SUM: shared["count"],
            monitor.RHO_SQUARES: shared["count"],
            monitor.ERROR_SQUARES: shared["error_squares"],
            monitor.RETURN_SQUARES: shared["target_squares"],
            monitor.TD_SQUARES: np.nan,
            # The bound on a discounted sum does not apply here.
            monitor.STRIKES: 0.0,
        }

    @staticmethod
    def _is_sampled(traces: Arrays, horizon: float, duration: float) -> bool:
        cursor, spacing = traces["cursor"], horizon / (_BUFFER - 2)
        if duration < spacing:  # Uneven gaps, so that no phase of a periodic signal is always passed over.
            spacing *= 1.0 + 2.0 * (cursor[_ENTERED] * _GOLDEN_RATIO % 1.0)
        since_newest = cursor[_TIME] - traces["times"][int(cursor[_ENTERED] - 1) % _BUFFER]
        return bool(cursor[_ENTERED] == cursor[_LEFT] or since_newest >= spacing)

    def _enter(self, traces: Arrays, phi: Features, level: Floats) -> None:
        cursor = traces["cursor"]
        slot = int(cursor[_ENTERED]) % _BUFFER
        traces["times"][slot], traces["steps"][slot] = cursor[_TIME], cursor[_STEPS]
        traces["features"][slot], traces["levels"][slot] = spread(phi, self.features), level
        traces["given"][slot] = self.answer(phi, level)
        cursor[_ENTERED] += 1


class DelayedChance(DelayedBank):
    """Logistic regression: the chance is 1/(1 + exp(−θᵀφ)), and the target is whether the cumulant was ever not 0."""

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(1.0, norm_power=-1)}
    largest_step = 4.0

    def answer(self, phi: Features, level: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * self.predict(phi))

    def target(self, traces: Arrays, slot: int, arrived: Floats, is_late: bool) -> Floats:
        happened = (traces["last_event"] > traces["steps"][slot]) | ((arrived != 0) & (not is_late))
        return np.asarray(happened, np.float64)


class DelayedValue(DelayedBank):
    """A straight line from the signal's level now to its level then, plus θᵀφ for what that leaves.

    The line takes care of offsets and drift. The target is the first reading at or after the horizon.
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(0.3, norm_power=-1)}
    largest_step = 1.0
    shared_axes: ClassVar[Mapping[str, str]] = {
        **DelayedBank.shared_axes,
        **dict.fromkeys(("level_mean", "level_squares", "products"), "g"),
    }

    def answer(self, phi: Features, level: Floats) -> Floats:
        shared = self.shared
        with np.errstate(all="ignore"):
            slope = np.clip(np.nan_to_num(shared["products"] / shared["level_squares"], nan=1.0), -1.0, 1.0)
            return np.asarray(shared["target_mean"] + slope * (level - shared["level_mean"]) + self.predict(phi))

    def target(self, traces: Arrays, slot: int, arrived: Floats, is_late: bool) -> Floats:
        return arrived

    def fit(self, traces: Arrays, slot: int, target: Floats, witnessed: _Mask, alpha: Floats) -> None:
        super().fit(traces, slot, target, witnessed, alpha)
        shared, keep = self.shared, np.where(witnessed, _MEMORY, 1.0)
        surprise = np.where(witnessed, traces["levels"][slot] - shared["level_mean"], 0.0)
        share = witnessed / np.maximum(shared["count"], 1.0)
        shared["level_mean"] += share * surprise
        shared["level_squares"][:] = keep * shared["level_squares"] + (1 - share) * surprise**2
        shared["products"][:] = keep * shared["products"] + surprise * (target - shared["target_mean"])
