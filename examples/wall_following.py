"""Nexting on a real robot: stream its 24 sonars through a server, and score the predictions.

    python examples/wall_following.py wall-following.csv [--url http://127.0.0.1:8000]

The log is the SCITOS G5 "Wall-Following Robot Navigation" data of Freire, Veloso and Barreto (UCI dataset 194,
CC BY 4.0), as CSV with a header row: 24 sonar columns, then the action.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gvf

SONARS = [f"S{k}" for k in range(1, 25)]
GAMMAS = [0.8, 0.95]
SPEC = {
    "signals": {sonar: {"range": [0, 5]} for sonar in SONARS},
    "features": [
        {"kind": "bias"},
        {"kind": "tiles", "each": {"s": SONARS}, "signals": ["{s}"], "tilings": 8, "tiles": 8},
    ],
    "gvfs": [
        {
            "each": {"g": GAMMAS, "s": SONARS},
            "name": "{s}@{g}",
            "cumulant": "{s}",
            "gamma": "{g}",
            "learner": {"kind": "td", "lambda": 0.9, "alpha": 0.1 / 193},
        }
    ],
}


def relative_errors(
    readings: NDArray[np.float64], predictions: NDArray[np.float64], gamma: float
) -> NDArray[np.float64]:
    """RMSE/std(return) of each column over the last third, up to where the log's end cuts returns short."""
    returns = np.zeros_like(readings)
    for t in reversed(range(len(readings) - 1)):
        returns[t] = readings[t + 1] + gamma * returns[t + 1]
    scored = slice(2 * len(readings) // 3, len(readings) - round(np.log(0.001) / np.log(gamma)))
    errors: NDArray[np.float64] = np.sqrt(np.mean((returns - predictions)[scored] ** 2, axis=0))
    return errors / returns[scored].std(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Stream the wall-following log through a server.")
    parser.add_argument("log", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    arguments = parser.parse_args()
    readings = np.loadtxt(arguments.log, delimiter=",", skiprows=1, usecols=range(len(SONARS)))

    with gvf.connect(arguments.url) as server:
        horde = server.horde("wall-following", SPEC)
        for known in horde.gvfs():  # So that a second run is not scored on a log it has seen.
            horde.reset_gvf(known["name"])
        replies = [horde.step(dict(zip(SONARS, row, strict=True))) for row in readings]

    for gamma in GAMMAS:
        predictions = np.array([[reply[f"{sonar}@{gamma}"] for sonar in SONARS] for reply in replies])
        print(f"gamma {gamma}: median RMSE/std(return) {np.median(relative_errors(readings, predictions, gamma)):.3f}")


if __name__ == "__main__":
    main()
