"""What a choice asks of a stream's outlook."""

import zlib
from typing import NamedTuple

import numpy as np

from gvf.learners.control.decision import Decision, best_candidate, best_plan
from gvf.learners.control.world import Goal, ModelWorld
from gvf.learners.kernel import Floats
from gvf.learners.model.journey import Journey
from gvf.learners.model.outlook import Outlook
from gvf.learners.model.tried import Region


class Question(NamedTuple):
    goal: Goal
    risk: float
    told: Floats
    """[steps, values], and NaN for all that is not known ahead."""
    candidates: Floats | None
    """[plans, steps, action size], with a discrete action as its position."""
    ranges: Floats
    """[continuous actions, 2]: as declared, or infinite."""

    def answer(self, outlook: Outlook) -> Decision | float:
        """Or the doubt that leaves every plan without an answer."""
        journey = outlook.journey(self.told, self.goal.columns[~outlook.spec.layout.is_told[self.goal.columns]])
        if not isinstance(journey, Journey):
            return journey
        with np.errstate(all="ignore"):
            world, tried = ModelWorld(journey, self.goal, self.risk), journey.tried
            tried = tried.within(*self.ranges.T) if isinstance(tried, Region) else tried
            if self.candidates is not None:
                return best_candidate(world, tried, self.candidates, self.risk)
            # With one seed for every state, a search that puts something off would do so at every step.
            return best_plan(world, tried, len(self.told), self.risk, zlib.crc32(journey.origin.states.tobytes()))
