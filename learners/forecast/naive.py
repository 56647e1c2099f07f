"""Sets a stream's answers beside naive forecasts: the present level, and the same time a day and a week before.

To tie with one is no fault, since nothing beats the level of a random walk. To lose clearly to one is.
"""

from gvf.learners.forecast import constants
from gvf.learners.forecast.tables import Rivals
from gvf.learners.kernel import flushed, part


@part
def compare(rivals: Rivals, errors: tuple[float, float, float, float], weight: float, keep: float, negligible: float) -> None:
    """Takes the answer's error, and then those of the three. To lose by a `negligible` square is to tie."""
    rivals.count += 1
    squares = rivals.squares
    for k in range(len(errors)):
        squares[k] = flushed(keep * squares[k] + weight * errors[k] * errors[k])
    rivals.negligible = flushed(keep * rivals.negligible + weight * negligible)
    best = min(squares[1], squares[2], squares[3])
    tolerated = constants.CLEARLY_WORSE * best + rivals.negligible
    rivals.is_beaten = rivals.count >= constants.OUTCOMES_FOR_RIVALS and squares[0] > tolerated
