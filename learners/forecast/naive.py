"""Sets a stream's answers beside naive forecasts: the present level, and the same time a day and a week before.

To tie with one is no fault, since nothing beats the level of a random walk. To lose clearly to one is.
"""

from gvf.learners.forecast import constants
from gvf.learners.forecast.tables import Rivals
from gvf.learners.kernel import flushed, part


@part
def compare(rivals: Rivals, errors: tuple[float, float, float, float], weight: float, keep: float) -> None:
    """Takes the answer's error, and then those of the three."""
    rivals.count += 1
    squares = rivals.squares
    for k in range(len(errors)):
        squares[k] = flushed(keep * squares[k] + weight * errors[k] * errors[k])
    best = min(squares[1], squares[2], squares[3])
    tolerated = constants.CLEARLY_WORSE * best + constants.NEGLIGIBLE_SHARE * squares[1]
    rivals.is_beaten = rivals.count >= constants.OUTCOMES_FOR_RIVALS and squares[0] > tolerated
