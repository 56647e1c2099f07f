"""Other models that fit the data as well: draws from the posterior of *all* terms, whether they were chosen or not.

With a normal prior of deviations s, and one-step errors of variance σ², a draw changes an output's weights by

    δw ~ N(0, (XᵀX/σ² + diag(1/s²))⁻¹)

That is tiny along whatever the data have varied, and as large as the prior along whatever they have not: two valves that
only ever moved together, a level that was never tried, a valve that only followed its controller.
"""

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.model.jobs import safe_point
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.cholesky import decomposed, solved, weights_of
from gvf.learners.model.lags.library import LINEAR
from gvf.learners.model.lags.regression import ALL_ROWS, Block, Choice, Problem
from gvf.learners.model.lags.terms import Table


def variations(problem: Problem, noise: Floats, rng: np.random.Generator) -> Table:
    """`noise` is each output's σ. Each set of the table is one draw of δw."""
    draws = {}
    for block in problem.blocks:
        sums, seen = block.sums[ALL_ROWS], block.library.seen
        typical = np.sqrt(sums.diagonal()[seen:] / sums[0, 0])
        slopes, bends, is_excited = _slopes(block), _bends(block), _is_excited(block, problem)
        for k, output in enumerate(block.outputs.tolist()):
            safe_point()
            natures = block.library.natures
            bent = (natures["bent"] > 0) * bends[k] + constants.BEND_SHARE * np.abs(slopes[natures["bent"], k])
            priors = natures["prior"] * typical[k] + bent
            sigma = max(noise[output], constants.LEAST_NOISE * typical[k]) or 1.0
            # In units of the priors, where no pivot is below 1.
            scaled = priors[:seen] / sigma
            upper = decomposed(sums[:seen, :seen] * np.outer(scaled, scaled) + np.eye(seen), seen, 0.0)
            normal = rng.standard_normal((len(priors), constants.DRAWS))
            normal /= np.sqrt((normal**2).mean(1, keepdims=True))
            normal[:seen] = solved(upper, normal[:seen].copy())
            if is_excited and _is_left_alone(block, k, problem.own[output]):
                normal[:seen] *= constants.LEFT_ALONE
            draws[output] = Choice(np.arange(len(priors)), normal.T * priors)
    table = problem.table(draws, constants.DRAWS)
    # Beyond the data only the outermost hinges speak. A cube that hardly shows in the data would be huge out there.
    factors = table.factors
    is_core = np.isfinite(factors["low"]) & np.isfinite(factors["high"]) & (factors["low"] < 0)
    room = (factors["high"] - factors["low"])[is_core] / 3
    factors["low"][is_core] += room
    factors["high"][is_core] -= room
    return table


def _is_excited(block: Block, problem: Problem) -> bool:
    """Whether each action has had surprises of its own, which nothing else explains."""
    library, sums = block.library, block.sums[ALL_ROWS]
    linear = np.flatnonzero(library.natures["sort"] == LINEAR)
    factors = library.factors[library.terms["a"][linear]]
    is_action = np.isin(problem.channels["column"], problem.training.data.layout.action_columns)
    is_present = (linear > 0) & is_action[factors["channel"]] & (factors["middle"] == 0)
    order = linear[np.argsort(is_present, kind="stable")]
    surprises = decomposed(sums[np.ix_(order, order)], len(order)).diagonal()[np.sort(is_present)] ** 2
    return bool((surprises > constants.LEAST_SURPRISES).all())


def _is_left_alone(block: Block, k: int, own: int) -> bool:
    """Whether the block's output k, like the weather, is seen to depend on nothing but its own channel."""
    library, sums = block.library, block.sums[ALL_ROWS]
    linear = np.flatnonzero(library.natures["sort"] == LINEAR)
    is_own = (library.factors["channel"][library.terms["a"][linear]] == own) | (linear == 0)
    others = linear[~is_own & (library.natures["lag"][linear] < constants.REACHES[0])]
    order = np.concatenate([linear[is_own], others, [library.seen + k]])
    explained = decomposed(sums[np.ix_(order, order)], len(order) - 1)[:, -1] ** 2
    left = (sums[order[-1], order[-1]] - explained.sum()) / max(sums[0, 0] - len(order), 1)
    by_chance = len(others) + constants.ALONE_SIGNIFICANCE * np.sqrt(2 * len(others))
    return bool(explained[is_own.sum() :].sum() < by_chance * left)


def _bends(block: Block) -> Floats:
    """By output: how much of a step the terms that are not linear explain, beyond what they would by chance."""
    sums, seen = block.sums[ALL_ROWS], block.library.seen
    upper = decomposed(sums, seen)
    is_bent = (block.library.natures["sort"][:seen] > LINEAR) & (upper.diagonal() > 0)
    left = (sums.diagonal()[seen:] - (upper[:, seen:] ** 2).sum(0)) / max(sums[0, 0] - seen, 1)
    explained = (upper[is_bent, seen:] ** 2).sum(0) - constants.BY_CHANCE * is_bent.sum() * left
    return np.asarray(np.sqrt(np.maximum(explained, 0.0) / sums[0, 0]))


def _slopes(block: Block) -> Floats:
    """[terms, outputs]: the weights of the plainest rival, and 0 for the constant."""
    natures, sums = block.library.natures, block.sums[ALL_ROWS]
    used = np.flatnonzero((natures["sort"] == LINEAR) & (natures["lag"] < constants.REACHES[0]))
    columns = np.append(used, block.library.seen + np.arange(len(block.outputs)))
    slopes = np.zeros((len(natures), len(block.outputs)))
    ridge = constants.SLOPE_RIDGE * sums[0, 0] * np.eye(len(columns))
    slopes[used] = weights_of(decomposed(sums[np.ix_(columns, columns)] + ridge, len(used)))
    slopes[0] = 0.0
    return slopes
