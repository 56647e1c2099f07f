"""Where some rollouts begin, and where they have got to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.model.lags.channels import Tape
from gvf.learners.model.lags.served import Pasts
from gvf.learners.model.states import Mask


class Origins(NamedTuple):
    """States to start from, each with the place on a tape that has its past."""

    states: Floats
    tape: Tape
    places: Indices

    def picked(self, which: Indices) -> "Origins":
        return Origins(self.states[which], self.tape, self.places[which])


@dataclass(eq=False)
class Paths:
    """`Simulator` makes them. All arrays are by path."""

    states: Floats
    members: Indices
    """Whose smooth map each follows. It keeps one, so that paths differ as the members do."""
    numbers: Indices
    """Each one's place among those that there were at first."""
    pasts: Pasts | None = None
    """Where the lag regression serves a reading."""
    leaders_pasts: Pasts | None = None
    """Where it gives twins their variations, which it does by their leader's past."""
    sets: Indices | None = None
    """Which of the lag regression's sets of weights each follows."""
    noise: Indices | None = None
    """Which of that regression's residuals each is to take next. Without these, it adds none."""
    luck: Indices | None = None
    """Paths for which this is equal make the same random draws."""
    variations: Indices | None = None
    copies: int = 1
    """Paths may come in groups of so many: a *leader*, whose variation is −1, and its *twins*. A twin meets the
    leader's noise, under another model that fits the data as well, so how far it strays shows the doubt."""

    def __len__(self) -> int:
        return len(self.states)

    def keep(self, is_kept: Mask) -> None:
        """A leader and its twins must stay or go together."""
        kept = np.flatnonzero(is_kept)
        _move_up(self.states, kept)
        self.states = self.states[: len(kept)]
        for name in ("members", "numbers", "sets", "noise", "luck", "variations"):
            if (array := getattr(self, name)) is not None:
                setattr(self, name, array[kept])
        if self.leaders_pasts:
            self.leaders_pasts.keep(is_kept[:: self.copies])
        if self.pasts:
            self.pasts.keep(is_kept)


@in_place_kernel
def _move_up(states: Floats, kept: Indices) -> None:
    """The memory for a new table of wide states would cost more than filling it."""
    for i in range(len(kept)):
        old, new = states[kept[i]], states[i]
        for c in range(len(new) if kept[i] > i else 0):
            new[c] = old[c]


class SharedDraws:
    """Stands in for a random generator. It draws along the first axis by the paths' `luck`."""

    def __init__(self, rng: np.random.Generator, paths: Paths) -> None:
        assert paths.luck is not None
        self._rng, self._paths, self._count = rng, paths, int(paths.luck.max()) + 1

    def random(self, size: int) -> Floats:
        return self._rng.random(self._count)[self._paths.luck]

    def integers(self, high: int, size: int) -> Indices:
        return self._rng.integers(high, size=self._count)[self._paths.luck]

    def standard_normal(self, shape: tuple[int, int]) -> Floats:
        return self._rng.standard_normal((self._count, shape[1]))[self._paths.luck]
