"""Runs the questions' program: from two states and what led between them to each GVF's cumulant, γ and ρ."""

from gvf.expressions.program import run
from gvf.learners.chunk import feature_row
from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.linear.norm import norm_ratio, track_norm
from gvf.learners.records import Records


@in_place_kernel
def fill_table(
    table: Floats,
    before: Floats,
    after: Floats,
    norm: float,
    facts: Floats,
    code: Indices,
    registers: Floats,
    sources: Indices,
    size: int,
) -> None:
    """Runs the questions' program on one transition, and gathers each GVF's inputs from its registers."""
    for k in range(size):
        registers[k], registers[size + k] = before[k], after[k]
    registers[2 * size] = norm
    for k in range(len(facts)):
        registers[2 * size + 1 + k] = facts[k]
    run(code, registers)
    for row in range(len(table)):
        for g in range(table.shape[1]):
            table[row, g] = registers[sources[row, g]]


@in_place_kernel
def fill_inputs(
    inputs: Floats,
    norms: Floats,
    states: Floats,
    before: Indices,
    after: Indices,
    facts: Floats,
    starts: Indices,
    indices: Indices,
    values: Floats,
    norm_state: Records,
    code: Indices,
    registers: Floats,
    sources: Indices,
    size: int,
) -> None:
    """`fill_table` for each step of a chunk. `norms` gets rows of each step's norm, norm ratio and mean norm."""
    for t in range(len(inputs)):
        phi, phi_next = feature_row(starts, indices, values, before[t]), feature_row(starts, indices, values, after[t])
        norms[0, t] = track_norm(norm_state[0], phi, phi_next)
        norms[1, t], norms[2, t] = norm_ratio(norm_state[0], phi_next), norm_state[0].mean
        left, arrived = states[before[t]], states[after[t]]
        fill_table(inputs[t], left, arrived, norms[0, t], facts[t], code, registers, sources, size)
