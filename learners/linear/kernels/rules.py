"""From a chunk's inputs to the rule that `kernels.accumulating` follows. `at` is the bank's first column of inputs."""

from gvf.learners import chunk as given
from gvf.learners.kernel import Floats, clamp_trace, in_place_kernel
from gvf.learners.linear.kernels.accumulating import (
    ALPHA,
    BETA,
    CORRECTED,
    CUMULANT,
    DECAY,
    GAIN,
    GAMMA_NEXT,
    LIVE,
    REGULARIZER,
    SCALED,
)

_EMPHASIS_MEMORY = 0.999


@in_place_kernel
def td_rule(
    rules: Floats, inputs: Floats, at: int, alpha: int, beta: int, regularizer: int, gamma: Floats, rho: Floats
) -> None:
    """The parameters are given by their rows, or by -1 where the rule is to keep its zeros.

    Leaves the last step's γ′ and ρ in `gamma` and `rho`.
    """
    for t in range(len(inputs)):
        for g in range(len(gamma)):
            step, rule = inputs[t, :, at + g], rules[t, :, g]
            rule[DECAY] = step[given.RHO] * gamma[g] * step[given.LAMBDA]
            rule[GAIN] = step[given.RHO] * step[given.INTEREST]
            rule[CUMULANT], rule[GAMMA_NEXT] = step[given.CUMULANT], step[given.GAMMA_NEXT]
            rule[ALPHA], rule[SCALED], rule[LIVE] = step[alpha], step[given.SCALED], step[given.LIVE]
            if beta >= 0:
                rule[BETA], rule[CORRECTED] = step[beta], step[given.GAMMA_NEXT] * (1.0 - step[given.LAMBDA_NEXT])
            if regularizer >= 0:
                rule[REGULARIZER] = step[regularizer]
            gamma[g], rho[g] = step[given.GAMMA_NEXT], step[given.RHO]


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
