"""What policies need to know of a state beyond its signals: learned action values, and the estimated behaviour."""

from dataclasses import dataclass

import numpy as np

from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from gvf.engine.questions import Facts
from gvf.engine.streams import Message
from learners.behavior import BehaviorModel
from learners.kernel import Floats
from learners.norm import track_norm


@dataclass
class PolicyInputs:
    sources: list[tuple[Floats, Floats]]
    """For each GVF that a greedy policy names, views of its [actions, features] weights and its diverged flag."""
    behavior: BehaviorModel | None
    norm: Floats

    def state(self, at: Observation) -> Floats:
        if not self.sources and not self.behavior:
            return at.values
        with np.errstate(all="ignore"):
            values = [np.nan_to_num(weights[:, at.phi.indices] @ at.phi.values) for weights, _ in self.sources]
        trusted = [np.where(diverged, np.nan, q) for q, (_, diverged) in zip(values, self.sources, strict=True)]
        return np.concatenate([at.values, *trusted, *([self.behavior.estimate(at.phi)] if self.behavior else [])])

    def take(self, plan: Plan, before: Observation, after: Observation, message: Message) -> Floats:
        """The table of a transition's numbers. The behaviour is estimated first, and then sees the action."""
        norm, actions = track_norm(self.norm, before.phi, after.phi), plan.actions
        position = actions.position.get(message.action[0], 0) if actions.names else 0
        facts = Facts(
            message.behavior_prob, message.reward, message.terminated, norm, position, message.action, message.truncated
        )
        table = plan.questions.evaluate(self.state(before), self.state(after), facts)
        if self.behavior:
            action = message.action if actions.continuous else np.arange(len(actions.names)) == position
            self.behavior.learn(before.phi, np.array(action, np.float64), norm)
        return table
