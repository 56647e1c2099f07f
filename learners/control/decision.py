"""From a search, or from candidates, to one proved plan: the supported first, then the safe, and then the cheap."""

from collections.abc import Callable, Iterable
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from gvf.learners.control import constants
from gvf.learners.control.scores import Scores
from gvf.learners.control.search import Search, ranked
from gvf.learners.kernel import Floats
from gvf.learners.model.tried import Tried
from gvf.learners.scoring import doubts

# How well the data support a plan. The less is the better.
_SUPPORTED, _OPEN, _UNTRIED, _NO_ANSWER = range(4)


class World(Protocol):
    """Plans are [plans, steps, action size]. Within each method, every plan always meets the same luck."""

    def sketch(self, plans: Floats) -> Scores:
        """Quickly, on a few paths, and with no doubt."""

    def examine(self, plans: Floats) -> Scores:
        """On those paths, and with the doubt."""

    def prove(self, plans: Floats) -> Scores:
        """On many other paths, and with the doubt."""

    def habits(self) -> Floats:
        """Plans that were really followed from states like the present one. There may be none."""


class Decision(NamedTuple):
    plan: Floats
    index: int | None  # type: ignore[assignment]
    cost: float
    risk: float
    is_feasible: bool
    doubt: float


def best_candidate(world: World, tried: Tried, candidates: Floats, risk: float) -> Decision:
    """Proofs are slow, so they go from the cheapest to the first that passes."""
    proofs, rough = _Proofs(world, tried, risk), world.sketch(candidates)
    is_untried = tried.is_outside(candidates).any(1)
    shortfall = _shortfall(rough, risk, constants.LEAST_CAUTION)
    for group in np.flatnonzero(~is_untried), np.flatnonzero(is_untried):
        hopeful = group[shortfall[group] == 0]
        proofs.add(candidates, hopeful[np.argsort(rough.cost[hopeful], kind="stable")], 1, proofs.has_passed)
        if not proofs.has_passed():
            shallowest = group[ranked(np.column_stack([rough.depth, shortfall, rough.cost])[group])]
            proofs.add(candidates, shallowest[: constants.SHALLOWEST], constants.SHALLOWEST)
            proofs.add(candidates, shallowest, constants.SHALLOWEST, proofs.is_supported)
        if proofs.has_answer():
            break
    return proofs.decision(is_numbered=True)


def best_plan(world: World, tried: Tried, steps: int, risk: float) -> Decision:
    proofs, rng = _Proofs(world, tried, risk), np.random.default_rng(0)
    quick = _Hunt(world.sketch, tried, steps, risk, rng)
    quick.search.start_from(np.zeros((0, steps, 1)))
    quick.search.explore()
    quick.search.refine(constants.FINE_ROUNDS)
    finalists = quick.finalists()
    proofs.add(finalists, range(len(finalists)), len(finalists))
    # The doubt may be all that stands in the way, and the search has not seen it.
    if not proofs.has_passed() and (quick.seems_safe() or not proofs.is_supported()):
        careful = _Hunt(world.examine, tried, steps, risk, rng)
        careful.search.start_from(np.concatenate([finalists, world.habits()]))
        careful.search.refine(constants.CAREFUL_ROUNDS)
        finalists = careful.finalists()
        proofs.add(finalists, range(len(finalists)), len(finalists))
    return proofs.decision(is_numbered=False)


def _shortfall(scores: Scores, risk: float, caution: float) -> Floats:
    """A few paths cannot count a small chance. So a plan seems safe if its least margin is some deviations above 0."""
    if risk >= 1:
        return np.zeros(len(scores.cost))
    deviations = -NormalDist().inv_cdf(risk)
    return np.maximum((deviations + (caution - 1) * max(deviations, 1.0)) * scores.scatter - scores.worst, 0.0)


class _Hunt:
    """A search that keeps the scores of all its plans, so that they can be ranked with more or less caution."""

    def __init__(
        self, score: Callable[[Floats], Scores], tried: Tried, steps: int, risk: float, rng: np.random.Generator
    ) -> None:
        self._score, self._tried, self._risk = score, tried, risk
        self._scores: list[Scores] = []
        self.search = Search(self._objective, tried, steps, rng)

    def finalists(self) -> Floats:
        scores = Scores.joined(self._scores)
        best = [ranked(self._keys(scores, caution))[0] for caution in constants.CAUTIONS]
        return np.array([self.search.plans[k] for k in dict.fromkeys(best)])

    def seems_safe(self) -> bool:
        return bool((_shortfall(Scores.joined(self._scores), self._risk, 1.0) == 0).any())

    def _objective(self, plans: Floats) -> Floats:
        scores = self._score(plans)
        # A step out of a hole can be one out of the region.
        self._scores.append(scores._replace(openness=scores.openness + self._tried.is_outside(plans).sum(1)))
        return self._keys(self._scores[-1], 1.0)

    def _keys(self, scores: Scores, caution: float) -> Floats:
        shortfall = _shortfall(scores, self._risk, caution)
        danger = np.where(shortfall > 0, scores.depth + shortfall, 0.0)
        return np.column_stack([np.isnan(scores.cost), scores.openness, danger, scores.cost])


class _Proofs:
    """The plans that have been run on fresh paths, and the best of them."""

    def __init__(self, world: World, tried: Tried, risk: float) -> None:
        self._world, self._tried, self._risk = world, tried, risk
        self._seen: set[bytes] = set()
        self._best: tuple[tuple[int, bool, float, float], Decision] | None = None

    def add(self, plans: Floats, order: Iterable[int], batch: int, until: Callable[[], bool] = bool) -> None:
        """In batches that double, since several plans take little longer than one."""
        left = [int(k) for k in order if plans[k].tobytes() not in self._seen]
        while left and not until():
            numbers, left, batch = left[:batch], left[batch:], 2 * batch
            for k, scores in zip(numbers, np.transpose(self._world.prove(plans[numbers])).tolist(), strict=True):
                self._keep(plans[k], k, *scores)

    def has_passed(self) -> bool:
        return self._best is not None and self._best[0][:2] == (_SUPPORTED, False)

    def is_supported(self) -> bool:
        return self._best is not None and self._best[0][0] == _SUPPORTED

    def has_answer(self) -> bool:
        return self._best is not None and self._best[0][0] < _NO_ANSWER

    def decision(self, is_numbered: bool) -> Decision:
        assert self._best is not None
        return self._best[1] if is_numbered else self._best[1]._replace(index=None)

    def _keep(self, plan: Floats, index: int, *scores: float) -> None:
        cost, risk, depth, _, _, openness, doubt = scores
        support = _OPEN if openness else _SUPPORTED
        if self._tried.is_outside(plan).any():
            support, doubt = _UNTRIED, doubt or doubts.BEYOND_TRIED
        if doubt >= doubts.NO_ANSWER or np.isnan(cost):
            support, doubt = _NO_ANSWER, doubt if doubt >= doubts.NO_ANSWER else doubts.NO_VALID_COST
        is_feasible = risk <= self._risk
        key = support, not is_feasible, 0.0 if is_feasible else depth, cost
        self._seen.add(plan.tobytes())
        if self._best is None or key < self._best[0]:
            self._best = key, Decision(plan, index, cost, risk, is_feasible, doubt)
