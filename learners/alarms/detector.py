"""Holds each stream's arrays, takes its states, and has its joint model fitted beside the steps.

A batch is fitted while the next one fills, and takes over when that is full. So no result depends on timing.
"""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.alarms import constants, grouping, judging, learning, limits, relations, respec, step
from gvf.learners.alarms.constants import BATCH, LAGS
from gvf.learners.alarms.tables import SPIKE, Relations, Shape, Watch, declare
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.jobs import Job
from gvf.learners.records import Records
from gvf.learners.state import Arrays, Scope, Sizes, StateArrays, bytes_of

_SIZES = Sizes(0, 0)
_FOR_A_STEP = ("watch", "normals", "rows", *Relations._fields)
_Fit = tuple[Relations, Indices | None]
"""With a batch learned, and any better groups."""


class Blueprint(NamedTuple):
    shape: Shape
    settings: Records
    sources: Records
    offsets: Floats
    """Those of the time zone."""

    @property
    def fits_beside(self) -> bool:
        return self.shape.is_split or self.shape.members > constants.MOST_IN_STEP

    def bytes_needed(self, streams: int) -> int:
        return bytes_of(declare(self.shape), _SIZES, streams, 0) + self.working_bytes(streams)

    def working_bytes(self, streams: int) -> int:
        """A fit's result waits beside the arrays that it is to replace."""
        declared = declare(self.shape)
        fit = sum(declared[name].bytes_needed(_SIZES) for name in (*Relations._fields, "rows", "sketches"))
        return fit * (streams if self.fits_beside else 1) + grouping.working_bytes(self.shape)


class Detector:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint, self.shape = blueprint, blueprint.shape
        self.state = StateArrays(declare(self.shape), _SIZES)
        self._fixed = *blueprint[1:], np.empty((3, LAGS * self.shape.members))
        self._fits: dict[str, Job[_Fit]] = {}
        self._latest_fits = deque[str]()

    def add_stream(self, stream: str) -> None:
        if stream not in self.state.histories:
            self.state.history(stream)["members"][:] = grouping.in_order(self.shape)

    def forget(self, stream: str) -> None:
        self.state.discard(Scope.STREAM, stream)
        self._fits.pop(stream, None)

    def watch(self, stream: str) -> Watch:
        watch: Watch = self.state.histories[stream]["watch"][0]
        return watch

    def sensors(self, stream: str) -> Records:
        return self.state.histories[stream]["normals"][: self.shape.sensors]

    def take(self, stream: str, states: Floats, facts: Floats, is_learning: bool) -> Iterator[int]:
        """Stops after each state at which an alarm began or ended, and after the last if the stream's is on."""
        arrays, taken = self.state.histories[stream], 0
        while taken < len(states):
            taken, cause, is_on = step.take_states(
                states, facts, taken, is_learning, *self._fixed, *map(arrays.__getitem__, _FOR_A_STEP)
            )
            if cause == step.BATCH_FULL:
                self._learn(stream, arrays)
            elif cause == step.ALARMS_CHANGED or is_on:
                if not arrays["watch"][0].waiting:
                    self._fits.pop(stream, None)
                yield taken - 1

    def accept(self, stream: str) -> None:
        """Ends the stream's alarm, and takes what it saw as normal."""
        watch, sensors = self.watch(stream), self.sensors(stream)
        if watch.quiet or watch.finding.kind == SPIKE:
            for normal in sensors:
                if normal.evidence.since:
                    limits.allow(normal, normal.evidence.seen)
        if not watch.quiet:
            judging.accept(watch, sensors, self.state.histories[stream]["groups"], np.inf)
        watch.on = 0.0

    def accept_sizes(self, stream: str, sensor: int, sizes: Floats) -> None:
        """Those that its channels had in an alarm that has ended."""
        limits.allow(self.sensors(stream)[sensor], sizes)

    def accept_rest(self, stream: str, sensor: int, reading: float, is_on: bool) -> None:
        """It may stand at that value, and those that stopped with it at theirs."""
        sensors = self.sensors(stream)
        normal = sensors[sensor]
        if is_on:
            together = self.stopped_with(stream, sensor)
            sensors["rests_at"][together] = sensors["stuck_at"][together]
            normal.is_stuck = False
        normal.rests_at = reading

    def stopped_with(self, stream: str, sensor: int) -> Indices:
        """Itself included."""
        sensors = self.sensors(stream)
        return np.flatnonzero(np.abs(sensors["stopped"] - sensors[sensor].stopped) <= constants.TOGETHER)

    def take_over(self, old: "Detector", sources: Indices) -> None:
        """`sources` has the place that each signal had, or -1. `old` is not to be used again."""
        if self.shape == old.shape and np.array_equal(sources, np.arange(len(sources))):
            self.state, self._fits = old.state, old._fits
            return
        for stream, arrays in old.state.histories.items():
            self.add_stream(stream)
            respec.carry_over(arrays, self.state.histories[stream], self.shape, sources)

    def _learn(self, stream: str, arrays: Arrays) -> None:
        watch = arrays["watch"][0]
        # In the warm-up no alarm can follow, and rows are short.
        held = constants.QUARANTINE if watch.learned_steps > constants.WARM_UP else BATCH
        if watch.waiting > held:
            job = self._fits.pop(stream, None)
            new, members = job.result() if job else self._fit(arrays)()
            arrays.update(new._asdict())
            rows, normals = learning.oldest_rows(watch, arrays["rows"]), arrays["normals"]
            moved = learning.learn(arrays["watch"], normals, self.shape.sensors, rows, arrays["sketches"])
            for signal in moved.tolist():
                relations.admit_or_leave_out(new, normals, signal)
            if members is not None:
                relations.regroup(new, normals, members)
        if watch.waiting >= held and self.blueprint.fits_beside and stream not in self._fits:
            self._latest_fits.append(stream)
            if len(self._latest_fits) > constants.MOST_FITS:
                earlier = self._fits.get(self._latest_fits.popleft())
                if earlier and earlier.is_running:
                    earlier.result()
            self._fits[stream] = Job(self._fit(arrays))

    def _fit(self, arrays: Arrays) -> Callable[[], _Fit]:
        """Of the oldest batch. All that it reads stays as it is until that batch is learned or thrown away."""
        watch, old = arrays["watch"][0], Relations(*map(arrays.__getitem__, Relations._fields))
        rows, is_left_out = learning.oldest_rows(watch, arrays["rows"]), arrays["normals"]["is_left_out"] > 0
        regroups = self.shape.is_split and grouping.is_due(watch.learned_rows)
        return functools.partial(_fit, old, rows, is_left_out, self.shape, arrays["sketches"] if regroups else None)


def _fit(old: Relations, rows: Floats, is_left_out: NDArray[np.bool_], shape: Shape, sketches: Floats | None) -> _Fit:
    members = None if sketches is None else grouping.better_groups(shape, sketches, old.members)
    return relations.fitted(old, rows, is_left_out), members
