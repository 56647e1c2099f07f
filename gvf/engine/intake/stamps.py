"""A reading's stamp as sent."""

import math
from typing import Any

from gvf.engine.intake.future import Future, Timed
from gvf.errors import InvalidInput, expected, shown
from gvf.spec.stamps import LATEST_STAMP, STAMP


def read_stamp(field: str, obs: dict[str, Any]) -> float:
    """NaN where there is none."""
    if (stamp := obs.get(STAMP)) is None:
        return math.nan
    if isinstance(stamp, bool) or not isinstance(stamp, int | float) or abs(stamp) > LATEST_STAMP:
        raise expected(f"{field}.{STAMP}", "Unix time in seconds, such as 1767614400", stamp)
    return float(stamp)


def check_needs_no_stamp(field: str, future: Future) -> None:
    """Without one, its times would never be reached."""
    for name in (name for name, coming in future.items() if isinstance(coming, Timed)):
        raise InvalidInput(
            f"{field}.{name}: `times` need a clock, and the spec's `time` is a rate; "
            f"in `next_obs`, add its Unix time in seconds as {shown(STAMP)}, "
            "or send a list with a value for each coming reading"
        )
