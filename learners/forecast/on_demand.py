"""The arrays that a bank makes only once a stream needs them."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np

from gvf.learners.forecast import ridge
from gvf.learners.forecast import seasonal_vectors as places
from gvf.learners.forecast.constants import SLOTS
from gvf.learners.forecast.rhythms.constants import CYCLE_STEPS, DAY_CELLS, SEARCH_LAGS, SEARCH_SCALES
from gvf.learners.forecast.rhythms.drivers import TERMS
from gvf.learners.forecast.rhythms.tables import (
    NEEDS_CYCLE,
    NEEDS_DAYS,
    NEEDS_FITS,
    Ahead,
    Cycle,
    Days,
    Driver,
    Effect,
    Present,
    Watch,
)
from gvf.learners.forecast.seasonal import SeasonalFits
from gvf.learners.forecast.step import SeasonFields
from gvf.learners.forecast.subjects import Layout
from gvf.learners.learner import Setup
from gvf.learners.local_time import offsets_of
from gvf.learners.state import GVFS, Arrays, Axis, Declarations, Declared, Scope, StateArrays, grouping
from gvf.learners.told import Told

_BY_NEED = {
    NEEDS_FITS: (
        "seasonal fits",
        "seasonal moments",
        "seasonal vectors",
        "presents",
        "drivers",
        "effects",
        "effect moments",
    ),
    NEEDS_DAYS: ("days", "cell errors"),
    NEEDS_CYCLE: ("cycles", "rings"),
}
QUEUED = "queued seasonal vectors"
# The fields of `Rhythms`, and of `SeasonalArrays`.
_RHYTHMS = itemgetter(
    "watches", "echoes", "presents", "drivers", "effects", "effect moments", "days", "cycles", "rings"
)
_SEASONAL = itemgetter("seasonal fits", "seasonal moments", "seasonal vectors", QUEUED, "cell errors")


def declare(setup: Setup) -> Declarations:
    """With the two that every stream has, which tell when it needs the others."""
    subjects, drivers, two = grouping("subjects", setup.subjects), len(setup.drivers), Axis("two", 2)
    columns = places.input_counts(drivers)[-1] + 1
    vector = Axis("places", places.FIRST_INPUT + columns)
    echoes = subjects, Axis("scales", SEARCH_SCALES), two, Axis("lags", SEARCH_LAGS)
    effect_moments = Axis("moments", ridge.moment_count(TERMS * drivers + 1))

    def later(axes: tuple[Axis, ...], element: Any = np.float64, scope: Scope = Scope.STREAM) -> Declared:
        return Declared(axes, element, scope, is_on_demand=True)

    return {
        "watches": Declared((subjects,), Watch, Scope.STREAM),
        "echoes": Declared(echoes, np.float32, Scope.STREAM),
        "presents": later((subjects,), Present),
        "drivers": later((subjects, Axis("drivers", drivers)), Driver),
        "effects": later((subjects, Axis("any", min(drivers, 1))), Effect),
        "effect moments": later((subjects, effect_moments)),
        "days": later((subjects,), Days),
        "cycles": later((subjects,), Cycle),
        "rings": later((subjects, two, Axis("steps", CYCLE_STEPS)), np.float32),
        "seasonal fits": later((GVFS,), SeasonalFits, Scope.HORDE),
        "seasonal moments": later((GVFS, Axis("moments", ridge.moment_count(columns))), scope=Scope.HORDE),
        "seasonal vectors": later((GVFS, vector)),
        "cell errors": later((GVFS, Axis("cells", 2 * DAY_CELLS))),
        QUEUED: later((GVFS, Axis("slots", SLOTS), vector), scope=Scope.TRACE),
    }


class SeasonArrays:
    """Hands them to the kernel, with an empty array for each that has not been made."""

    def __init__(self, state: StateArrays, setup: Setup) -> None:
        self._state, self._ahead = state, Ahead.new(1)
        self.version = 0
        """It changes whenever `fields` may give other arrays than before."""
        subjects, horizons, drivers = (
            np.array(rows, np.int64) for rows in (setup.subjects, setup.horizons, setup.drivers)
        )
        readers = np.unique(subjects, return_index=True)[1]
        self._layout = tuple(
            Layout(subjects, horizons, readers, setup.clock, setup.usual_step, drivers, offsets_of(setup.time_zone))
        )
        self._none = {
            name: np.empty((0,) * len(one.axes), one.dtype) for name, one in state.declared.items() if one.is_on_demand
        }

    def fields(self, history: Arrays, told: Told, learning: str | None = None) -> SeasonFields:
        """`learning` is the stream, if its step is learned from."""
        arrays = self._none | self._state.shared | history
        if learning is not None and "seasonal vectors" in history:
            if QUEUED not in self._state.streams[learning]:
                self._make([QUEUED], learning)
            arrays[QUEUED] = self._state.streams[learning].get(QUEUED, arrays[QUEUED])
        return self._layout, _RHYTHMS(arrays), _SEASONAL(arrays), tuple(told), self._ahead

    def meet(self, stream: str, needs: int) -> None:
        for need, names in _BY_NEED.items():
            if needs & need:
                self._make(names, stream)

    def _make(self, names: Iterable[str], stream: str) -> None:
        self._state.make(names, stream)
        self.version += 1  # Even if there was no room, so that the next step asks again.
