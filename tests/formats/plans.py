"""Writes a snapshot of unlike machines with a dead time and a `future`: `python -m tests.formats.plans NAME`.

Released files are never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.formats.answers import flattened
from tests.learners.model.plants import any_level, fitted, held, lagging, moves_of

GAINS, STEPS, DELAY, AHEAD = {"weak": 6, "strong": 12}, 600, 8, 30
SPEC = {
    "signals": {"y": {}, "price": {"known_ahead": True}},
    "actions": {"valve": {"range": [0, 1]}},
    "policies": {"open": {"kind": "hold", "action": {"valve": 0.9}}},
    "gvfs": [{"name": "q", "ask": {"value": "y", "in": 10}, "policy": "open"}],
}


def machine(stream):
    """Its transitions, which go on beyond those that are stored."""
    actions = held(STEPS + AHEAD, any_level, seed=GAINS[stream])
    y = lagging(actions, lambda u: GAINS[stream] * u, DELAY)
    return [move | {"stream": stream} for move in moves_of(actions, y=y, price=np.cos(np.arange(len(y))).tolist())]


def observed(horde):
    going_on = [move for stream in GAINS for move in machine(stream)[STEPS + 1 : STEPS + 5]]
    return list(map(flattened, horde.send(going_on, reply="each", detail=True)["each"]))


if __name__ == "__main__":
    future = {"future": {"price": np.cos(STEPS + 1 + np.arange(AHEAD)).tolist()}}
    moves = [move for stream in GAINS for move in [*machine(stream)[:STEPS], machine(stream)[STEPS] | future]]
    with tempfile.TemporaryDirectory() as folder:
        (taught := fitted(moves, **SPEC)).save(Path(folder, "plans.gvf"))
        Path(folder, "expected.json").write_text(json.dumps(observed(taught), allow_nan=False))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", folder)
