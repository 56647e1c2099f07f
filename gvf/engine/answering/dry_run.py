"""Transitions as one GVF would see them, with nothing learned."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import TransitionBatch
from gvf.engine.intake.parse import BatchBuilder
from gvf.engine.learning.evaluation import Evaluation
from gvf.engine.observing.streams import Stream
from gvf.engine.observing.stretches import cut
from gvf.engine.state import State
from gvf.engine.step import longest_chunk
from gvf.errors import InvalidInput, shown
from gvf.learners.chunk import TERMINATED, TRUNCATED
from gvf.learners.kernel import Features
from gvf.learners.linear.learner import Numbers, Rows
from gvf.learners.scoring.step import NONE_SKIPPED, mask_invalid
from gvf.learners.scoring.tables import GvfScores
from gvf.spec.feedback import uses_for
from gvf.spec.holds import lacks_density, no_ratios
from gvf.spec.learners import complete_learner, greedy_sources
from gvf.spec.what_ifs import uses_model

_STREAM = "log"
_BATCH = 256


class DryStep(NamedTuple):
    phi: Features
    phi_next: Features
    cumulant: float
    gamma_next: float
    rho: float
    lam: float
    interest: float
    norm: float
    """The recent mean ‖φ‖², by which a scaled step size is divided."""
    is_start: bool
    """No trace leads into this step."""
    is_last: bool
    """It is `terminated` or `truncated`."""
    live: bool
    """False where the GVF would skip it. Its numbers are then 0."""
    numbers: Numbers
    """Everything else that its learner would be given, each with a last axis of length 1."""


class DryRun:
    """Make it in the horde's thread. It then shares nothing with the horde, and can run anywhere, once."""

    def __init__(self, state: State, gvf: str) -> None:
        spec = state.compiled.spec
        self.gvf = state.compiled.by_column[state.compiled.column(gvf)]
        for field, name in uses_for(spec, self.gvf):
            raise InvalidInput(
                f"gvf: {shown(gvf)} cannot be analysed on a log, since {field} reads the prediction of {shown(name)}, "
                "which a log does not hold"
            )
        needed = {gvf, *greedy_sources(spec)}
        self._spec = spec.model_copy(update={"gvfs": [other for other in spec.gvfs if other.name in needed]})
        self._policy_inputs = copy.deepcopy(state.learning.policy_inputs)
        self._observer_arrays = copy.deepcopy(state.compiled.observer.arrays())
        self.features = state.compiled.observer.features.size

    def require_ratios(self) -> None:
        """`dyna-v1` does without the behaviour's probabilities. This asks for them as any other learner would."""
        if lacks_density(self.gvf, self._spec):
            raise InvalidInput(
                f"gvf: {shown(self.gvf.name)} cannot be analysed on a log, since {no_ratios(self.gvf)}; "
                "ask about a `gaussian` policy"
            )
        if uses_model(self.gvf):
            weighted = complete_learner(self.gvf.model_copy(update={"learner": None}), "gtd", 0)
            gvfs = [weighted if gvf.name == weighted.name else gvf for gvf in self._spec.gvfs]
            self._spec = self._spec.model_copy(update={"gvfs": gvfs})

    def steps(self, transitions: Iterable[Any]) -> Iterator[DryStep]:
        """One for each transition that would be learned from. `seq` and `stream` play no part."""
        compiled, policies, streams, was_live = (
            CompiledSpec(self._spec),
            self._policy_inputs,
            {_STREAM: Stream()},
            False,
        )
        column, table = compiled.column(self.gvf.name), GvfScores.new(len(compiled.names))
        compiled.observer.take_over(self._observer_arrays)
        for batch in _batches(transitions, compiled, streams):
            for _, _, signals, active, facts, *_ in cut(
                batch, streams, compiled.observer, lambda: longest_chunk(compiled, policies)
            ):
                if not len(facts):
                    was_live = False
                    continue
                before, room = np.arange(len(facts)), compiled.observer.features.room_for(active)
                evaluation = Evaluation(compiled, policies, signals, facts, before, before + 1, room)
                features, inputs, norms = evaluation.run(active), evaluation.inputs, evaluation.norms
                mask_invalid(inputs, table, NONE_SKIPPED, -1)
                for t, own in enumerate(inputs[:, :, column : column + 1].copy()):
                    numbers = Rows(own, compiled.questions.rows)
                    values = [float(numbers[name][0]) for name in ("cumulant", "gamma_next", "rho", "lam", "interest")]
                    is_start, was_live = not was_live, bool(numbers["live"][0])
                    is_last = bool(facts[t, TERMINATED] or facts[t, TRUNCATED])
                    states = features.row(t), features.row(t + 1)
                    yield DryStep._make([*states, *values, float(norms[2, t]), is_start, is_last, was_live, numbers])


def _batches(
    transitions: Iterable[Any], compiled: CompiledSpec, streams: Mapping[str, Stream]
) -> Iterator[TransitionBatch]:
    """Each is checked against the stream as the one before left it."""
    unread, ignored = iter(transitions), {"seq": None, "stream": None}
    for first in itertools.count(0, _BATCH):
        if not (some := [t | ignored if isinstance(t, dict) else t for t in itertools.islice(unread, _BATCH)]):
            return
        builder = BatchBuilder(compiled, streams, learn=True, run=None, checks_repeats=False)
        builder.add(some, _STREAM, first)
        yield builder.batch()
