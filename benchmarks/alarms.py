"""Alarms beside a rolling z-score and PCA, on the same runs and by the same scoring."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import alarms_cost
from benchmarks.detectors import DETECTORS, EXPLAINED, QUIET, Detector, Run
from benchmarks.faulty_runs import (
    PLACES,
    SPOILT_ROWS,
    Labelled,
    chemical_runs,
    healthy_runs,
    pump_runs,
    spoilt_runs,
)
from benchmarks.harness import prose, section, table
from gvf.learners.alarms.constants import WARM_UP

# A detector that flickers would otherwise raise a new alarm at every other row.
_QUIET_ROWS = 10


def beginnings(is_flagged: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The rows that are flagged after at least `_QUIET_ROWS` that were not."""
    rows = np.flatnonzero(is_flagged)
    return rows[np.diff(rows, prepend=-_QUIET_ROWS - 1) > _QUIET_ROWS]


def on_labelled(detect: Detector, runs: Sequence[Labelled]) -> list[str]:
    """F1 over all scored rows, the share of healthy ones that are flagged, and the faults that were caught."""
    flagged, faulty, caught, faults = [], [], 0, 0
    for run, is_faulty, unscored in runs:
        is_flagged = detect(run, unscored) != QUIET
        flagged.append(is_flagged[unscored:])
        faulty.append(is_faulty[unscored:])
        # Each stretch of faulty rows has a number, from 1.
        numbers = np.cumsum(np.diff(is_faulty.astype(int), prepend=0) > 0) * is_faulty
        caught += len(set(numbers[beginnings(is_flagged)]) - {0})
        faults += numbers.max()
    said, true = np.concatenate(flagged), np.concatenate(faulty)
    f1 = 2 * (said & true).sum() / (said.sum() + true.sum())
    return [f"{f1:.2f}", f"{said[~true].mean():.1%}", f"{caught} of {faults}"]


def on_healthy(detect: Detector, runs: Sequence[Run]) -> list[str]:
    """Alarms per 1,000 rows, the share of rows that are flagged, and the share of spoilt sensors that are named."""
    flagged, named = [], []
    for run in runs:
        is_flagged = detect(run, WARM_UP) != QUIET
        flagged.append(is_flagged[WARM_UP:])
        for spoilt, sensor in spoilt_runs(run):
            rows = slice(len(spoilt.readings) - SPOILT_ROWS, len(spoilt.readings))
            blamed = detect(spoilt, WARM_UP)[rows][~is_flagged[rows]]
            named.append(2 * (blamed == sensor).sum() > (blamed != QUIET).sum())
    said, alarms = np.concatenate(flagged), sum(len(beginnings(own)) for own in flagged)
    return [f"{1000 * alarms / len(said):.1f}", f"{said.mean():.1%}", f"{np.mean(named):.0%}"]


def labelled_part(folder: Path) -> list[str]:
    sets = {"Pump": list(pump_runs(folder)), "Plant": list(chemical_runs(folder))}
    if not (sets := {name: runs for name, runs in sets.items() if runs}):
        return []
    text = f"""### Labelled faults

        The pump is a real rig, from Katser and Kozitsin's Skoltech Anomaly Benchmark, with their labels. The plant is
        Downs and Vogel's simulated Tennessee Eastman chemical process, as run by Russell, Chiang and Braatz.

        - **F1** combines precision and recall over the rows, from 0 to 1. Higher is better. Each row counts on its own,
          so flagging one row of a fault earns nothing for the others.
        - **False** is the share of healthy rows that were flagged. Lower is better.
        - **Caught** counts the faults during which a new alarm began, after at least {_QUIET_ROWS} unflagged rows.

        Read the three together. Most of the scored rows are faulty, so a detector that is always on has a high F1,
        although it catches nothing."""
    heads = ["Detector", *(f"{name}: {head}" for name in sets for head in ("F1", "false", "caught"))]
    detectors = DETECTORS | {"Always on": lambda run, _: np.zeros(len(run.readings), np.int64)}
    rows = [
        [name, *(figure for runs in sets.values() for figure in on_labelled(detect, runs))]
        for name, detect in detectors.items()
    ]
    return [prose(text), table(heads, rows)]


def healthy_part(folder: Path) -> list[str]:
    if not (runs := healthy_runs(folder)):
        return []
    text = f"""### Healthy logs, and one broken sensor

        These real logs have no labels, and are taken to be healthy: {", ".join(f"`{name}`" for name in runs)}. The
        first two columns count false alarms on them, so lower is better. The logs drift and change their regime, which
        a PCA that is fitted once cannot follow.

        The last column shows whether a detector finds a broken sensor, and higher is better. At {PLACES} places in each
        log, one sensor is broken for {SPOILT_ROWS} rows in each of five ways. It freezes, jumps by 3 standard
        deviations, drifts by 6, doubles its swings, or gains 1 standard deviation of noise. The sensor counts as named
        if the fault makes the detector flag new rows, and most of those rows blame that sensor."""
    rows = [[name, *on_healthy(detect, list(runs.values()))] for name, detect in DETECTORS.items()]
    return [prose(text), table(["Detector", "Alarms per 1,000 rows", "Rows flagged", "Broken sensor named"], rows)]


def measure(data: Path | None) -> str:
    method = f"""This section compares the product's [alarms](alarms.md), `alarms: {{}}`, with two textbook detectors.
        The alarms' method was developed on these same logs, and the textbook detectors' limits were not tuned. Every
        detector sees the same rows. The first {WARM_UP} rows of each run, or the chemical plant's normal run, are for
        learning and are not scored.

        - The **rolling z-score** compares each reading with the mean and standard deviation of a window before it,
          which is as long as the learning period. It blames the sensor with the largest score.
        - **PCA** (principal component analysis) is fitted once to the learning period, with any commands, and keeps
          {EXPLAINED:.0%} of the variance. T² measures how far out a row lies along the kept components, and Q how far
          it lies off them. Their limits come from the F distribution and from Box's approximation. PCA blames the
          sensor that contributes most.
        - A **strict** limit would flag 1 in 1,000 rows of independent Gaussian noise, and a 99% limit 1 in 100."""
    parts = [*labelled_part(data), *healthy_part(data)] if data else []
    return section("Alarms", method, *parts, *alarms_cost.parts())
