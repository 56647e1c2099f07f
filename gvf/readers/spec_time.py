"""Where a spec's `time` does not fit a log's clock."""

import math

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Positions
from gvf.readers.clocks import UNITS, unless_no_clock
from gvf.readers.log import Log
from gvf.readers.options import Arrangement
from gvf.readers.resampling import MOST_TICKS_A_ROW, has_outcomes, is_finer_than
from gvf.readers.sensor_spec import clock_name
from gvf.readers.spacing import Spacing
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

_NO_DATES = "The spec has a `time_zone`, but the log tells no dates, so no rhythm of days or weeks is learned."


def time_notes(log: Log, spec: HordeSpec, lacks_dates: bool) -> list[str]:
    if lacks_dates:
        return [_NO_DATES]
    if spec.time is None and spec.time_zone:
        rate = log.rate() if log.has_dates else None
        cure = f" Add `time: {{rate: {rate:.6g}}}`, and the log's dates are used." if rate else ""
        return [f"The spec has a `time_zone` but no `time`, so no rhythm of days or weeks is learned.{cure}"]
    return []


def check_rate(log: Log, spec: HordeSpec, arrangement: Arrangement, episodes: Positions | None = None) -> None:
    """Refuses a `rate` by which the spec's durations would not be the log's."""
    clock = log.clock
    if not isinstance(spec.time, Rate) or clock is None or not (spacing := Spacing(log, episodes)).rates:
        return
    rate = spec.time.rate
    spans = {gvf.ask.span.length for gvf in spec.gvfs if gvf.ask and gvf.ask.span and gvf.ask.span.is_seconds}

    def fits(rate: float, unit: float = 1) -> bool:
        return spacing.has(rate * unit) and all(spacing.can_count(span / unit, rate * unit) for span in spans)

    if fits(rate):
        return
    name = shown(",".join(clock.columns))
    units = [unit for unit, (length, _, _) in UNITS.items() if clock.is_assumed and spacing.has(rate * length)]
    # A count that fits as milliseconds is one. But a row a second fits 1/60 as minutes, and that is the usual mistake.
    if units and spacing.is_whole and UNITS[units[0]][0] < 1 and fits(rate, UNITS[units[0]][0]):
        log.remarks.notes.append(f"The spec's `rate` fits {name} if that counts {UNITS[units[0]][1]}.")
        return
    own, cures = next(filter(fits, spacing.rates), spacing.rates[0]), []
    if clock.doubt:
        cures.append(f"The clock is in doubt: {clock.doubt}")
    else:
        signal = clock_name(log, spec.signals)
        change = f"add the signal {shown(signal)} and write `time: {signal!r}`"
        if fits(own):
            cures.append(f"To fit the spec to the log, write `time: {{rate: {own:.6g}}}`")
        elif spacing.coarse_tick > 2 * max(spans, default=math.inf):
            cures.append("The clock is too coarse to time them itself, so name a finer one with --time")
        else:
            cures.append(f"To fit the spec to the log, {change}")
        is_too_fast = rate / own >= MOST_TICKS_A_ROW or is_finer_than(spacing.coarse_tick, rate)
        if not (is_too_fast or has_outcomes(log.sheet, log.roles)):
            cures.append(f"To resample the log, give --rate {rate!r}")
        if clock.is_assumed:
            fitting = "".join(f" {unit}" for unit in units[:1] if unit != "s")
            cures.append(f"If {name} does not count seconds, give --time-unit{fitting}")
    is_uneven = spacing.has(rate) and not fits(own)
    found = "too unevenly spaced to count its durations in rows" if is_uneven else f"{1 / own:,.5g} s apart"
    raise InvalidInput(
        f"{log.path}: the spec's `rate` puts rows {1 / rate:,.5g} s apart, but by {name} they are {found}. "
        f"{'. '.join(cures)}. If the clock is wrong and {unless_no_clock(arrangement)}"
    )
