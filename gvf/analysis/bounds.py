"""How much work an analysis takes on. docs/analysis.md lists these for users."""

from typing import Any, NamedTuple

from gvf import limits
from gvf.engine.intake.fields import check_keys
from gvf.errors import InvalidInput, TooLarge, expected


class Bounds(NamedTuple):
    steps: int
    weights: int
    """The order of a key matrix: its eigenvalues cost the cube of this."""
    active: int
    """Non-zero feature values, over all the steps."""
    products: float
    """Steps times the square of the features."""

    def check_steps(self, steps: int) -> None:
        if steps > self.steps:
            raise TooLarge(f"transitions: more than the limit of {self.steps:,}; use a part of the log")


REQUEST = Bounds(limits.TRANSITIONS, 2048, 10_000_000, 1e11)
"""A horde's methods, in process or on a server."""
COMMAND = Bounds(2_000_000, 4096, 50_000_000, 2e12)
RESAMPLES = 1000
RESAMPLED_STEPS = 400_000_000
"""A long log gets fewer resamples, so as to stay within this."""
MDP_STATES = 500


def transitions_of(request: Any) -> list[Any]:
    if isinstance(request, dict) and "next_obs" in request:
        raise InvalidInput('request: expected {"transitions": [...]}, got a single transition')
    transitions = check_keys("request", request, {"transitions"}).get("transitions")
    if not isinstance(transitions, list):
        raise expected("transitions", "a list of transitions", transitions)
    if len(transitions) > REQUEST.steps:
        raise TooLarge(
            f"transitions: {len(transitions):,} is over the limit of {REQUEST.steps:,} a request; "
            "`gvf evaluate` and `gvf stability` take longer logs"
        )
    return transitions
