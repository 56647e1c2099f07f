"""What policies need to know of a state beyond its signals: action values, estimates and searched parameters."""

from dataclasses import dataclass, field

import numpy as np

from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from gvf.engine.questions import facts_of
from gvf.engine.streams import Message
from gvf.learners.behavior import BehaviorModel
from gvf.learners.kernel import Floats
from gvf.learners.norm import track_norm
from gvf.learners.policy_search.episodes import Gaussian
from gvf.policy_search.basis import Basis


@dataclass
class PolicyInputs:
    sources: list[tuple[Floats, Floats]]
    """For each GVF that a greedy policy names, views of its [actions, features] weights and its diverged flag."""
    behavior: BehaviorModel | None
    norm: Floats
    searched: list[tuple[Basis, Gaussian]] = field(default_factory=list)
    """The current version of each searched policy. One that no GVF targets only holds its place in a state."""

    @property
    def are_signals_alone(self) -> bool:
        return not (self.sources or self.behavior or self.searched)

    def state(self, at: Observation) -> Floats:
        if self.are_signals_alone:
            return at.values
        with np.errstate(all="ignore"):
            values = [np.nan_to_num(weights[:, at.phi.indices] @ at.phi.values) for weights, _ in self.sources]
        trusted = [np.where(diverged, np.nan, q) for q, (_, diverged) in zip(values, self.sources, strict=True)]
        estimates = [self.behavior.estimate(at.phi)] if self.behavior else []
        searched = [
            basis.distribution(policy, at) if basis.is_targeted else np.ones(2 * len(policy.std))
            for basis, policy in self.searched
        ]
        return np.concatenate([at.values, *trusted, *estimates, *searched])

    def take(self, plan: Plan, before: Observation, after: Observation, message: Message) -> Floats:
        """The table of a transition's numbers. The behaviour is estimated first, and then sees the action."""
        norm, actions = track_norm(self.norm, before.phi, after.phi), plan.actions
        table = plan.questions.evaluate(self.state(before), self.state(after), facts_of(message, actions, norm))
        if self.behavior:
            action = (
                message.action
                if actions.continuous
                else np.arange(len(actions.names)) == actions.position.get(message.action[0], 0)
            )
            self.behavior.learn(before.phi, np.array(action, np.float64), norm)
        return table
