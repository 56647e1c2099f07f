"""The public runs on which alarms are scored: some with labelled faults, and healthy ones to be spoilt."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.detectors import Run
from gvf.learners.alarms.constants import WARM_UP
from gvf.learners.kernel import Floats

SPOILT_ROWS, PLACES = 200, 8
# A fault is sized by the sensor's spread over so many rows before it.
_PAST_ROWS = 1000
# A flag or a setting is no sensor to spoil.
_FEWEST_VALUES = 5
_CHEMICAL_FAULT_ROW = 160


class Labelled(NamedTuple):
    run: Run
    is_faulty: NDArray[np.bool_]
    unscored: int
    """The first rows, which are healthy."""


class Spoilt(NamedTuple):
    """The run's last `SPOILT_ROWS` rows have the fault."""

    run: Run
    sensor: int


def _without_commands(readings: Floats) -> Run:
    return Run(readings.astype(np.float64), np.empty((len(readings), 0)))


def pump_runs(folder: Path) -> Iterator[Labelled]:
    if (path := folder / "skab.npz").exists():
        for table in np.load(path).values():
            yield Labelled(_without_commands(table[:, :-1]), table[:, -1] > 0, WARM_UP)


def chemical_runs(folder: Path) -> Iterator[Labelled]:
    if (path := folder / "tennessee-eastman.npz").exists():
        runs = dict(np.load(path))
        normal = runs.pop("normal")
        for faulty in runs.values():
            is_faulty = np.arange(-len(normal), len(faulty)) >= _CHEMICAL_FAULT_ROW
            yield Labelled(_without_commands(np.concatenate([normal, faulty])), is_faulty, len(normal))


def healthy_runs(folder: Path) -> dict[str, Run]:
    """A row of a log has the command that was given there, which leads to the next."""

    def cells(name: str) -> NDArray[np.str_]:
        return np.loadtxt(folder / name, str, delimiter=",", skiprows=1)

    def commanded(readings: NDArray[np.str_], commands: Floats) -> Run:
        return Run(readings.astype(np.float64), np.concatenate([commands[:1], commands[:-1]]))

    def robot(table: NDArray[np.str_]) -> Run:
        moves, chosen = np.unique(table[:, -1], return_inverse=True)
        return commanded(table[:, :-1], np.eye(len(moves))[chosen])

    readers = {
        "ETTh1.csv": lambda table: _without_commands(table[:, 1:]),
        "debutanizer.csv": lambda table: _without_commands(table[:, 1:]),
        "wall-following.csv": robot,
        "heater-1.csv": lambda table: commanded(table[:, 3:], table[:, 1:3].astype(np.float64)),
    }
    return {name: read(cells(name)) for name, read in readers.items() if (folder / name).exists()}


def spoilt_runs(run: Run) -> Iterator[Spoilt]:
    """Each kind of fault, at each of `PLACES` rows, in a sensor that is drawn at random."""
    rng = np.random.default_rng(1)
    for end in np.linspace(_PAST_ROWS + SPOILT_ROWS, len(run.readings), PLACES).astype(int):
        start = end - SPOILT_ROWS
        past = run.readings[start - _PAST_ROWS : start].T
        sensors = [k for k, values in enumerate(past) if len(set(values)) >= _FEWEST_VALUES]
        for fault in (_frozen, _offset, _drifting, _doubled, _noisy):
            sensor, readings = rng.choice(sensors), run.readings[:end].copy()
            readings[start:, sensor] = fault(readings[start:, sensor], past[sensor], rng)
            yield Spoilt(Run(readings, run.commands[:end]), int(sensor))


def _frozen(values: Floats, past: Floats, rng: np.random.Generator) -> Floats:
    return np.full(len(values), past[-1])


def _offset(values: Floats, past: Floats, rng: np.random.Generator) -> Floats:
    return values + rng.choice([-3, 3]) * past.std()


def _drifting(values: Floats, past: Floats, rng: np.random.Generator) -> Floats:
    return values + np.linspace(0, rng.choice([-6, 6]) * past.std(), len(values))


def _doubled(values: Floats, past: Floats, rng: np.random.Generator) -> Floats:
    return past.mean() + 2 * (values - past.mean())


def _noisy(values: Floats, past: Floats, rng: np.random.Generator) -> Floats:
    return rng.normal(values, past.std())
