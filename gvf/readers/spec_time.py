"""Where a spec's `time` does not fit a log's clock."""

from gvf.readers.log import Log
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

_NO_DATES = "The spec has a `time_zone`, but the log tells no dates, so no rhythm of days or weeks is learned."
# An uneven log has no one rate, so only a plain mistake is pointed out.
_MOST_RATE_RATIO = 1.5


def time_notes(log: Log, spec: HordeSpec, lacks_dates: bool) -> list[str]:
    time, zone = spec.time, spec.time_zone
    if lacks_dates:
        return [_NO_DATES]
    rate = log.rate() if log.has_dates else None
    if time is None and zone:
        cure = f" Add `time: {{rate: {rate:.6g}}}`, and the log's dates are used." if rate else ""
        return [f"The spec has a `time_zone` but no `time`, so no rhythm of days or weeks is learned.{cure}"]
    if isinstance(time, Rate) and rate and max(rate / time.rate, time.rate / rate) > _MOST_RATE_RATIO:
        return [
            f"The spec's `rate` puts rows {1 / time.rate:,.6g} s apart, but by their dates they are "
            f"{1 / rate:,.5g} s apart. Durations and rhythms will be wrong: write `time: {{rate: {rate:.6g}}}`."
        ]
    return []
