"""A state in which the learners answer with nothing learned."""

import functools
from collections.abc import Mapping

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.learning.policy_inputs import PolicyInputs
from gvf.engine.observing.observations import Observation
from gvf.learners.chunk import CUMULANT, NO_DOUBTS, FeatureRows
from gvf.learners.kernel import Features, Floats
from gvf.learners.told import NOTHING_TOLD, Told, told_in


class Situation:
    """A `gvf.learners.chunk.Arrival`: the state `at`, reached from `before` or as a start."""

    model_state: Floats
    model_doubt: int

    def __init__(
        self,
        compiled: CompiledSpec,
        policies: PolicyInputs,
        stream: str | None,
        at: Observation,
        before: Observation | None = None,
        facts: Floats | None = None,
        is_probe: bool = False,
        phi: Features | None = None,
        told: Told = NOTHING_TOLD,
    ) -> None:
        self._at = at
        self.doubts, self.told = NO_DOUBTS, told
        self._compiled, self._policies, self._before = compiled, policies, before
        self.stream, self.facts, self.is_probe, self.signals = stream, facts, is_probe, at.values
        self.is_staying = before is at
        self.phi = compiled.observer.features_of(at) if phi is None else phi
        self.rows: Mapping[str, int] = compiled.questions.rows

    def screened(self) -> "Situation":
        """As the default learners see it."""
        if not self._compiled.observer.has_two_halves:
            return self
        given = np.array([self.signals, (self._before or self._at).values])
        if (seen := self._compiled.observer.screened(given)) is given:
            return self
        at = self._at._replace(values=seen[0])
        before = at if self.is_staying else self._before and self._before._replace(values=seen[1])
        return Situation(
            self._compiled, self._policies, self.stream, at, before, self.facts, self.is_probe, told=self.told
        )

    @functools.cached_property
    def staying(self) -> Floats:
        return self._compiled.questions.staying(self._policies.state(self.signals, self.phi))

    @functools.cached_property
    def arriving(self) -> Floats:
        before, state = self._before, self._policies.state
        left = state(before.values, self._compiled.observer.features_of(before)) if before else None
        table = self._compiled.questions.arriving(left, state(self.signals, self.phi), self.facts)
        if self.is_staying:
            table[CUMULANT] = np.nan
        return table


def arrival_in(
    compiled: CompiledSpec,
    policies: PolicyInputs,
    stream: str,
    signals: Floats,
    features: FeatureRows,
    told: Told,
    state: int,
) -> Situation:
    """One of a chunk's states, by its number."""
    at = Observation(signals[state], ())
    return Situation(compiled, policies, stream, at, phi=features.row(state), told=told_in(told, state))
