"""The default beside other forecasters, on logs that follow the day and the week."""

import hashlib
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import gvf
from benchmarks import seasonal_peers as peers
from benchmarks.harness import cache_folder, prose, section, table
from benchmarks.seasonal_logs import NAMES, SeasonalLog, seasonal_logs
from benchmarks.seasonal_peers import Forecasts
from gvf.learners.kernel import Floats

_PEERS = {"LightGBM": peers.refitted_lightgbm, "Chronos-2": peers.chronos_2}
_METHODS = (*_PEERS, "Default")
_MISSED = 0.1
# One at a time, the peers would outlast the sections beside them, and leave a core idle for minutes.
_LOGS_AT_ONCE = 2


def default(log: SeasonalLog) -> Forecasts:
    """It learns from every row, and is told a day of the known-ahead columns at each."""
    told = {f"known {k}": column.tolist() for k, column in enumerate(log.known_ahead.T)}
    signals = {"t": {}, "x": {"missing": "hold"}} | {name: {"known_ahead": True} for name in told}
    gvfs = [{"name": f"in {k}", "ask": {"value": "x", "in": f"{k * log.step:.0f}s"}} for k in log.horizons]
    transitions: list[dict[str, Any]] = []
    for row, (moment, reading) in enumerate(zip(log.times.tolist(), log.readings.tolist(), strict=True)):
        transitions.append({"next_obs": {"t": moment, "x": reading} | {name: told[name][row] for name in told}})
        if told and row + 1 < len(log.times):
            transitions[-1]["future"] = {name: told[name][row + 1 : row + 1 + log.day] for name in told}
    spec = {"signals": signals, "time": "t", "gvfs": gvfs}
    gvf.Horde(spec).send(transitions[:100], reply="each", detail=True)  # Compiling is no cost of a forecast.
    horde, started = gvf.Horde(spec), time.process_time()
    each = horde.send(transitions, reply="each", detail=True)["each"]
    seconds = (time.process_time() - started) / len(transitions)
    said = [[[a["value"], a["low"], a["high"]] for a in each[row].values()] for row in log.origins]
    return Forecasts(np.array(said, np.float64), seconds)


def cached(peer: Callable[[SeasonalLog], Forecasts], log: SeasonalLog) -> Forecasts:
    if (folder := cache_folder()) is None:
        return peer(log)
    digest = hashlib.sha256(b"".join(part.tobytes() for part in (*log[1:], log.origins))).hexdigest()[:16]
    if not (path := folder / f"{peer.__name__}-{log.name}-{digest}.npz").exists():
        np.savez(path, **peer(log)._asdict())
    with np.load(path) as kept:
        return Forecasts(kept["said"], float(kept["seconds"]))


def scores(log: SeasonalLog, said: Floats) -> Floats:
    """[3, horizons]: the mean absolute error, the interval score and the coverage."""
    outcomes = log.readings[log.origins[:, None] + log.horizons]
    value, low, high = said.transpose(2, 0, 1)
    outside = np.maximum(low - outcomes, outcomes - high).clip(0)
    # An outcome on a bound, such as the 0 of a night, must not be lost to rounding.
    is_inside = outside <= 1e-6 * np.nanstd(np.diff(log.readings))
    each = np.abs(value - outcomes), high - low + 2 / _MISSED * outside, is_inside
    return np.mean(each, axis=1, where=np.isfinite(outcomes))


def compare(log: SeasonalLog, forecasts: Mapping[str, Forecasts]) -> Floats:
    """[methods, 3, horizons]: `scores`, with the first two over the best naive forecast's."""
    naive = [peers.naive(log, days) for days in (0, 1, 7)]
    best = np.min([scores(log, said) for said in naive], axis=0)
    best[2] = 1.0
    # To leave a row out would reward a method for having no answer where that is hard.
    filled = (np.where(np.isnan(said).any(axis=2, keepdims=True), naive[0], said) for said, _ in forecasts.values())
    return np.array([scores(log, said) / best for said in filled])


def figures_of(log: SeasonalLog) -> tuple[Floats, list[float]]:
    """`compare`, and each method's CPU seconds for a forecast."""
    forecasts = {name: cached(peer, log) for name, peer in _PEERS.items()} | {"Default": default(log)}
    return compare(log, forecasts), [own.seconds / len(log.horizons) for own in forecasts.values()]


def measure(data: Path | None) -> str:
    logs = list(seasonal_logs(data)) if data else []
    if not logs:
        raise SystemExit(f"this section needs --data, with some of {', '.join(NAMES)} in it")
    with ProcessPoolExecutor(_LOGS_AT_ONCE) as pool:
        found, seconds = zip(*pool.map(figures_of, logs), strict=True)

    def figures(kind: int) -> str:
        by_log = {f"`{log.name}`": own[:, kind] for log, own in zip(logs, found, strict=True)}
        by_log["All logs"] = np.exp(np.log([*by_log.values()]).mean(axis=0))
        rows = ([name, *(" / ".join(f"{ratio:.2f}" for ratio in one) for one in own)] for name, own in by_log.items())
        return table(["Log", *_METHODS], rows)

    covered, costs = np.mean(found, axis=0)[:, 2], np.mean(seconds, axis=0) * 1e3
    others = [
        [name, " / ".join(f"{share:.0%}" for share in covered[m]), f"{costs[m]:.3g} ms"]
        for m, name in enumerate(_METHODS)
    ]
    counts = [len(log.origins) for log in logs]
    method = f"""These real logs have a [daily and weekly rhythm](rhythms.md). Each cell has three figures, for
        forecasts one row, 6 hours and a day ahead. Every method is scored at the same {min(counts)} to {max(counts)}
        rows, spread over the last third of each log, so the figures for any one log are rough. The default's constants
        were chosen on these same logs. It is compared with two strong forecasters:

        - **LightGBM** has a model for each horizon and quantile, refitted every {peers.REFIT_ROWS} rows. It gets recent
          readings, the readings at the same time on earlier days, and the calendar.
        - **Chronos-2** is a pretrained neural forecaster, which may have met these public logs in its training. It
          reads the last {peers.CONTEXT_ROWS:,} rows or {peers.CONTEXT_DAYS} days, whichever is longer. To forecast the
          gas meter one row ahead, it is given the use in each row instead of the running total.

        All three also get any columns that are known ahead, such as the weather. That weather was measured, not
        forecast, which flatters all three.

        The first table gives the mean absolute error, divided by that of the best naive forecast. Lower is better, and
        a figure above 1 is worse than naive. The naive forecasts are the present reading, and the reading a day or a
        week before the time in question. For the gas meter, they assume the same use as a day or a week before. "All
        logs" is the geometric mean. This error favours a median, which the other two give, over the mean that the
        default gives. That matters most for a meter that is usually idle."""
    intervals = f"""The second table scores the 90% intervals. The interval score is the interval's width, plus
        {2 / _MISSED:.0f} times the distance by which the outcome falls outside it. It too is divided by the best naive
        forecast's, and lower is better."""
    last = "The last table gives the share of outcomes in the intervals, which should be near 90%, and the cost."
    heads = ["Method", "Outcomes in the 90% interval", "CPU time for a forecast, with its share of learning"]
    return section("Days and weeks", method, figures(0), prose(intervals), figures(1), last, table(heads, others))
