"""What many horizons of one signal cost beside one."""

import itertools
import math
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gvf
from benchmarks.harness import in_turns, section, table

_HOURS, _STEPS, _WEEKS_LEARNED = 24, 200, 4


def hourly(is_told: bool) -> Iterator[dict[str, Any]]:
    """Transitions of a load that follows the day and the weather."""
    noise = random.Random(0)
    for hour in itertools.count():
        weather = [math.sin((hour + ahead) / 17) for ahead in range(_HOURS + 1)]
        load = math.sin(math.tau * hour / 24) + weather[0] + noise.gauss(0, 0.1)
        obs = {"t": 1.7e9 + 3600 * hour, "load": load, "weather": weather[0]}
        yield {"next_obs": obs} | ({"future": {"weather": weather[1:]}} if is_told else {})


def rounds(hours: Sequence[int], is_told: bool) -> Iterator[float]:
    signals = {"t": {}, "load": {}} | ({"weather": {"known_ahead": True}} if is_told else {})
    gvfs = [{"name": f"in {k}h", "ask": {"value": "load", "in": f"{k}h"}} for k in hours]
    horde, transitions = gvf.Horde({"signals": signals, "time": "t", "gvfs": gvfs}), hourly(is_told)
    horde.send(list(itertools.islice(transitions, _WEEKS_LEARNED * 7 * 24)))
    while True:
        coming, started = list(itertools.islice(transitions, _STEPS)), time.process_time()
        for transition in coming:
            horde.step(transition["next_obs"], future=transition.get("future"))
        yield (time.process_time() - started) / _STEPS


def measure(data: Path | None) -> str:
    rows = []
    for name, is_told in (("A signal alone", False), ("With a signal that is known ahead", True)):
        turns = {"one": rounds([_HOURS], is_told), "curve": rounds(range(1, _HOURS + 1), is_told)}
        one, curve = in_turns(turns, 9).values()
        rows.append([name, f"{one * 1e6:,.0f} µs", f"{curve / one:.2f}×"])
    method = f"""A curve asks for one signal's value at many horizons. The table gives the CPU time of a `step` in
        process, on hourly readings. One horde asks only for the value a day ahead. The other asks for the value at
        each of the next {_HOURS} hours, and its time is given relative to the first horde's."""
    return section("The cost of a curve", method, table(["Signals", "One horizon", f"{_HOURS} horizons"], rows))
