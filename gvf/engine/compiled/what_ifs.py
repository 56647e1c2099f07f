"""What `dyna-v1` is told of a spec: its values, and its policies and questions as formulas of imagined steps."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.actions import Actions
from gvf.engine.compiled.model_values import AFTER, BEFORE, Extra, ModelValues
from gvf.engine.compiled.questions import Questions
from gvf.engine.observing.observations import Observer
from gvf.expressions.formula import Formula
from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.states import Mask
from gvf.learners.outcomes import EVENT_BY_THEN
from gvf.learners.records import Records
from gvf.learners.scoring.waiting import GRACE, is_late, is_nearest
from gvf.learners.what_if import constants
from gvf.learners.what_if.spec import AnswerForm, Drivers, Policy, RolloutGroup, Transitions, WhatIfSpec
from gvf.questions.form import Target
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import DiscretePolicy, GaussianPolicy, HoldPolicy, WhenPolicy


def compile_what_ifs(
    spec: HordeSpec, gvfs: Sequence[GvfSpec], first: int, observer: Observer, questions: Questions, actions: Actions
) -> tuple[WhatIfSpec, ModelValues]:
    """For these GVFs, which are the horde's columns from `first` on."""
    return _Compiler(spec, gvfs, first, observer, questions, actions).compile()


def _seconds_ahead(target: Target) -> float:
    if not (target.horizon and target.horizon.is_seconds):
        return math.inf
    return target.horizon.length * (1 if target.has_hard_horizon else constants.TIME_CONSTANTS)


class _Registers(NamedTuple):
    """By GVF, where the questions' program leaves each. Only a hard horizon has the last three."""

    cumulant: Indices
    gamma_next: Indices
    level: Indices
    duration: Indices
    horizon: Indices


class _HardHorizons(NamedTuple):
    """The GVFs of a rollout group that ask for a value at some time, or for the chance of an event by then.

    The last three fields are [those GVFs, 1].
    """

    positions: Indices
    clock: Formula
    """The time between two observations."""
    level: Formula
    """The subject before a step."""
    is_even: Mask
    """Every step takes the same time, so the clock gives that of one step, whatever it is shown."""
    is_chance: Mask
    horizon: Floats

    def settle(self, steps: Transitions, facts: Floats, cumulants: Floats, gammas: Floats) -> Mask:
        """Turns their subjects into cumulants and γs whose return is the outcome. Says where a step came too late."""
        elapsed = self.clock(steps.start, steps.after, facts) * np.where(self.is_even, steps.taken, 1)
        left = self.horizon - elapsed
        duration = elapsed / steps.taken
        are_late = np.zeros(cumulants.shape, bool)
        are_late[self.positions] = late = is_late(left, GRACE * duration)
        subject = np.where(late, self.level(steps.before, steps.after, facts), cumulants[self.positions])
        goes_on = gammas[self.positions] * ~(is_nearest(left, duration) | np.isnan(left))
        happens = np.sign(np.abs(subject)) * ~np.isnan(left)
        is_settled = (goes_on == 0) | steps.is_last
        cumulants[self.positions] = np.where(self.is_chance, happens, subject * is_settled)
        gammas[self.positions] = np.where(self.is_chance, goes_on * (1 - happens), goes_on)
        return are_late


class _Compiler:
    def __init__(
        self,
        spec: HordeSpec,
        gvfs: Sequence[GvfSpec],
        first: int,
        observer: Observer,
        questions: Questions,
        actions: Actions,
    ) -> None:
        self._spec = spec
        self._gvfs = gvfs
        self._columns = slice(first, first + len(gvfs))
        self._questions = questions
        self._actions = actions
        self._targets = questions.targets[self._columns]
        self._policy_names = list(dict.fromkeys(str(gvf.policy) for gvf in gvfs))
        self._code, self._initial, sources, _ = questions.program
        self._registers = _Registers(
            *(sources[questions.rows.get(row, 0), self._columns] for row in _Registers._fields)
        )
        self._values = ModelValues(spec, observer, questions, actions, self._signals_read())
        self._forms = self._answer_forms()
        told = [register for name in observer.reader.known_ahead for register in observer.reader.columns[name]]
        values = np.array([self._values.column_of.get(register, -1) for register in told], np.int64)
        self._drivers = Drivers(values, observer.clock, observer.usual_step)

    def compile(self) -> tuple[WhatIfSpec, ModelValues]:
        policies = {}
        extras: list[Extra] = []
        for name in self._policy_names:
            policies[name] = self._policy(name, first_extra=len(extras))
            if policies[name].extras is not None:
                extras += self._extras(name)

        # Questions that are short, long, or wait for an event each get rollouts of their own.
        together = defaultdict(list)
        for k, gvf in enumerate(self._gvfs):
            steps = self._forms["steps_ahead"][k] = self._steps_ahead(k)
            together[str(gvf.policy), steps > constants.SHORT_HORIZON, steps == math.inf].append(k)
        groups = [self._group(policies[name], np.array(gvfs)) for (name, *_), gvfs in together.items()]

        questions = [gvf.plain() | {"watch": None} for gvf in self._gvfs]
        meaning = questions, [self._spec.policies[name] for name in self._policy_names]
        model = self._values.model_spec(extras, meaning)
        return WhatIfSpec(model, groups, self._forms, self._drivers), self._values

    def _signals_read(self) -> list[int]:
        """The observer's registers that any question or policy reads, before a step or after it."""
        outputs = [*self._registers.cumulant.tolist(), *self._registers.gamma_next.tolist()]
        outputs += [register for name in self._policy_names for register in self._policy_registers(name)]
        read = set(Formula(self._code, self._initial, outputs).registers)
        return [k for k, pair in enumerate(zip(*self._questions.scope.values, strict=True)) if read.intersection(pair)]

    def _answer_forms(self) -> Records:
        layout = self._values.layout
        signals = self._questions.subject_signals[self._columns]
        subjects = np.array([self._values.column_of.get(signal, -1) for signal in signals], np.int64)
        is_angle = (subjects >= 0) & (layout.periods[subjects] > 0)
        is_on_a_line = (subjects >= 0) & ~is_angle
        forms = AnswerForm.new(len(subjects))
        forms["least"], forms["most"] = np.array([target.bounds for target in self._targets]).T
        forms["range_low"] = np.where(is_on_a_line, layout.low[subjects], -math.inf)
        forms["range_high"] = np.where(is_on_a_line, layout.high[subjects], math.inf)
        forms["subject_column"] = subjects
        forms["angle_column"] = np.where(is_angle, subjects, -1)
        forms["is_chance"] = [target.outcome == EVENT_BY_THEN for target in self._targets]
        forms["is_until_event"] = [not target.is_steady for target in self._targets]
        forms["seconds_ahead"] = [_seconds_ahead(target) for target in self._targets]
        return forms

    def _reads(self, formula: Formula) -> Mask:
        return np.isin(np.arange(self._values.layout.values), formula.columns(BEFORE, AFTER))

    def _policy_registers(self, name: str) -> Sequence[int]:
        """A policy that the horde learns is no formula, and has none."""
        policy = self._spec.policies[name]
        registers = self._questions.scope.policies[name]
        if isinstance(policy, WhenPolicy):
            return [registers.rho]
        return registers.now if isinstance(policy, DiscretePolicy | GaussianPolicy | HoldPolicy) else []

    def _policy(self, name: str, first_extra: int) -> Policy:
        registers = self._policy_registers(name)
        formula = self._values.formula(registers)
        reads = self._reads(formula)
        if not registers:
            size = len(self._questions.scope.policies[name].now)
            return Policy(reads, extras=slice(first_extra, first_extra + size))

        # A policy acts before the step, so any table stands in for what is known only after it.
        def allows(values: Floats, actions: Floats) -> Mask:
            (rho,) = formula(values, values, self._values.facts(values[:, 0], actions))
            return np.asarray(rho > 0)

        if isinstance(self._spec.policies[name], WhenPolicy):
            return Policy(reads, allows=allows)
        return Policy(reads, distribution=lambda values: formula(values, values, values).T)

    def _extras(self, name: str) -> list[Extra]:
        """They are taken from the inputs of the first GVF that has this policy."""
        gvf = self._columns.start + [gvf.policy for gvf in self._gvfs].index(name)
        kind = self._spec.policies[name].kind
        size = len(self._questions.scope.policies[name].now)
        return [Extra((name, kind, k), self._questions.rows[f"target {k}"], gvf) for k in range(size)]

    def _steps_ahead(self, k: int) -> float:
        """About how many steps a rollout takes for this GVF: infinite where that is not known."""
        if self._targets[k].has_hard_horizon:
            duration = self._questions.scope.program.value(self._registers.duration[k])
            return self._initial[self._registers.horizon[k]] / duration if duration else math.inf
        # γ′ is 0 on termination, and otherwise what the question says.
        facts = np.array([[0.0] + [math.nan] * self._actions.size])
        unknown = np.full((1, self._values.layout.values), math.nan)
        gamma = self._values.formula([self._registers.gamma_next[k]])(unknown, unknown, facts).item()
        return constants.TIME_CONSTANTS / (1 - gamma) if gamma < 1 else math.inf

    def _group(self, policy: Policy, gvfs: Indices) -> RolloutGroup:
        registers = self._registers
        formula = self._values.formula([*registers.cumulant[gvfs].tolist(), *registers.gamma_next[gvfs].tolist()])
        hard = self._hard_horizons(gvfs)
        turning = np.flatnonzero(self._forms["angle_column"][gvfs] >= 0)
        angles = self._forms["angle_column"][gvfs[turning]]
        periods = self._values.layout.periods[angles]

        def outcome(steps: Transitions) -> tuple[Floats, Floats]:
            facts = self._values.facts(steps.terminated, steps.actions)
            cumulants, gammas = formula(steps.before, steps.after, facts).reshape(2, len(gvfs), -1)
            are_late = hard.settle(steps, facts, cumulants, gammas)[turning] if len(hard.positions) else False
            if len(turning):
                turned = differences(steps.after[:, angles], steps.before[:, angles], periods).T
                cumulants[turning] = np.where(are_late, 0.0, turned)
            return cumulants, gammas

        reads = self._reads(formula) | self._reads(hard.clock)
        return RolloutGroup(policy, gvfs, self._regressions(gvfs), reads, outcome)

    def _regressions(self, gvfs: Indices) -> list[Indices]:
        by_signals = defaultdict(list)
        for position, k in enumerate(gvfs):
            formula = self._values.formula([int(self._registers.cumulant[k]), int(self._registers.gamma_next[k])])
            by_signals[formula.columns(BEFORE, AFTER).tobytes()].append(position)
        alike = list(by_signals.values())
        count = min(len(alike), constants.MOST_REGRESSIONS)
        return [np.concatenate(alike[k::count]) for k in range(count)]

    def _hard_horizons(self, gvfs: Indices) -> _HardHorizons:
        positions = np.flatnonzero([self._targets[k].has_hard_horizon for k in gvfs])
        hard = gvfs[positions]
        durations = self._registers.duration[hard].tolist()
        is_even = [self._questions.scope.program.value(duration) is not None for duration in durations]
        return _HardHorizons(
            positions,
            clock=self._values.formula(durations),
            level=self._values.formula(self._registers.level[hard].tolist()),
            is_even=np.array(is_even, bool)[:, None],
            is_chance=self._forms["is_chance"][hard, None] != 0,
            horizon=self._initial[self._registers.horizon[hard], None],
        )
