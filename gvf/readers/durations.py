"""The `time` with which a log measures `--in 6h`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.readers.log import Log
from gvf.readers.sensor_spec import clock_name
from gvf.readers.spacing import Spacing
from gvf.spec.asks import Span, parse_span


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
    spacing = Spacing(log)
    # A coarse clock finds the row that is so far ahead less exactly than a count does.
    is_exact = spacing.coarse_tick or all(spacing.counts_exactly(length, rate) for length in lengths.values())
    if is_exact and all(spacing.can_count(length, rate) for length in lengths.values()):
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
