"""What policies need to know of a state beyond its signals: action values, estimates and searched parameters."""

from dataclasses import dataclass, field

import numpy as np

from gvf.actions import Actions
from gvf.learners.behavior import BehaviorModel
from gvf.learners.chunk import ACTION, POSITION, FeatureRows
from gvf.learners.kernel import Features, Floats
from gvf.learners.policy_search.episodes import Gaussian
from gvf.learners.records import Records
from gvf.policy_search.basis import Basis


@dataclass
class PolicyInputs:
    sources: list[tuple[Floats, Floats]]
    """For each GVF that a greedy policy names, views of its [actions, features] weights and its diverged flag."""
    behavior: BehaviorModel | None
    norm: Records
    """One `Norm`."""
    computed: int
    """As the observer's."""
    searched: list[tuple[Basis, Gaussian]] = field(default_factory=list)
    """The current version of each searched policy. One that no GVF targets only holds its place in a state."""

    @property
    def adds_to_states(self) -> bool:
        return bool(self.sources or self.behavior or self.searched)

    def state(self, signals: Floats, phi: Features) -> Floats:
        """The signals, and then all that policies need."""
        if not self.adds_to_states:
            return signals
        with np.errstate(all="ignore"):
            values = [np.nan_to_num(weights[:, phi.indices] @ phi.values) for weights, _ in self.sources]
        trusted = [np.where(diverged, np.nan, q) for q, (_, diverged) in zip(values, self.sources, strict=True)]
        estimates = [self.behavior.estimate(phi)] if self.behavior else []
        searched = [
            basis.distribution(policy, signals) if basis.is_targeted else np.ones(2 * len(policy.std))
            for basis, policy in self.searched
        ]
        return np.concatenate([signals[: self.computed], *trusted, *estimates, *searched])

    def states(self, signals: Floats, features: FeatureRows) -> Floats:
        if not self.adds_to_states:
            return signals
        return np.array([self.state(values, features.row(k)) for k, values in enumerate(signals)])

    def see_action(self, actions: Actions, phi: Features, facts: Floats, norm: float) -> None:
        if self.behavior and not np.isnan(facts[ACTION]):
            action = facts[ACTION:] if actions.continuous else np.arange(len(actions.names)) == facts[POSITION]
            self.behavior.learn(phi, np.array(action, np.float64), norm)
