"""From a chunk's states to their features, and to each GVF's cumulant, γ and ρ at each step."""

from collections.abc import Sequence

import numpy as np

from gvf.engine.compiled.inputs import fill_inputs
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.learning.policy_inputs import PolicyInputs
from gvf.features.feature_map import Encoding
from gvf.learners.chunk import FeatureRows
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.kernel import Floats, Indices


class Evaluation:
    """It may be run again whenever `signals` and `facts` have been refilled."""

    def __init__(
        self,
        compiled: CompiledSpec,
        policies: PolicyInputs,
        signals: Floats,
        facts: Floats,
        before: Indices,
        after: Indices,
        room: int,
    ) -> None:
        self._compiled, self._policies, self._signals = compiled, policies, signals
        self._steps = before, after, facts
        self._encoding = Encoding(compiled.observer.features, signals, room)
        self.inputs = np.empty((len(facts), *compiled.questions.shape))
        self.norms = np.empty((3, len(facts)))
        """As `fill_inputs` gives them."""
        self._fill_inputs = None if policies.adds_to_states else self._bind(signals)

    def run(self, active: Sequence[Sequence[Indices]]) -> FeatureRows:
        """The behaviour is estimated first, and then sees the action."""
        features = self._encoding.run(active)
        if self._fill_inputs:
            self._fill_inputs()
            return features
        compiled, policies, (before, _, facts) = self._compiled, self._policies, self._steps
        self._bind(policies.states(self._signals, features))()
        if policies.searched:
            compiled.questions.note_outcomes()
        if policies.behavior:
            policies.see_action(compiled.actions, features.row(before[0]), facts[0], self.norms[0, 0])
        return features

    def _bind(self, states: Floats) -> Stage:
        arrays = self.inputs, self.norms, states, *self._steps, *self._encoding.rows
        return bind(fill_inputs, *arrays, self._policies.norm, *self._compiled.questions.program)
