"""From a chunk's inputs to the rule that `kernels.accumulating` follows. `at` is the bank's first column of inputs."""

from gvf.learners import chunk as given
from gvf.learners.kernel import Floats, clamp_trace, in_place_kernel
from gvf.learners.linear.kernels.accumulating import (
    ALPHA,
    CORRECTED,
    CUMULANT,
    DECAY,
    GAIN,
    GAMMA_NEXT,
    SCALED,
)

_EMPHASIS_MEMORY = 0.999


@in_place_kernel
def td_rule(
    rules: Floats, inputs: Floats, at: int, alpha: int, beta: int, regularizer: int, gamma: Floats, rho: Floats
) -> None:
    """The parameters are given by their rows, or -1 for none. Leaves the last step's γ′ and ρ in `gamma` and `rho`."""
    at, gvfs = max(at, 0), len(gamma)
    # For each row of a rule, the input that it copies. Row by row, that is vector code.
    sources = -1, -1, given.CUMULANT, given.GAMMA_NEXT, -1, alpha, beta, regularizer, given.SCALED, given.LIVE
    for t in range(len(inputs)):
        step, rule = inputs[t], rules[t]
        for row in range(CUMULANT, len(rule)):
            for g in range(gvfs):
                rule[row, g] = step[sources[row], at + g] if sources[row] >= 0 else 0.0
        for g in range(gvfs):
            rule[DECAY, g] = step[given.RHO, at + g] * gamma[g] * step[given.LAMBDA, at + g]
            rule[GAIN, g] = step[given.RHO, at + g] * step[given.INTEREST, at + g]
            if beta >= 0:
                rule[CORRECTED, g] = rule[GAMMA_NEXT, g] * (1.0 - step[given.LAMBDA_NEXT, at + g])
            gamma[g], rho[g] = step[given.GAMMA_NEXT, at + g], step[given.RHO, at + g]


@in_place_kernel
def emphasise(
    rules: Floats, inputs: Floats, at: int, carry: Floats, follow_on: Floats, total: Floats, count: Floats
) -> None:
    """Makes TD's rule emphatic. `carry` is the first step's γρ₋, and `total` over `count` the recent mean emphasis."""
    for t in range(len(inputs)):
        for g in range(len(carry)):
            step, rule = inputs[t, :, at + g], rules[t, :, g]
            lam, interest = step[given.LAMBDA], step[given.INTEREST]
            follow_on[g] = clamp_trace(interest + carry[g] * follow_on[g])
            emphasis = lam * interest + (1.0 - lam) * follow_on[g]
            rule[GAIN], carry[g] = step[given.RHO] * emphasis, step[given.GAMMA_NEXT] * step[given.RHO]
            if rule[SCALED]:
                total[g] = _EMPHASIS_MEMORY * total[g] + emphasis
                count[g] = _EMPHASIS_MEMORY * count[g] + 1.0
                rule[ALPHA] /= max(total[g] / count[g], 1.0)
