"""Holds each stream's arrays, takes its states, and has its joint model fitted beside the steps.

A batch is fitted while the next one fills, and takes over when that is full. So no result depends on timing.
"""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gvf.learners.alarms import accepting, constants, grouping, learning, limits, relations, respec, step
from gvf.learners.alarms.constants import BATCH, LAGS
from gvf.learners.alarms.tables import BECAME_NORMAL, Relations, Shape, Watch, declare, relations_in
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
            elif cause == step.PARTNER_BACK:
                accepting.set_right(arrays["watch"][0], arrays["normals"], relations_in(arrays))
                self._fits.pop(stream, None)
            elif cause != step.ALL_TAKEN or is_on:
                if cause == step.HAS_LASTED:  # A sensor that went wrong much later gets an alarm of its own.
                    self.accept(stream, constants.ACCEPT / 2)
                    arrays["watch"][0].finding.ending = BECAME_NORMAL
                if not arrays["watch"][0].waiting:
                    self._fits.pop(stream, None)
                yield taken - 1

    def accept(self, stream: str, latest: float = np.inf) -> None:
        """Ends the stream's alarm, and takes as normal what the sensors did that were part of it by that step."""
        arrays = self.state.histories[stream]
        accepting.accept(self.watch(stream), arrays["normals"], self.shape.sensors, relations_in(arrays), latest)

    def involved(self, stream: str) -> Indices:
        return accepting.involved(self.watch(stream), self.sensors(stream))

    def accept_sizes(self, stream: str, sensor: int, sizes: Floats) -> None:
        """Those that its channels had in an alarm that has ended."""
        limits.allow(self.sensors(stream)[sensor], sizes)

    def accept_rest(self, stream: str, sensor: int, reading: float) -> None:
        """It may stand at that value."""
        normal = self.sensors(stream)[sensor]
        if reading not in normal.rests:  # The one at which it stands now is never the one to go.
            kept = sorted(normal.rests.tolist(), key=lambda rest: not (normal.is_frozen and rest == normal.stuck_at))
            normal.rests[:] = [reading, *kept[:-1]]

    def end_stuck(self, stream: str, sensor: int) -> None:
        self.sensors(stream)[sensor].is_stuck = False

    def stopped_with(self, stream: str, sensor: int) -> Indices:
        """The others that did, whether or not the screen has found them frozen yet."""
        sensors = self.sensors(stream)
        with np.errstate(invalid="ignore"):
            stopped = np.where(
                sensors["repeats"] > constants.TOGETHER,
                self.watch(stream).steps - sensors["repeats"],
                sensors["stopped"],
            )
            together = np.flatnonzero(np.abs(stopped - sensors[sensor].stopped) <= constants.TOGETHER)
        return np.setdiff1d(together, sensor)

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
            learning.learn(arrays["watch"], normals, self.shape.sensors, rows, arrays["sketches"])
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
        watch = arrays["watch"][0]
        sketches = arrays["sketches"] if self.shape.is_split and grouping.is_due(watch.learned_rows) else None
        rows = learning.oldest_rows(watch, arrays["rows"])
        return functools.partial(_fit, relations_in(arrays), rows, self.shape, sketches)


def _fit(old: Relations, rows: Floats, shape: Shape, sketches: Floats | None) -> _Fit:
    members = None if sketches is None else grouping.better_groups(shape, sketches, old.members)
    return relations.fitted(old, rows), members
