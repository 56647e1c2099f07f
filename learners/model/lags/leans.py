"""Finds where the regression's errors *lean* one way, as at the edge of a deadband, which falls between its hinges.

Such an error does not average out: it adds up for as long as a plan stays there, though it hardly shows among the
errors of the whole log. So twins add some multiple of the lean to each step, which makes it part of the doubt.

    lean(c) ≈ the mean of ε near c        it is straight between knots, and c is a channel a dead time ago
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.constants import TINY
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import READING, TOLD
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.lags.scales import binned, means
from gvf.learners.model.lags.terms import ONE, Factor, Table, Term
from gvf.learners.model.states import Mask


class Lean(NamedTuple):
    output: int
    channel: int
    delay: int
    knots: Floats
    sizes: Floats


def leans_of(regression: Regression, is_served: Mask) -> list[Lean]:
    """Each output has at most one: that along the channel which shows it most clearly.

    A driven output has none. Its twins would creep at rest, and a robot would keep further from walls than it need.
    """
    problem, found = regression.problem, []
    places, tape = problem.places[-constants.ROWS_FOR_INPUTS :], problem.tape
    for output in np.flatnonzero(is_served & ~regression.is_driven).tolist():
        errors = regression.residuals[-len(places) :, output]
        largest = np.quantile(np.abs(errors), 1 - constants.MOST_WILD)
        errors, best, needed = errors.clip(-largest, largest), None, constants.LEAN_SIGNIFICANCE
        for channel, delay in problem.block_of[output].delays.items():
            if problem.channels["role"][channel] in (READING, TOLD):
                cause = tape.z[places - np.minimum(delay, tape.ages[places]), channel]
                bins = binned(cause, constants.LEAN_BINS)
                significance, sizes = _by_bin(errors, cause, bins)
                if significance > needed:
                    best, needed = Lean(output, channel, delay, means(cause, bins), sizes), significance
        found += [best] if best else []
    return found


def with_lean(table: Table, lean: Lean, multiples: Floats) -> Table:
    """Each set of weights adds its multiple of the lean: a constant, and a ramp from each knot to the next."""
    rises, widths = np.diff(lean.sizes), np.diff(lean.knots)
    at = np.flatnonzero((rises != 0) & (widths > 0))
    ramps = Factor.new(1 + len(at))
    ramps["offset"][0] = 1.0
    for k, knot in enumerate(at, 1):
        window = lean.channel, lean.delay, lean.delay, lean.delay + 1
        ramps[k] = *window, 1 / widths[knot], 0.0, -lean.knots[knot] / widths[knot], 0.0, 1.0
    terms = Term.new(len(ramps))
    terms["a"], terms["b"], terms["c"] = len(table.factors) + np.arange(len(ramps)), ONE, ONE
    weights, end = np.outer(multiples, [lean.sizes[0], *rises[at]]), table.starts[lean.output + 1]
    return Table(
        factors=np.concatenate([table.factors, ramps]).view(Factor.DTYPE),
        terms=np.concatenate([table.terms[:end], terms, table.terms[end:]]).view(Term.DTYPE),
        starts=table.starts + len(terms) * (np.arange(len(table.starts)) > lean.output),
        weights=np.hstack([table.weights[:, :end], weights, table.weights[:, end:]]),
    )


def _by_bin(errors: Floats, cause: Floats, bins: Indices) -> tuple[float, Floats]:
    """The clearest lean of any bin, in standard errors, and by how much more than chance each bin leans."""
    # A fit to many steps leaves a slope in the errors of single ones, which is a sensor's noise and does not add up.
    cause = cause - cause.mean()
    errors = errors - errors.mean() - cause * (cause * errors).sum() / ((cause**2).sum() + TINY)
    sizes = means(errors, bins)
    left = errors - sizes[bins]
    # Errors that hang together, as under a hidden load, count as fewer.
    together = np.add.reduceat(left, np.arange(0, len(left), constants.LEAN_STEPS))
    inflation = max((together**2).sum() / ((left**2).sum() + TINY), 1.0)
    chance = inflation * np.maximum(means(left**2, bins), (left**2).mean()) / np.bincount(bins) + TINY
    significance = np.sqrt((sizes**2 / chance).max())
    return float(significance), np.sign(sizes) * np.sqrt(np.maximum(sizes**2 - constants.BY_CHANCE * chance, 0.0))
