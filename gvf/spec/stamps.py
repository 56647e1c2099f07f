"""The Unix time that a reading may carry where the spec's `time` is a rate.

It places the reading in the day and the week, and measures nothing. So it is no signal, and a sender may leave it out.
"""

from gvf.rows import STAMP
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

# A clock before 1973 counts from a boot or from the start of a simulation.
EARLIEST_STAMP = 1e8


def takes_stamps(spec: HordeSpec) -> bool:
    return isinstance(spec.time, Rate) and STAMP not in spec.signals
