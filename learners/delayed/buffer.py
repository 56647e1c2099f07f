"""Questions with a hard horizon: what the value of a signal and the chance of an event have in common.

Neither is a discounted sum, so a state waits in a buffer until its horizon has passed, and is then fitted to
what happened. A horizon longer than the buffer is sampled. A bank's GVFs share their horizon and the buffer.
Beside `alpha` it is given `horizon`, the step's `duration` and `grace` in the same unit, whether it is `truncated`,
and the `level` of the signal at its start. The cumulant is the signal on arrival, and γ′ is 1 until termination.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gvf.learners.chunk import VALUE, Arrival
from gvf.learners.compiling.binding import Stage
from gvf.learners.kernel import Features, Floats, spread
from gvf.learners.linear.learner import LinearLearner, Transition
from gvf.learners.linear.sgd import descend
from gvf.learners.records import Records
from gvf.learners.scoring import waiting
from gvf.learners.state import Arrays, Axis

Mask = NDArray[np.bool_]
MEMORY = 0.999
_BUFFER = 256
# A stream's cursor: its time and steps since it began, and how many states have entered and left the buffer.
_TIME, _STEPS, _ENTERED, _LEFT = range(4)
_SUMS = ("count", "error_squares", "target_mean", "target_squares")


class DelayedBank(LinearLearner):
    is_linear = False
    largest_step: ClassVar[float]
    """The most that α‖φ‖² can be without overshooting."""
    fixed_axes: ClassVar[Mapping[str, Axis]] = {"b": Axis("buffer", _BUFFER), "c": Axis("cursor", 4)}
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "samples": "ng", **dict.fromkeys(_SUMS, "g")}
    stream_axes: ClassVar[Mapping[str, str]] = {
        "cursor": "c",
        "times": "b",
        "steps": "b",
        "features": "bn",
        "given": "bg",
        "unbroken": "g",
        "last_event": "g",
    }

    @abstractmethod
    def enter(self, traces: Arrays, slot: int, phi: Features, level: Floats) -> Floats:
        """Keep what else `errors` will need of a state, and return the answers that it got."""

    @abstractmethod
    def target(self, traces: Arrays, slot: int, arrived: Floats) -> Floats:
        """What followed the state in `slot`, whose horizon ends with this value of the subject."""

    @abstractmethod
    def completed(self, so_far: Floats, transition: Transition, share_left: float) -> Floats:
        """A target that truncation cut short, with the rest of its horizon filled in from the present answers."""

    @abstractmethod
    def errors(self, traces: Arrays, slot: int, phi: Features, target: Floats, witnessed: Mask) -> Floats:
        """What θᵀφ is to move by."""

    def update(self, stream: str, traces: Arrays, transition: Transition) -> None:
        phi, _, step, numbers = transition
        cursor, live = traces["cursor"], step.live > 0
        if not live.any():
            self.clear(stream)
            return
        horizon, duration, grace = (numbers[name].max() for name in ("horizon", "duration", "grace"))
        is_truncated = numbers["truncated"].any()
        traces["unbroken"][:] = np.where(live, traces["unbroken"] + 1, 0.0)
        with np.errstate(all="ignore"):
            if _is_sampled(traces, horizon, duration):
                self._wait(traces, phi, numbers["level"])
            cursor[_TIME] += duration
            cursor[_STEPS] += 1
            while cursor[_LEFT] < cursor[_ENTERED]:
                slot = int(cursor[_LEFT]) % _BUFFER
                left = horizon - (cursor[_TIME] - traces["times"][slot])
                is_open = not waiting.is_due(left, duration) and step.gamma_next.any()
                if is_open and not is_truncated:
                    break
                target = self.target(traces, slot, numbers["level"] if waiting.is_late(left, grace) else step.cumulant)
                witnessed = traces["unbroken"] >= cursor[_STEPS] - traces["steps"][slot]
                if is_open:  # Dropping it would count only the episodes that end early, by termination.
                    target = self.completed(target, transition, left / horizon)
                else:
                    self._score(traces["given"][slot], target, witnessed)
                self._fit(traces, slot, target, witnessed, numbers["alpha"])
                cursor[_LEFT] += 1
        traces["last_event"][step.cumulant != 0] = cursor[_STEPS]

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        with np.errstate(all="ignore"):
            level = arrival.staying[arrival.rows["level"], self.columns]
            answers[VALUE, self.columns] = self.answer_from(arrival.phi, level)

    @abstractmethod
    def answer_from(self, phi: Features, level: Floats) -> Floats: ...

    def bind_report(self, stream: str, scores: Records) -> Stage:
        def report() -> None:
            shared = self.shared
            scores["count"] = scores["rho_sum"] = scores["rho_squares"] = shared["count"]
            scores["error_squares"], scores["return_squares"] = shared["error_squares"], shared["target_squares"]
            scores["td_squares"] = np.nan

        return report

    def _wait(self, traces: Arrays, phi: Features, level: Floats) -> None:
        cursor = traces["cursor"]
        slot = int(cursor[_ENTERED]) % _BUFFER
        traces["times"][slot], traces["steps"][slot] = cursor[_TIME], cursor[_STEPS]
        traces["features"][slot] = spread(phi, self.features)
        traces["given"][slot] = self.enter(traces, slot, phi, level)
        cursor[_ENTERED] += 1

    def _fit(self, traces: Arrays, slot: int, target: Floats, witnessed: Mask, alpha: Floats) -> None:
        dense = traces["features"][slot]
        indices = np.flatnonzero(dense)
        phi = Features(indices, dense[indices])
        # α suits the present features, and these may have been a glitch.
        alpha = np.minimum(alpha * witnessed, self.largest_step / (phi.values @ phi.values))
        errors = self.errors(traces, slot, phi, target, witnessed)
        descend(self.shared["weights"], self.shared["samples"], phi, errors, alpha)

    def _score(self, given: Floats, target: Floats, witnessed: Mask) -> None:
        shared, keep = self.shared, np.where(witnessed, MEMORY, 1.0)
        surprise, miss = (np.where(witnessed, target - was, 0.0) for was in (shared["target_mean"], given))
        shared["count"][:] = keep * shared["count"] + witnessed
        shared["error_squares"][:] = keep * shared["error_squares"] + miss**2
        share = witnessed / np.maximum(shared["count"], 1.0)
        shared["target_mean"] += share * surprise
        shared["target_squares"][:] = keep * shared["target_squares"] + (1 - share) * surprise**2


def _is_sampled(traces: Arrays, horizon: float, duration: float) -> bool:
    cursor, spacing = traces["cursor"], horizon / (_BUFFER - 2)
    if duration < spacing:  # Uneven gaps, so that no phase of a periodic signal is always passed over.
        spacing *= 1.0 + 2.0 * waiting.jitter(cursor[_ENTERED])
    since_newest = cursor[_TIME] - traces["times"][int(cursor[_ENTERED] - 1) % _BUFFER]
    return bool(cursor[_ENTERED] == cursor[_LEFT] or since_newest >= spacing)
