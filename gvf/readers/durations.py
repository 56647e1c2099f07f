"""The `time` with which a log measures `--in 6h`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.readers.log import Log
from gvf.readers.sensor_spec import clock_name
from gvf.spec.asks import Span, parse_span

# Where rows are lost, counting them overshoots the horizon. By less than this share of it, no forecast would notice.
_MOST_OVERSHOOT = 0.01


def read_horizons(typed: Sequence[str]) -> dict[str, Span]:
    """Each, by the text that names its predictions."""
    try:
        return {text.strip(): parse_span(text) for text in typed}
    except ValueError as error:
        raise InvalidInput(f"--in: {error}") from None


def with_durations(spec: dict[str, Any], log: Log, horizons: Mapping[str, Span]) -> dict[str, Any]:
    """A rate where counting rows is right, since such a horde goes live with its sensors alone. Else the clock."""
    lengths = {text: span.length for text, span in horizons.items() if span.is_seconds}
    if not lengths:
        return spec
    shortest = min(lengths, key=lengths.__getitem__)
    rate = _rate(log, shortest)
    if lengths[shortest] * rate <= 0.5:  # The nearest reading would be the present one.
        raise InvalidInput(f"--in {shortest}: the rows of {log.path} are {1 / rate:,.4g} s apart; look further ahead")
    if log.recorded:
        return spec
    if all(_counts_rightly(log, rate, length) for length in lengths.values()):
        return spec | {"time": {"rate": rate}}
    assert log.clock is not None
    # Sent live under its own name, a column of milliseconds would be taken for seconds.
    is_as_sent = log.clock.written_as == "seconds" or (log.has_dates and "date" in log.clock.written_as)
    name = clock_name(log, {*spec["signals"], *(() if is_as_sent else log.clock.columns)})
    clock = {"missing": "hold"} if np.isnan(log.times()).any() else {}
    return spec | {"signals": spec["signals"] | {name: clock}, "time": name}


def _rate(log: Log, asked: str) -> float:
    if log.recorded:
        return float(log.recorded["time"]["rate"])
    if log.clock and not log.clock.doubt and log.clock.is_assumed:
        cause = f"nothing says the unit of {shown(','.join(log.clock.columns))}; give it, as in --time-unit s"
    elif rate := log.rate():
        return rate
    else:
        cause = (log.clock and log.clock.doubt) or "it has no clock that advances; name one with --time"
    raise InvalidInput(f"--in {asked}: {log.path}: {cause}. A plain number, as in --in 10, counts rows instead")


def _counts_rightly(log: Log, rate: float, length: float) -> bool:
    """Whether the row that is so many ahead is always that far ahead."""
    streams = log.streams.codes if log.streams else np.zeros(log.rows, np.int64)
    order, rows = np.argsort(streams, kind="stable"), max(round(length * rate), 1)
    times, runs = log.times(order), np.cumsum(np.append(False, log.breaks[order][:-1] | (np.diff(streams[order]) != 0)))
    errors = np.abs(times[rows:] - times[:-rows] - rows / rate)[runs[rows:] == runs[:-rows]]
    return not (errors > max(0.5 / rate, _MOST_OVERSHOOT * length)).any()
