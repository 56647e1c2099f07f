"""Keeps a long outage of the subject's sensor out of a stream's history, and out of what is learned after it."""

from gvf.learners.forecast.constants import LAGS, STEPS_BETWEEN_OUTAGES
from gvf.learners.forecast.tables import Gvf, History, Queue
from gvf.learners.kernel import part


@part
def is_long(gvf: Gvf, queue: Queue) -> bool:
    is_unmoved = gvf.step.has_level and gvf.history.count > 0 and gvf.step.level == gvf.history.latest.level
    return bool(queue.skipped > LAGS and is_unmoved)


@part
def stand_still(gvf: Gvf) -> float:
    """Gives the last answer again. Were the history to go on, its slow averages would come to the one dead reading."""
    history = gvf.history
    if history.broken_lags == -STEPS_BETWEEN_OUTAGES:
        history.broken_lags = LAGS
    elif history.broken_lags < LAGS:
        history.broken_lags = 0
    return history.latest.answer


@part
def move_on(history: History) -> bool:
    """Takes a new state, and says whether its lags are clear of the last outage."""
    history.broken_lags = max(history.broken_lags - 1, -STEPS_BETWEEN_OUTAGES)
    return bool(history.broken_lags <= 0)
