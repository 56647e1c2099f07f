"""From a search, or from candidates, to one proved plan: the supported first, then the safe, and then the cheap."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from gvf.learners.control import constants
from gvf.learners.control.scores import Scores
from gvf.learners.control.search import Search, ranked
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.tried import Tried
from gvf.learners.scoring import doubts

# How well the data support a plan. The less is the better.
_SUPPORTED, _OPEN, _UNTRIED, _NO_ANSWER = range(4)


class World(Protocol):
    """Plans are [plans, steps, action size]. Within each method, every plan always meets the same luck."""

    def sketch(self, plans: Floats) -> Scores:
        """Quickly, on a few paths, and with no doubt."""

    def examine(self, plans: Floats) -> Scores:
        """On some more paths, and with the doubt."""

    def glance(self, plans: Floats) -> Floats:
        """Quickly and roughly, by plan: a number that is above 1 where the data leave it open."""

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
    """Proofs are slow, and a safety filter has only a tick, so as few are made as will settle it."""
    proofs, rough = _Proofs(world, tried, risk), world.sketch(candidates)
    is_untried = tried.is_outside(candidates).any(1)
    for group in np.flatnonzero(~is_untried), np.flatnonzero(is_untried):
        if not len(group) or proofs.has_answer():
            continue
        if _prove_among(proofs, candidates, group, rough, risk):
            continue
        openness = world.glance(candidates[group])
        likely = group[openness <= 1]
        while len(likely) and not _prove_among(proofs, candidates, likely, rough, risk):
            likely = likely[[not proofs.has_seen(candidates[k]) for k in likely]]
        if not proofs.is_supported():
            proofs.add(candidates, group[np.argsort(openness)[:1]])
    return proofs.decision(is_numbered=True)


def _prove_among(proofs: "_Proofs", plans: Floats, numbers: Indices, rough: Scores, risk: float) -> bool:
    """Narrows down those that no cheaper one beats for safety. False if it stopped at one that the data leave open."""
    shortfall = _shortfall(rough, risk, constants.LEAST_CAUTION)
    hopeful = numbers[(shortfall[numbers] == 0) & ~np.isnan(rough.cost[numbers])]
    hopeful = hopeful[np.argsort(rough.cost[hopeful], kind="stable")]
    safety = np.nan_to_num(rough.worst / rough.scatter, nan=np.inf)[hopeful]
    front = hopeful[safety >= np.maximum.accumulate(safety)]
    at = int(np.append(_shortfall(rough, risk, 1.0)[front[:-1]] == 0, True).argmax())
    picked = np.arange(max(at - 1, 0), min(at + 2, len(front)))
    while len(front):
        found = proofs.add(plans, front[picked])
        if not proofs.is_settled() and any(proof.is_open for proof in found):
            return False
        passed = [
            at for at, proof in zip(picked, found, strict=True) if proof.decision.is_feasible and not proof.is_open
        ]
        front = front[: min(passed, default=len(front))]
        front = front[rough.cost[front] < proofs.cost_to_beat()]
        # What is cheaper than a plan that has failed is no safer.
        front = front[picked[picked < len(front)].max(initial=-1) + 1 :]
        picked = np.unique(np.arange(1, constants.AT_ONCE + 1) * len(front) // (constants.AT_ONCE + 1))
    if proofs.is_settled():
        return True
    # Rough paths can put plans in the wrong order, so none is called infeasible on their word alone.
    shallowest = numbers[ranked(np.column_stack([np.isnan(rough.cost), rough.depth, shortfall, rough.cost])[numbers])]
    safest = hopeful[np.argsort(-safety, kind="stable")]
    found = proofs.add(plans, np.union1d(safest[: constants.SAFEST], shallowest[: constants.SHALLOWEST]))
    return proofs.is_settled() or not all(proof.is_open for proof in found)


def best_plan(world: World, tried: Tried, steps: int, risk: float, seed: int = 0) -> Decision:
    proofs, rng = _Proofs(world, tried, risk), np.random.default_rng(seed)
    quick = _Hunt(world.sketch, tried, steps, risk, rng)
    quick.search.start_from(np.zeros((0, steps, 1)))
    quick.search.explore()
    for rounds in constants.FINE_ROUNDS:
        quick.search.refine(rounds)
        finalists = quick.prove(proofs)
        if not proofs.is_supported():
            break
    # The doubt, or a rare failure, may be all that stands in the way, and the search has seen neither.
    if not proofs.is_settled() and (quick.seems_safe() or not proofs.is_supported()):
        careful = _Hunt(world.examine, tried, steps, risk, rng)
        careful.search.start_from(np.concatenate([finalists, world.habits()]))
        for rounds in constants.CAREFUL_ROUNDS:
            careful.search.approach(quick.search.best)
            careful.search.refine(rounds)
        careful.prove(proofs)
        if not proofs.is_settled():
            careful.prove_dearer(proofs)
    return proofs.decision(is_numbered=False)


def _shortfall(scores: Scores, risk: float, caution: float) -> Floats:
    """A few paths cannot count a small chance. So a plan seems safe if its least margin is some deviations above 0."""
    if risk >= 1:
        return np.zeros(len(scores.cost))
    deviations = -NormalDist().inv_cdf(risk)
    return np.maximum((deviations + (caution - 1) * max(deviations, 1.0)) * scores.scatter - scores.worst, 0.0)


def _rounded(danger: Floats) -> Floats:
    """Upwards, to a grid of equal ratios."""
    step = np.log(constants.LIKE_DANGER)
    return np.asarray(np.exp(np.ceil(np.log(np.maximum(danger, np.finfo(float).tiny)) / step) * step))


class _Hunt:
    """A search that keeps the scores of all its plans, so that they can be ranked with more or less caution."""

    def __init__(
        self, score: Callable[[Floats], Scores], tried: Tried, steps: int, risk: float, rng: np.random.Generator
    ) -> None:
        self._score, self._tried, self._risk = score, tried, risk
        self._scores: list[Scores] = []
        self._caution = 1.0
        self.search = Search(self._objective, tried, steps, rng)

    def prove(self, proofs: "_Proofs") -> Floats:
        """Gives the finalists. The search goes on with the least caution that was enough."""
        scores = Scores.joined(self._scores)
        best = [ranked(self._keys(scores, caution))[0] for caution in constants.CAUTIONS]
        finalists = np.array([self.search.plans[k] for k in best])
        found = proofs.add(finalists, np.arange(len(best)))
        if enough := [one for one, proof in zip(constants.CAUTIONS, found, strict=True) if proof.decision.is_feasible]:
            self._caution = enough[0]
            self.search.rank_by(self._keys(scores, self._caution))
        return finalists

    def prove_dearer(self, proofs: "_Proofs") -> None:
        """A flag or a termination has no margin to widen. But where thrift is risky, the dearer plans are safer.

        The first that is safe may be far dearer than it need be, so it is also blended with the cheapest.
        """
        keys = self._keys(Scores.joined(self._scores), 1.0)
        order = ranked(keys)[: np.count_nonzero(~keys[:, :-1].any(1))]
        if len(order):
            ranks = np.unique(np.geomspace(1, len(order), constants.DEARER).astype(np.int64)) - 1
            proofs.add(np.array([self.search.plans[k] for k in order[ranks]]), np.arange(len(ranks)))
        if proofs.is_settled():
            shares = np.geomspace(1 / constants.DEARER**2, 1, constants.DEARER, endpoint=False)[:, None, None]
            between = self.search.moves.blended(self.search.best, proofs.decision(False).plan, shares)
            proofs.add(between, np.arange(len(between)))

    def seems_safe(self) -> bool:
        return bool((_shortfall(Scores.joined(self._scores), self._risk, 1.0) == 0).any())

    def _objective(self, plans: Floats) -> Floats:
        scores = self._score(plans)
        # A step out of a hole can be one out of the region.
        self._scores.append(scores._replace(openness=scores.openness + self._tried.is_outside(plans).sum(1)))
        return self._keys(self._scores[-1], self._caution)

    def _keys(self, scores: Scores, caution: float) -> Floats:
        shortfall = _shortfall(scores, self._risk, caution)
        danger = np.where(shortfall > 0, _rounded(scores.depth + shortfall), 0.0)
        return np.column_stack([np.isnan(scores.cost), scores.openness, danger, scores.cost])


class _Proof(NamedTuple):
    support: int
    depth: float
    is_open: bool
    decision: Decision

    @property
    def key(self) -> tuple[int, bool, float, float]:
        is_feasible = self.decision.is_feasible
        return self.support, not is_feasible, 0.0 if is_feasible else self.depth, self.decision.cost


class _Proofs:
    """The plans that have been run on fresh paths, and the best of them."""

    def __init__(self, world: World, tried: Tried, risk: float) -> None:
        self._world, self._tried, self._risk = world, tried, risk
        self._proofs: dict[bytes, _Proof] = {}

    def add(self, plans: Floats, numbers: Indices) -> list[_Proof]:
        firsts = {plans[k].tobytes(): k for k in numbers[::-1].tolist() if not self.has_seen(plans[k])}
        if new := sorted(firsts.values()):
            for k, scores in zip(new, np.transpose(self._world.prove(plans[new])).tolist(), strict=True):
                self._proofs[plans[k].tobytes()] = self._proof(plans[k], k, *scores)
        return [self._proofs[plans[k].tobytes()] for k in numbers]

    def has_seen(self, plan: Floats) -> bool:
        return plan.tobytes() in self._proofs

    def is_settled(self) -> bool:
        """Only a cheaper plan could now do better."""
        return self.has_answer() and self._best().decision.is_feasible and not self._best().is_open

    def cost_to_beat(self) -> float:
        return self._best().decision.cost if self.is_settled() else np.inf

    def is_supported(self) -> bool:
        return self.has_answer() and self._best().support == _SUPPORTED

    def has_answer(self) -> bool:
        return bool(self._proofs) and self._best().support < _NO_ANSWER

    def decision(self, is_numbered: bool) -> Decision:
        decision = self._best().decision
        if not decision.is_feasible and not decision.doubt and self._is_outdone(decision.plan):
            decision = decision._replace(doubt=doubts.SELDOM_TRIED)
        return decision if is_numbered else decision._replace(index=None)

    def _is_outdone(self, plan: Floats) -> bool:
        """Whether one that the data leave open would be much safer but for its doubt. Then something may be safe."""
        rivals = [one.decision for one in self._proofs.values() if one.support == _OPEN]
        if not rivals:
            return False
        own, *others = self._world.sketch(np.array([plan, *(one.plan for one in rivals)])).depth
        return min(others) < constants.MUCH_SHALLOWER * own or any(one.is_feasible for one in rivals)

    def _best(self) -> _Proof:
        return min(self._proofs.values(), key=lambda proof: proof.key)

    def _proof(self, plan: Floats, index: int, *scores: float) -> _Proof:
        cost, risk, depth, _, _, openness, doubt = scores
        support = _OPEN if openness else _SUPPORTED
        if self._tried.is_outside(plan).any():
            support, doubt = _UNTRIED, doubt or doubts.BEYOND_TRIED
        if doubt >= doubts.NO_ANSWER or np.isnan(cost):
            support, doubt = _NO_ANSWER, doubt if doubt >= doubts.NO_ANSWER else doubts.NO_VALID_COST
        is_open = bool(openness) or support == _NO_ANSWER
        return _Proof(support, depth, is_open, Decision(plan, index, cost, risk, risk <= self._risk, doubt))
