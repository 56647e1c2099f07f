"""Every GVF's cumulant, γ, ρ and parameters for one transition, from one run of one program."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gvf.engine.compiled.gvfs import CompiledGvf, GvfCompiler
from gvf.engine.compiled.inputs import fill_table
from gvf.expressions.program import pass_on
from gvf.learners.chunk import ACTION, BEHAVIOR_PROB, CUMULANT, GAMMA_NEXT, REWARD
from gvf.learners.kernel import Floats, Indices
from gvf.learners.linear.learner import Step
from gvf.learners.scoring.tables import Question
from gvf.policy_search.basis import search_bytes
from gvf.spec.policies import EstimatedPolicy


class Questions:
    """Fills a table with a column for each of `gvfs`, and a row for each of `rows`."""

    def __init__(
        self, compiler: GvfCompiler, gvfs: Sequence[CompiledGvf], column_of: Mapping[str, int], names_action: bool
    ) -> None:
        """`names_action` says whether an expression of a question, or a searched policy's reward, has `action`."""
        spec, observer, actions = compiler.spec, compiler.observer, compiler.actions
        self.bases, self.search_bytes = compiler.bases, search_bytes(compiler.bases)
        self.scope = scope = compiler.scope
        self.rows, sources = _sources(compiler, gvfs)
        self.shape = len(self.rows), len(gvfs)
        self.targets = [gvf.target for gvf in gvfs]
        self.subject_signals = [gvf.subject_signal for gvf in gvfs]
        self.scored = np.frombuffer(bytearray().join([gvf.scored for gvf in gvfs]), Question.DTYPE)
        """What scoring is told of each."""
        self._outcome_registers = compiler.outcome_registers
        self._evaluated: dict[str, Floats] = {}
        code, self._registers = scope.program.assemble()
        self.program = code, self._registers, sources, scope.state_size
        """The last arguments of the kernels that fill tables."""
        read = [(at, column_of[name]) for name, at in observer.predictions.items() if name in column_of]
        ends, predictions = sources[[CUMULANT, GAMMA_NEXT]], np.array(read, np.int64).reshape(-1, 2)
        self.reading = code, self._registers.copy(), scope.state_size, ends, predictions
        """For tracing readings to questions: the code, its registers, where the second state begins, each GVF's
        cumulant and γ, and pairs of a state's register and the GVF whose answer it holds."""
        self.is_default = self.scored["is_default"] != 0
        self.is_screened = np.array([gvf.is_screened for gvf in gvfs], bool)
        self._idle, self._unknown = np.zeros((2, ACTION + actions.size))
        self._idle[ACTION:] = next(iter(actions.position), 0.0)
        self._unknown[REWARD] = self._unknown[ACTION:] = math.nan
        self._clock = list(observer.signals.get(spec.time, ())) if isinstance(spec.time, str) else []

        off_policy, searched = any(gvf.is_off_policy for gvf in gvfs), self.bases
        uses_action = "action" in self.rows or names_action
        self.needs_action = bool(off_policy or searched) or uses_action or isinstance(spec.behavior, EstimatedPolicy)
        self.is_weighted = np.array([gvf.is_weighted for gvf in gvfs], bool)
        """By GVF: whether it learns by importance ratios."""
        weighted = next(itertools.chain((gvf.name for gvf in gvfs if gvf.is_weighted), searched), None)
        self.needing_behavior_prob = None if spec.behavior else weighted
        """The name of a GVF or a searched policy that cannot learn from a transition without `behavior_prob`."""
        self.learns_only_by_ratios = bool(weighted and self.is_weighted.all())
        """If so, a step that gives no ratio has nothing to teach, and refusing it costs its sender no answers."""

    @functools.cached_property
    def reads_action(self) -> NDArray[np.bool_]:
        """By GVF: whether any of its inputs is computed from the action."""
        code, registers, sources, _ = self.program
        reads = np.zeros(len(registers), np.int32)
        reads[self.scope.facts[ACTION:]] = 1
        pass_on(reads, code)
        return np.asarray(reads[sources].any(axis=0))

    def outcome(self, policy: str) -> Floats:
        """For a searched policy: log μ and the reward of the transition that was evaluated last."""
        return self._evaluated[policy]

    def note_outcomes(self) -> None:
        """Keeps them from being overwritten by the program's next run."""
        self._evaluated = {name: self._registers[registers] for name, registers in self._outcome_registers.items()}

    def staying(self, state: Floats) -> Floats:
        """The inputs of a transition from a state, as `PolicyInputs.state` gives it, to itself."""
        return self._table(state, state, self._idle)

    def arriving(self, before: Floats | None, after: Floats, facts: Floats | None) -> Floats:
        """The inputs of an arrival in a state: NaN for those that need unknown `facts`."""
        if before is None:
            # As if the same readings had come a second earlier, for a step of no length says nothing.
            before = after.copy()
            before[self._clock] -= 1.0
        if facts is not None:
            facts = facts.copy()
            facts[BEHAVIOR_PROB] = 0.0
        return self._table(before, after, self._unknown if facts is None else facts)

    def distribution(self, policy: str, state: Floats) -> Floats:
        self.staying(state)
        return self._registers[list(self.scope.policies[policy].now)]

    def _table(self, before: Floats, after: Floats, facts: Floats) -> Floats:
        table = np.empty(self.shape)
        fill_table(table, before, after, 1.0, facts, *self.program)
        return table


def _sources(compiler: GvfCompiler, gvfs: Sequence[CompiledGvf]) -> tuple[dict[str, int], Indices]:
    """The rows that these GVFs have, by name, and the register of each row and GVF."""
    names, packed = list(compiler.rows), [gvf.rows for gvf in gvfs]
    met = np.frombuffer(b"".join(dict.fromkeys(packed)), np.int64).tolist()
    used = list(dict.fromkeys([*range(len(Step._fields)), *met]))
    sources = np.full((len(names), len(gvfs)), compiler.scope.program.constant(0.0))
    columns = np.repeat(np.arange(len(gvfs)), np.fromiter(map(len, packed), np.int64, len(gvfs)) // 8)
    registers = np.frombuffer(b"".join([gvf.registers for gvf in gvfs]), np.int64)
    sources[np.frombuffer(b"".join(packed), np.int64), columns] = registers
    return {names[row]: k for k, row in enumerate(used)}, sources[used]
