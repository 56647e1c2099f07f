"""The default beside other forecasters, on logs that follow the day and the week."""

import hashlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import gvf
from benchmarks import seasonal_peers as peers
from benchmarks.harness import cache_folder, machine, section, table
from benchmarks.seasonal_logs import NAMES, SeasonalLog, seasonal_logs
from benchmarks.seasonal_peers import Forecasts
from gvf.learners.kernel import Floats

_PEERS = {"LightGBM": peers.refitted_lightgbm, "Chronos-2": peers.chronos_2}
_METHODS = (*_PEERS, "Default")
_HORIZONS = ("a step", "6 h", "a day")
_MISSED = 0.1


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


def measure(data: Path | None) -> str:
    logs = list(seasonal_logs(data)) if data else []
    if not logs:
        raise SystemExit(f"this section needs --data, with some of {', '.join(NAMES)} in it")
    found, seconds = [], []
    for log in logs:
        forecasts = {name: cached(peer, log) for name, peer in _PEERS.items()} | {"Default": default(log)}
        found.append(compare(log, forecasts))
        seconds.append([own.seconds / len(log.horizons) for own in forecasts.values()])

    def cells(figures: Floats) -> list[str]:
        return [" / ".join(f"{ratio:.2f}" for ratio in figures[m, k]) for k in (0, 1) for m in range(len(_METHODS))]

    rows = [[f"`{log.name}`", *cells(figures)] for log, figures in zip(logs, found, strict=True)]
    rows.append(["All", *cells(np.exp(np.log(np.array(found)[:, :, :2]).mean(axis=0)))])
    heads = ["Log", *(f"{measured}: {name}" for measured in ("Error", "Interval") for name in _METHODS)]
    covered, costs = np.mean(found, axis=0)[:, 2], np.mean(seconds, axis=0) * 1e3
    others = [
        [name, " / ".join(f"{share:.0%}" for share in covered[m]), f"{costs[m]:.3g} ms"]
        for m, name in enumerate(_METHODS)
    ]
    counts = [len(log.origins) for log in logs]
    method = f"""The mean absolute error and the 90% interval score, for {" / ".join(_HORIZONS)} ahead. Each is over
        that of the best naive forecast: the present reading, or that of a day or a week before the target, which for
        the meter is the same use as then. "All" is the geometric mean. Every method is scored at the same
        {min(counts)} to {max(counts)} rows, spread over the last third of each log, so one log's figures are rough.
        LightGBM has a model for each horizon and quantile, refitted every {peers.REFIT_ROWS} rows, with lags, the same
        time on earlier days, the calendar and the known-ahead columns. The pretrained Chronos-2 reads the last
        {peers.CONTEXT_ROWS:,} rows or {peers.CONTEXT_DAYS} days, whichever is longer, with those columns as
        covariates, and for the meter's next step it reads the use in each step.
        It may have met these public logs in its training. The default's constants were chosen on these
        logs. The weather that is known ahead was measured, and not forecast, which flatters all three.
        The peers give a median and the default a mean, which this error counts against it where a meter mostly idles.
        It ran on {machine()}."""
    costs_table = table(["", "In its interval", "CPU for a forecast, learning included"], others)
    return section("Days and weeks", method, table(heads, rows), costs_table)
