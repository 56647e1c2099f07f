"""What a spec tells the screen of each value that is read."""

from collections.abc import Mapping, Sequence

import numpy as np

from gvf.learners.records import Records
from gvf.learners.screen.sensor import Expected
from gvf.spec.clock import clock_values, values_in
from gvf.spec.models import HordeSpec, Screening
from gvf.spec.screening import tested_parts


def expectations(
    spec: HordeSpec, screening: Screening, columns: Mapping[str, range], ranges: Mapping[int, Sequence[float]]
) -> Records:
    """An `Expected` for each, or none where the horde has no use for the screen."""
    # Without a screen every reading is believed. Those of topics still pass through, to mark answers that lack one.
    # So do those that an alarm may blame.
    is_used = screening.is_on or spec.alarms or any(one.topic or one.future for one in spec.signals.values())
    table = Expected.new(sum(map(len, columns.values())) if is_used else 0)
    table["is_watched"] = spec.alarms is not None
    if not screening.is_on:
        table["is_exempt"] = True
        return table

    def places(values: Mapping[str, set[int] | None]) -> list[int]:
        own = ((columns.get(name, ()), positions) for name, positions in values.items())
        return [place for some, at in own for place in (some if at is None else (some[k] for k in at if some))]

    for place in ranges.keys() & range(len(table)):
        table[place].low, table[place].high = ranges[place]
    # A clock may read anything: its jumps are breaks in the stream.
    exempt = clock_values(spec) | dict.fromkeys(name for name, one in spec.signals.items() if one.screen is False)
    table["is_exempt"][places(exempt)] = True
    for cumulant in screening.cumulants:
        table["is_summed"][places(values_in(cumulant, spec))] = True
    for condition in screening.conditions:
        for expression, above, below in tested_parts(condition, spec):
            tested = places(values_in(expression, spec))
            table["tested_above"][tested] = np.fmax(table["tested_above"][tested], above)
            table["tested_below"][tested] = np.fmin(table["tested_below"][tested], below)
    return table
