"""What each place means in the second stage's vector: its experts, their mixture, its inputs, and last their target.

Snapshots store these, and the weights on them, by position. So to add or move a place takes a migration.
"""

from gvf.learners.forecast.rhythms import tables as rhythm
from gvf.learners.kernel import part

PLAIN, DAY_AGO, WEEK_AGO, USUAL, SMALL_FIT, UNTOLD_FIT, FULL_FIT, MIXED, FIRST_INPUT = range(9)

# The inputs, counted from the first. Each regression takes the first so many: see `input_counts`.
PLAIN_CHANGE, USE, FIRST_PROFILE = range(3)
_MAIN_PROFILES = (rhythm.USUAL, rhythm.KIND, rhythm.CYCLE)
_ORDER = (*_MAIN_PROFILES, *(k for k in range(rhythm.PROFILES) if k not in _MAIN_PROFILES))
OF_PROFILE = tuple(FIRST_PROFILE + 2 * _ORDER.index(k) for k in range(rhythm.PROFILES))
"""Each has the change that it expects, and then how far the subject now is from it."""
_SMALL_INPUTS = FIRST_PROFILE + 2 * len(_MAIN_PROFILES)
FIRST_GAP = FIRST_PROFILE + 2 * rhythm.PROFILES
FIRST_SHARE = FIRST_GAP + rhythm.GAPS
_FIRST_OTHER = FIRST_SHARE + 2 * rhythm.GAPS
CYCLE_GAP, AVERAGE, SPREAD, FROM_MEAN, LAST_MOVE, SWING, EFFECT_NOW, EFFECT, FIRST_DRIVER = range(
    _FIRST_OTHER, _FIRST_OTHER + 9
)
PER_DRIVER = 1 + rhythm.SUMMARIES
"""Its last reading, and the summaries of those to come."""


@part
def input_counts(drivers: int) -> tuple[int, int, int, int]:
    """That of each of a `Ridge`'s regressions, of which the first is not used."""
    return 0, _SMALL_INPUTS, EFFECT, FIRST_DRIVER + PER_DRIVER * drivers
