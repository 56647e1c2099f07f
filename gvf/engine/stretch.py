"""Many steps in one kernel call, for a small horde, whose steps cost less than the Python around them.

It is `Learning.step` again, made of the same kernels in the same order, so the results are the same to the bit.
"""

import itertools
from collections.abc import Sequence
from typing import TypeGuard, cast

import numpy as np

from gvf.engine.observations import Observation
from gvf.engine.plan import Plan
from gvf.engine.questions import NORM, facts_of, fill_table
from gvf.engine.streams import Move
from gvf.learners import statistics
from gvf.learners.accumulating_bank import AccumulatingBank
from gvf.learners.bank import Bank, Transition
from gvf.learners.kernel import Features, Floats, Indices, kernel
from gvf.learners.kernels.accumulating import Outputs, copy_into
from gvf.learners.kernels.accumulating_lazy import Lent, step_lazy
from gvf.learners.norm import norm_ratio, track_norm
from gvf.learners.td import Gtd, Td, Tdrc
from gvf.learners.threads import Vectors

LEAST_STEPS = 4


def suits(bank: Bank) -> TypeGuard[AccumulatingBank]:
    """The rule of these three computes nothing, so one serves every step. Their subclasses do more."""
    return type(bank) in (Td, Gtd, Tdrc) and len(cast(AccumulatingBank, bank).spans) == 1


def take_stretch(
    plan: Plan, bank: AccumulatingBank, stream: str, moves: Sequence[Move], first: Transition, tables: Vectors
) -> int:
    """Learns from as many of the moves as the lazy kernel can take as it stands, and returns how many.

    `tables` are the norm's state, and the statistics of the horde and of the stream.
    """
    backlog = bank.steady_backlog(stream, first.phi)
    moves = moves[: backlog.steady_steps(first.phi) if backlog else 0]
    if not backlog or len(moves) < LEAST_STEPS:
        return 0
    states = [moves[0].before, *(move.after for move in moves)]
    facts = np.array([facts_of(move.message, plan.actions, 0.0) for move in moves])
    traces = bank.traces(stream)
    vectors = tuple(first.step), tuple(bank.rule(traces, first)), tuple(bank.outputs(traces))
    state = traces["gamma"], traces["rho"], plan.questions.table, *tables
    arguments = _stacked(states), facts, plan.questions.program, vectors, state
    changed = backlog.lend(len(moves), states[-1].phi, lambda lent: _take_steps(lent, *arguments))
    bank.count(stream, len(moves), changed)
    return len(moves)


def _stacked(states: Sequence[Observation]) -> tuple[Floats, Indices, Indices, Floats]:
    indices, values = zip(*[state.phi for state in states], strict=True)
    starts = np.fromiter(itertools.accumulate(map(len, indices), initial=0), np.int64)
    return np.array([state.values for state in states]), starts, np.concatenate(indices), np.concatenate(values)


@kernel
def _take_steps(
    lent: Lent,
    states: tuple[Floats, Indices, Indices, Floats],
    facts: Floats,
    program: tuple[Indices, Floats, Indices],
    vectors: tuple[Vectors, Vectors, Vectors],
    state: Vectors,
) -> tuple[int, int]:
    part, clock, pending = lent
    signals, starts, indices, values = states
    gamma, rho, inputs, norm, table, stream = state
    outputs, changed = Outputs(*vectors[2]), 0
    for t in range(len(facts)):
        phi = Features(indices[starts[t] : starts[t + 1]], values[starts[t] : starts[t + 1]])
        phi_next = Features(indices[starts[t + 1] : starts[t + 2]], values[starts[t + 1] : starts[t + 2]])
        facts[t, NORM] = track_norm(norm, phi, phi_next)
        fill_table(program, signals[t], signals[t + 1], facts[t], inputs)
        statistics.mask_invalid(inputs, table)
        both = phi.indices, phi.values, phi_next.indices, phi_next.values
        pending = step_lazy(part, clock + t, pending, both, vectors[0], vectors[1], vectors[2])
        changed += pending
        copy_into(gamma, inputs[statistics.GAMMA_NEXT])
        copy_into(rho, inputs[statistics.RHO])
        statistics.record(inputs, outputs.predictions, table, stream, norm_ratio(norm, phi_next))
    copy_into(table[statistics.TRACE_SQUARE], outputs.trace_square)
    return pending, changed
