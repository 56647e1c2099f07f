"""Writes a snapshot of two sites with several horizons: `python -m tests.formats.curve NAME`.

It uses the public interface alone, so that any release can run it. Released files are never written again.
"""

import json
import math
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import gvf
from gvf.snapshot import FORMAT
from tests.formats.answers import flattened

OPENS, STORED, GOING_ON = {"early": 6, "late": 10}, 24 * 35, 6
GVFS = [
    {"name": f"{signal} {span}", "ask": {"value": signal, "in": span}}
    for signal, span in (("load", "6h"), ("air", 2), ("load", 2), ("air", "6h"), ("load", "24h"))
] + [
    {"name": "soon", "ask": {"chance": "load > 60", "within": "3h"}},
    {"name": "average", "ask": {"average": "load", "over": "4h"}},
    {"name": "next", "ask": {"chance": "load > 60", "within": 1}},
    {"name": "wait", "ask": {"time_until": "load > 60"}},
]
SPEC = {"signals": {"t": {}, "load": {}, "air": {}}, "time": "t", "gvfs": GVFS}


def moves(first, stop):
    """Both sites' transitions in these hours."""
    noise = np.random.default_rng(0).normal(size=(stop, 2, 2)).round(3).tolist()
    for hour in range(first, stop):
        for (stream, opens), (load, air) in zip(OPENS.items(), noise[hour], strict=True):
            is_open = opens <= hour % 24 < opens + 10 and hour // 24 % 7 < 5
            obs = {"t": 1704067200 + 3600 * hour, "load": 20 + 80 * is_open + 2 * load}
            yield {"stream": stream, "next_obs": obs | {"air": round(5 * math.sin(hour / 4.7), 3) + air}}


def observed(horde):
    found = [horde.predictions(stream=stream, detail=True) for stream in OPENS]
    found += horde.send(list(moves(STORED, STORED + GOING_ON)), reply="each", detail=True)["each"]
    return list(map(flattened, found))


if __name__ == "__main__":
    ahead = {"signals": SPEC["signals"] | {"air": {"known_ahead": True}}, "time_zone": "Atlantic/Reykjavik"}
    taught = gvf.Horde(SPEC | (ahead if FORMAT > 2 else {}))
    taught.send(list(moves(0, STORED)))
    with tempfile.TemporaryDirectory() as folder:
        taught.save(Path(folder, "curve.gvf"))
        Path(folder, "expected.json").write_text(json.dumps(observed(taught), allow_nan=False))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", folder)
