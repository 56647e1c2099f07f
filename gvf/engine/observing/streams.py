"""What a horde remembers of one sender."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, StrictBytes

from gvf import limits
from gvf.engine.intake.future import Future, Timed
from gvf.engine.observing.observations import Habits, Observation, Observer
from gvf.learners.kernel import Floats

_RUNS_REMEMBERED = 64
FINGERPRINT_BYTES = 8


@dataclass
class Stream:
    seq: int | None = None
    run: str | None = None
    superseded: list[str] = field(default_factory=list)
    latest: Observation | None = None
    """The last `next_obs`, from which missing readings are held."""
    continuing: bool = False
    """Whether the next transition can start from `latest`."""
    has_traces: bool = False
    updated_at: float | None = None
    is_expired: bool = False
    """It has been idle for long, and gives way when a new stream needs its place."""
    fingerprints: bytearray = field(default_factory=bytearray)
    """Those of its run's last transitions, where it names no run."""
    habits: Habits | None = None
    """They outlast its runs."""
    future: Future = field(default_factory=dict)
    """What it has been told of the readings after `latest`. It is replaced and never changed, for other threads."""
    readings: int = 0
    """How many it has sent, over all its runs."""
    is_on_pace: bool = False
    """Whether its last two stamps were about as far apart as the spec's rate says."""

    def begin_run(self, run: str | None) -> None:
        if run is not None and self.run is not None:
            self.superseded = [*self.superseded, self.run][-_RUNS_REMEMBERED:]
        self.run, self.seq, self.latest, self.continuing = run or self.run, None, None, False
        if self.habits:
            self.habits.readings["restarted"] = True

    def store(self, observer: Observer) -> dict[str, Any]:
        latest = self.latest and observer.store(self.latest)
        habits = self.habits and observer.store_habits(self.habits)
        stored = vars(self) | {"latest": latest, "habits": habits, "fingerprints": bytes(self.fingerprints)}
        del stored["future"]
        future = {
            name: [observer.reader.known_ahead[name], *(coming if isinstance(coming, Timed) else [coming])]
            for name, coming in self.future.items()
        }
        return stored | {"future": future} if future else stored

    @classmethod
    def restore(cls, stored: Any, observer: Observer) -> Self:
        fields = _StoredStream.model_validate(stored).model_dump()
        fields["latest"] = fields["latest"] and observer.restore(fields["latest"])
        fields["habits"] = fields["habits"] and observer.restore_habits(fields["habits"])
        whole = len(fields["fingerprints"]) // FINGERPRINT_BYTES * FINGERPRINT_BYTES
        fields["fingerprints"] = bytearray(fields["fingerprints"][:whole])
        fields["future"] = _restored_future(fields["future"], observer)
        return cls(**fields)


def _restored_future(stored: dict[str, tuple[Any, ...]], observer: Observer) -> Future:
    """Without the signals that are no longer known ahead or have changed their size, and times that have no clock."""
    future: Future = {}
    for name, (size, values, *times) in stored.items():
        if observer.reader.known_ahead.get(name) != size or (times and observer.clock < 0):
            continue
        readings = np.frombuffer(values).reshape(-1, size)
        if times:
            _check_timed(readings, np.frombuffer(times[0]))
        elif len(readings) > limits.FUTURE_STEPS or not np.isfinite(readings).all():
            raise ValueError("a future is too long, or is not of finite numbers")
        future[name] = Timed(values, times[0]) if times else values
    return future


def _check_timed(readings: Floats, times: Floats) -> None:
    is_sized = 2 <= len(times) == len(readings) <= limits.FUTURE_STEPS + 1
    if not (is_sized and (np.diff(times) >= 0).all() and np.isnan(readings[-1]).all()) or np.isinf(readings).any():
        raise ValueError("a future's times do not fit its values")


class _StoredObservation(BaseModel):
    numbers: dict[str, list[float]]
    active: dict[str, list[int]]
    memory: dict[str, float]
    sent: dict[str, list[float]] = {}
    flaws: dict[str, list[float]] = {}


class _StoredHabits(BaseModel, strict=True):
    clock: bytes
    readings: dict[str, bytes]
    fields: list[str]


class _StoredStream(BaseModel):
    seq: int | None
    run: str | None
    superseded: list[str]
    latest: _StoredObservation | None
    continuing: bool
    has_traces: bool
    updated_at: float | None
    is_expired: bool = False
    fingerprints: bytes = Field(b"", strict=True)
    habits: _StoredHabits | None = None
    readings: int = Field(0, ge=0, lt=2**62)
    is_on_pace: bool = False
    future: dict[str, tuple[int, StrictBytes] | tuple[int, StrictBytes, StrictBytes]] = {}
