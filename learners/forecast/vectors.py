"""What each place means in the forecaster's vectors.

Snapshots store these vectors, and the weights on them, by position. So to add or move a place takes a migration.
"""

from gvf.learners.forecast import constants
from gvf.learners.kernel import part

# The inputs of the ridge regressions. Each regression takes the first so many: see `input_counts`.
FROM_MEAN = 0
FROM_AVERAGE = 1
FIRST_STAGE = 2
FIRST_AMPLITUDE = FIRST_STAGE + len(constants.OWN_STAGE_STEPS)
FIRST_LAG = FIRST_AMPLITUDE + len(constants.AMPLITUDE_STEPS)
INTERCEPT = FIRST_LAG + constants.LAGS
FROM_FEATURES = INTERCEPT + 1
FIRST_COVARIATE = FROM_FEATURES + 1
PER_COVARIATE = 1 + len(constants.COVARIATE_STAGE_STEPS)
"""Its distance from its mean, and the gaps between its stages."""
MOST_INPUTS = FIRST_COVARIATE + PER_COVARIATE * constants.COVARIATES

# After a GVF's inputs comes a place for their target, and then these for each candidate.
QUICK, SLOW, PER_CANDIDATE = range(3)

# The regressions.
REVERSION, SMALL, OWN, FULL, REGRESSIONS = range(5)

# The experts. The memoryless ones, which need only the present state, come first.
LEVEL, CENTRE, FEATURES, AVERAGE, SMALL_FIT, OWN_FIT, FULL_FIT, EXPERTS = range(8)
MEMORYLESS_EXPERTS = AVERAGE

# The inputs of a chance's logistic regression. Each margin, and the volatility, is in units of the forecast's error.
ONE, EVENT_NOW, FEATURE_ODDS, FIRST_EVENT_RATE = range(4)
FORECAST_MARGIN = FIRST_EVENT_RATE + len(constants.EVENT_STEPS)
FULL_FIT_MARGIN = FORECAST_MARGIN + 1
PRESENT_MARGIN = FORECAST_MARGIN + 2
AVERAGE_MARGIN = FORECAST_MARGIN + 3
VOLATILITY = FORECAST_MARGIN + 4
LOGISTIC_INPUTS = VOLATILITY + 1

# The experts on a chance.
BY_MARGIN, BY_FEATURES, CHANCE_EXPERTS = range(3)

# The clues to an interval. Those from DISCORD on need a rhythm.
CONSTANT, LATEST_ERROR, RECENT_ERROR, LAST_MOVE, SIZE_OF_CHANGE, HEIGHT, DISCORD = range(7)
DEPARTURE, USUAL_SPREAD, CELL_ERROR, CLUES = range(DISCORD + 1, DISCORD + 5)


@part
def input_count(signals: int) -> int:
    """That of the full regression, in a horde with so many signals."""
    return FIRST_COVARIATE + PER_COVARIATE * min(signals, constants.COVARIATES)


@part
def input_counts(full: int) -> tuple[int, int, int, int]:
    """That of each regression. The small one ends with the fastest stages."""
    return FROM_MEAN + 1, FIRST_STAGE + constants.SMALL_FIT_STAGES, INTERCEPT + 1, full


@part
def first_input_of(covariate: int) -> int:
    return FIRST_COVARIATE + covariate * PER_COVARIATE


@part
def candidate_count(signals: int) -> int:
    """There are none where every signal is a covariate."""
    return min(signals, constants.CANDIDATES) if signals > constants.COVARIATES else 0
