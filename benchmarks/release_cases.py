"""One case of `release`, in whichever release is on the path. For each line of input it prints a round's CPU seconds.

It uses only the public interface, and nothing else of this folder.
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np

import gvf

# Signals, learners, transitions in a request, and streams.
CASES = {
    "12 `blend-v1` GVFs, batches of 500": (6, ["blend-v1"], 500, 1),
    "The same with `td`, `etd` and `gtd` together": (6, ["td", "etd", "gtd"], 500, 1),
    "12 `blend-v1` GVFs, `step`": (6, ["blend-v1"], 1, 1),
    "48 GVFs on 24 sonars, ten streams alternating step by step": (24, ["blend-v1"], 1, 10),
}
_STEPS = 1000


def spec(signals: int, kinds: list[str]) -> dict[str, object]:
    names = [f"S{k}" for k in range(signals)]
    questions = zip(itertools.product(names, (0.8, 0.95)), itertools.cycle(kinds))
    return {
        "signals": {name: {"range": [0, 5]} for name in names},
        "features": [{"kind": "tiles", "signals": [name], "tilings": 8, "tiles": 24} for name in names],
        "gvfs": [{"name": f"{s}@{g}", "cumulant": s, "gamma": g, "learner": {"kind": k}} for (s, g), k in questions],
    }


def observations(log: Path, signals: int) -> list[dict[str, float]]:
    rows = np.loadtxt(log, delimiter=",", skiprows=1, usecols=range(signals)).tolist()
    return [{f"S{k}": value for k, value in enumerate(row)} for row in rows]


def main(case: str, log: str) -> None:
    signals, kinds, batch, streams = CASES[case]
    horde, rows = gvf.Horde(spec(signals, kinds)), observations(Path(log), signals)
    feeds = [(str(k), itertools.cycle(rows[500 * k :] + rows[: 500 * k])) for k in range(streams)]
    for _ in sys.stdin:
        turns = itertools.islice(itertools.cycle(feeds), _STEPS // batch)
        requests = [(stream, [{"next_obs": next(feed)} for _ in range(batch)]) for stream, feed in turns]
        started = time.process_time()
        for stream, transitions in requests:
            if batch == 1:
                horde.step(transitions[0]["next_obs"], stream=stream)
            else:
                horde.send(transitions, stream=stream)
        print((time.process_time() - started) / _STEPS, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
