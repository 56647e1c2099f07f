"""Which steps are stored, where many streams send at once.

Thousands of streams would leave a few rows of each, and lags cannot be learned from those. So only the streams that
hold one of a few *slots* are stored. A stream gives its slot up after a long run, or when it has fallen silent.
"""

from gvf.learners.kernel import part
from gvf.learners.model import constants
from gvf.learners.model.past import Watch
from gvf.learners.records import Record, Records


class Slot(Record):
    who: int
    """The stream that holds it, or 0."""
    offered: int
    """The count of all streams' steps at its last."""
    run: int
    """How many of its steps have been stored since it took the slot."""


@part
def is_admitted(slots: Records, watch: Watch, offered: int) -> bool:
    """For the step that brings the count of all streams' steps to `offered`."""
    is_first = watch.offered == 0
    watch.gap = 0.0 if is_first else max(offered - watch.offered, constants.GAP_FADING * watch.gap)
    watch.offered = offered
    if is_first:  # Nothing says yet how crowded it is, and a stream may have no second step.
        return True
    if slots[watch.slot % len(slots)].who != watch.who:
        free = _free_slot(slots, offered - constants.SILENT_GAPS * watch.gap)
        if free < 0:
            return False
        watch.slot, slots[free].who, slots[free].run = free, watch.who, 0
    slot = slots[watch.slot % len(slots)]
    slot.offered = offered
    slot.run += 1
    return True


@part
def _free_slot(slots: Records, silent_since: float) -> int:
    found = -1
    for k in range(len(slots)):
        if slots[k].who == 0 or slots[k].offered < silent_since:
            return k
        if slots[k].run >= constants.SLOT_RUN:
            found = k
    return found
