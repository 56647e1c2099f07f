"""Where a spec's `time` does not fit a log's clock."""

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Numbers, Positions
from gvf.readers.clocks import UNITS, unless_no_clock
from gvf.readers.log import Log
from gvf.readers.options import Arrangement
from gvf.readers.order import usual_rate
from gvf.readers.resampling import MOST_TICKS_A_ROW, has_outcomes
from gvf.readers.sensor_spec import clock_name
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

_NO_DATES = "The spec has a `time_zone`, but the log tells no dates, so no rhythm of days or weeks is learned."
# People round a rate, as to 0.017 for a row a minute, and a logger's loop runs a little slow.
_RATE_ERROR = 0.03
# The rows that a duration stands for may last this much more or less than it: usually, and nine times in ten.
_USUAL_ERROR, _RARE_ERROR = 0.1, 0.25
# Over fewer steps of the clock, its rounding or one missing row would pass for unevenness.
_LEAST_STEPS = 10


def time_notes(log: Log, spec: HordeSpec, lacks_dates: bool) -> list[str]:
    if lacks_dates:
        return [_NO_DATES]
    if spec.time is None and spec.time_zone:
        rate = log.rate() if log.has_dates else None
        cure = f" Add `time: {{rate: {rate:.6g}}}`, and the log's dates are used." if rate else ""
        return [f"The spec has a `time_zone` but no `time`, so no rhythm of days or weeks is learned.{cure}"]
    return []


class _Spacing:
    """How far apart a log's rows are, where one leads to the next."""

    def __init__(self, log: Log, episodes: Positions | None = None) -> None:
        """`episodes` numbers the rows of the sheet."""
        positions = np.argsort(log.streams.codes, kind="stable") if log.streams else np.arange(log.rows)
        self._times = log.times(positions)
        steps = np.diff(self._times)
        follows = (log.previous()[positions[1:]] >= 0) & ~log.breaks[positions[:-1]] & np.isfinite(steps)
        if episodes is not None:
            follows &= np.diff(episodes[log.order[positions]]) == 0
        self._stretches, self._steps = np.append(0, np.cumsum(~follows)), steps[follows]
        usual = usual_rate(self._steps)
        self.rates = [usual, 1 / float(self._steps.mean())] if usual else []
        """That of most rows, and the average."""
        self.is_whole = bool((self._steps % 1 == 0).all())

    def has(self, rate: float) -> bool:
        return any(abs(rate / own - 1) <= _RATE_ERROR for own in self.rates)

    def can_count(self, seconds: float, rate: float) -> bool:
        """Whether so many seconds can be counted in rows at this rate."""
        rows = max(round(seconds * rate), round(_LEAST_STEPS / np.mean(self._steps > 0)))
        errors: Numbers = (self._times[rows:] - self._times[:-rows]) * rate / rows - 1
        errors = errors[self._stretches[rows:] == self._stretches[:-rows]].round(3)
        return not len(errors) or bool(
            abs(np.median(errors)) <= _USUAL_ERROR and np.quantile(abs(errors), 0.9) <= _RARE_ERROR
        )


def check_rate(log: Log, spec: HordeSpec, arrangement: Arrangement, episodes: Positions | None = None) -> None:
    """Refuses a `rate` by which the spec's durations would not be the log's."""
    clock = log.clock
    if not isinstance(spec.time, Rate) or clock is None or not (spacing := _Spacing(log, episodes)).rates:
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
        cures.append(f"To fit the spec to the log, {f'write `time: {{rate: {own:.6g}}}`' if fits(own) else change}")
        if rate / own < MOST_TICKS_A_ROW and not has_outcomes(log.sheet, log.roles):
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
