"""A reading's stamp as sent, and whether a future's times can be on its clock."""

import math
from typing import Any

import numpy as np

from gvf.engine.intake.future import Future, Timed, seconds_of
from gvf.errors import InvalidInput, expected, shown
from gvf.rows import STAMP
from gvf.spec.models import HordeSpec
from gvf.spec.stamps import EARLIEST_STAMP


def read_stamp(field: str, obs: dict[str, Any], spec: HordeSpec, after: float) -> float:
    """NaN where there is none, or where it tells no date. `after` is the stream's last stamp, or NaN."""
    key = STAMP if STAMP in obs else spec.stamp or STAMP
    if (stamp := obs.get(key)) is None or (isinstance(stamp, float) and math.isnan(stamp)):
        return math.nan
    seconds = seconds_of(stamp, spec.time_zone, -math.inf if math.isnan(after) else after)
    if seconds is None or isinstance(stamp, bool):
        wanted = "Unix time in seconds, such as 1767614400, or ISO 8601 text such as 2026-01-05T14:00Z"
        raise expected(f"{field}.{key}", wanted, stamp)
    return seconds if seconds > EARLIEST_STAMP else math.nan


def with_clock_in_seconds(obs: dict[str, Any], spec: HordeSpec) -> dict[str, Any]:
    """A signal that is the spec's `time` may come as a stamp does, and under a stamp's key, as from a frame's row."""
    if not isinstance(spec.time, str) or spec.time not in spec.signals:
        return obs
    seconds = seconds_of(obs.get(spec.time, obs.get(STAMP)), spec.time_zone, -math.inf)
    return obs if seconds is None else obs | {spec.time: seconds}


def check_is_dated(field: str, future: Future) -> None:
    """For a stream whose clock is Unix time. A future that is merely out of date passes, and tells nothing."""
    for name, coming in future.items():
        if isinstance(coming, Timed) and (times := np.frombuffer(coming.times))[-1] < EARLIEST_STAMP:
            raise InvalidInput(
                f"{field}.{name}.times: the stream's clock is Unix time, on which {times[0]:.13g} to {times[-2]:.13g} "
                "are long past; send Unix times or ISO 8601 text, and not seconds from now"
            )


def check_needs_no_stamp(field: str, future: Future) -> None:
    """Without one, its times would never be reached."""
    for name in (name for name, coming in future.items() if isinstance(coming, Timed)):
        raise InvalidInput(
            f"{field}.{name}: `times` need a clock, and the spec's `time` is a rate; "
            f"in `next_obs`, add its Unix time in seconds as {shown(STAMP)}, "
            "or send a list with a value for each coming reading"
        )
