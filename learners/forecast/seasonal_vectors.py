"""What each place means in the second stage's vector: its experts, their mixture, its inputs, and last their target.

Snapshots store these, and the weights on them, by position. So to add or move a place takes a migration.
"""

from gvf.learners.forecast.rhythms import tables as rhythm
from gvf.learners.kernel import part

PLAIN, DAY_AGO, WEEK_AGO, USUAL, SMALL_FIT, UNTOLD_FIT, FULL_FIT, MIXED, FIRST_INPUT = range(9)

# The inputs, counted from the first. Each regression takes the first so many: see `input_counts`.
PLAIN_CHANGE, USE, FIRST_PROFILE = range(3)
# Each profile has the change that it expects, and then how far the subject now is from it.
PER_PROFILE = 2
FIRST_GAP = FIRST_PROFILE + PER_PROFILE * rhythm.PROFILES
# Each mean gap comes as it is, and then carried to the horizon as a share of the usual's height, and of its spread.
PER_GAP = 3
CYCLE_GAP = FIRST_GAP + PER_GAP * rhythm.GAPS
AVERAGE, FROM_MEAN, LAST_MOVE, SWING, EFFECT_NOW, EFFECT, FIRST_DRIVER = range(CYCLE_GAP + 1, CYCLE_GAP + 8)
PER_DRIVER = 1 + rhythm.SUMMARIES
"""Its last reading, and the summaries of those to come."""


@part
def input_counts(drivers: int) -> tuple[int, int, int, int]:
    """That of each of a `Ridge`'s regressions, of which the first is not used."""
    return 0, FIRST_PROFILE + PER_PROFILE * rhythm.MAIN_PROFILES, EFFECT, FIRST_DRIVER + PER_DRIVER * drivers
