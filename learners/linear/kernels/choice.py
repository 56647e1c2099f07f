"""Chooses between the lazy and the dense kernel, by the rows that each would visit, and sizes the lazy one's log.

The choice reads only the features and the order of the streams. So it is the same for any set of GVFs and any cutting
into chunks, and so is the rounding.
"""

import math
from typing import NamedTuple

REVIEW_STEPS = 32
# A stream counts as learning for this many reviews after its last step.
_RECENT_REVIEWS = 32
# A row that is in the cache takes about this share of the time of one in memory.
_CACHED = 0.15
# To set up a log takes a small bank about as long as this many rows.
_SETUP_ROWS = 2000
# Each flush goes back over the whole log, which many small slices would pay for. Few large ones make steps uneven.
_SLICE_ROWS, _MOST_SLICES = 256, 16
# These bound a log's memory. One whose entries run out is flushed whole.
_LONGEST, _MOST_SPARE_ENTRIES = 256, 2**20
_FEW_STREAMS, _MOST_STREAMS, _MOST_STREAM_FEATURES = 16, 256, 2**24


class LogSize(NamedTuple):
    length: int
    """In steps. It is a multiple of `slices`."""
    slices: int
    entries: int


def most_pending_streams(features: int, has_h: bool) -> int:
    """How many streams a log may have.

    It keeps each one's φ, and each trace's sum with each φ. Unbounded, the first would take gigabytes where features
    are many, and the second would dwarf the traces where they are few.
    """
    return 1 if has_h else max(min(_MOST_STREAM_FEATURES // features, features // 2, _MOST_STREAMS), _FEW_STREAMS)


def log_size(features: int, streams: int) -> LogSize:
    """Balances the logged steps that each step reads against the rows that it flushes, which cost more with streams."""
    length = min(math.sqrt(features), _LONGEST) * (1 if streams < 4 else 2 if streams < 32 else 4)
    slices = min(math.ceil(features / _SLICE_ROWS), _MOST_SLICES)
    length = math.ceil(length / slices) * slices
    # One step makes up to two entries for each feature.
    return LogSize(length, slices, 2 * features + min(length * features // 8, _MOST_SPARE_ENTRIES))


class KernelChoice:
    def __init__(self, features: int, has_h: bool) -> None:
        self._features = features
        self.most_streams = most_pending_streams(features, has_h)
        self._lazy_rows: float | None = None
        self._known = 0
        """How many streams were recent at the last review."""
        self.is_lazy, self.size = False, log_size(features, 1)
        self.steps = 0
        self.recent: dict[str, int] = {}
        """For each stream, the review after which it last learned."""
        # What has happened since the last review.
        self.changed = self.switches = self.flushes = 0

    def review(self, active: int) -> None:
        """Takes in the last `REVIEW_STEPS` steps. `active` is how many features are not 0."""
        features, arrivals = self._features, len(self.recent) - max(self._known, 1)
        oldest = self.steps // REVIEW_STEPS - _RECENT_REVIEWS
        self.recent = {stream: last for stream, last in self.recent.items() if last >= oldest}
        self._known = len(self.recent)
        is_alone = self._known > self.most_streams  # Each change of stream then flushes all.
        streams = 1 if is_alone else max(self._known, 1)
        self.size = log_size(features, streams)
        length = min(self.size.length, self.size.entries / max(active, 1))
        changed, passes = self.changed / REVIEW_STEPS, self.flushes + self.switches * is_alone
        rows = changed + features / length + passes * (2 * features + _SETUP_ROWS) / REVIEW_STEPS
        rows += _CACHED * (2 * active + length * (4 + changed / 16) + streams * (features / length + changed / 4))
        rows += _CACHED * max(arrivals, 0) * streams * features / REVIEW_STEPS  # Each has all their traces copied.
        rows = min(rows, 2 * features)  # Or a burst of new streams would be remembered for long.
        self._lazy_rows = rows if self._lazy_rows is None else (self._lazy_rows + rows) / 2
        # Leaving the lazy kernel costs a pass over all rows, so the two thresholds lie apart.
        self.is_lazy = self._lazy_rows < (0.9 if self.is_lazy else 0.7) * features
        self.changed = self.switches = self.flushes = 0
