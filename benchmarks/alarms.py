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
from benchmarks.harness import paragraph, section, table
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
    text = f"""The pump is a real rig, from Katser and Kozitsin's Skoltech Anomaly Benchmark, with their labels. The
        plant is Downs and Vogel's simulated Tennessee Eastman process, as run by Russell, Chiang and Braatz. F1 counts
        rows, and "false" is the share of healthy rows that are flagged. A fault is caught only by an alarm that begins
        inside it, after {_QUIET_ROWS} quiet rows, so a detector that is always on catches none. Its F1 is high,
        since most of the scored rows are faulty, so read F1 beside the other two figures."""
    heads = ["", *(head for name in sets for head in (f"{name}: F1", "False", "Caught"))]
    detectors = DETECTORS | {"Always on": lambda run, _: np.zeros(len(run.readings), np.int64)}
    rows = [
        [name, *(figure for runs in sets.values() for figure in on_labelled(detect, runs))]
        for name, detect in detectors.items()
    ]
    return [paragraph(text), table(heads, rows)]


def healthy_part(folder: Path) -> list[str]:
    if not (runs := healthy_runs(folder)):
        return []
    text = f"""These logs have no labels, and are taken to be healthy: {", ".join(f"`{name}`" for name in runs)}. They
        drift and change their regime, which a PCA that is fitted once does not follow. At {PLACES} places in each, one
        sensor is then spoilt for {SPOILT_ROWS} rows in each of five ways: frozen, offset by 3 standard deviations,
        drifting to 6, doubled about its mean, or with 1 of noise. Only rows that are flagged with the fault and not
        without it count, and the sensor is named if most of them blame it."""
    rows = [[name, *on_healthy(detect, list(runs.values()))] for name, detect in DETECTORS.items()]
    return [paragraph(text), table(["", "Alarms per 1,000 rows", "Rows flagged", "Spoilt sensor named"], rows)]


def measure(data: Path | None) -> str:
    method = f"""Every detector gets the same rows, and each row counts as it was flagged, with no point adjustment. The
        first {WARM_UP} rows of a run, or the plant's normal run, are not scored. PCA is fitted to those, with any
        commands, and keeps {EXPLAINED:.0%} of the variance. Its limits are the F distribution's for T² and Box's for Q,
        and it blames the largest contribution. The z-score's window is as long, and it blames the largest score. A
        strict limit would flag 1 in 1,000 independent Gaussian rows. No limit here was tuned, but the alarms' method
        was developed on these same logs, so expect less of it on yours."""
    parts = [*labelled_part(data), *healthy_part(data)] if data else []
    return section("Alarms", method, *parts, *alarms_cost.parts())
