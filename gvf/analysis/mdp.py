"""A learner's stability on a small MDP, from its exact key matrix."""

from pathlib import Path
from typing import Any

import numpy as np

from gvf.analysis import bounds
from gvf.analysis.families import Subject, family_of
from gvf.analysis.verdict import Evidence, judge
from gvf.engine.intake.fields import check_keys
from gvf.errors import InvalidInput, TooLarge, expected
from gvf.learners.kernel import Floats
from gvf.learners.linear.key_matrix import Chain, Moments, Spectrum, Update, chain_emphasis, chain_moments, stationary
from gvf.questions.form import describe_bounds
from gvf.spec.learners import complete_learner, learner_of
from gvf.spec.models import GvfSpec, Learner
from gvf.spec.source import load_spec

_KEYS = dict.fromkeys(["features", "transitions", "behavior", "target", "gamma", "learner"]).keys()
_SUM_TOLERANCE = 1e-3


def mdp_stability(path: Path, kind: str | None = None) -> dict[str, Any]:
    """`kind` takes the place of the file's learner, and keeps its λ and interest."""
    try:
        return _stability(check_keys("mdp", load_spec(path), _KEYS), kind)
    except InvalidInput as error:
        raise type(error)(f"{path}: {str(error).removeprefix('spec: ').removeprefix('mdp: ')}") from error


def _stability(mdp: dict[str, Any], other_kind: str | None) -> dict[str, Any]:
    given = mdp.get("learner") or {}
    if not isinstance(given, dict):
        raise expected("learner", "a mapping such as {kind: td, lambda: 0}", given)
    kind, parameters = _learner(given, other_kind)
    chain = _chain(mdp, parameters)
    norm, mean_emphasis = float(chain.visits @ np.square(chain.features).sum(axis=1)), 1.0
    if family_of("learner.kind", kind).update is Update.EMPHATIC:
        chain = chain._replace(interest=chain_emphasis(chain))
        mean_emphasis = float(chain.visits @ chain.interest)
    subject, moments = Subject.of(kind, parameters, norm, mean_emphasis), chain_moments(chain)
    if subject.family.update is Update.MONTE_CARLO:
        moments = Moments(moments.gram, moments.gram)
    warnings = []
    if len(unvisited := np.flatnonzero(chain.visits == 0)):
        warnings.append(
            f"In the long run the behaviour policy never visits {len(unvisited)} state(s), such as state "
            f"{unvisited[0]}, so they are not learned from. Let a terminal state lead back to the start."
        )
    evidence = Evidence(Spectrum(moments, subject.correction), None)
    return judge(subject, evidence, chain.features.shape[1], warnings)


def _learner(given: dict[str, Any], other_kind: str | None) -> tuple[str, dict[str, Any]]:
    """As in a spec, except that `lambda` and `interest` may be lists over the states."""
    field, kind = ("--learner", other_kind) if other_kind else ("learner.kind", str(given.get("kind", "td")))
    if family_of(field, kind).of_actions:
        raise InvalidInput(f"{field}: `{kind}` learns action values, and an MDP file has only states' features")
    by_state: dict[str, Any] = {name: given[name] for name in ("lambda", "interest") if name in given}
    own = {} if other_kind else {name: 0 if name in by_state else value for name, value in given.items()}
    gvf = GvfSpec(name="mdp", cumulant=0, gamma=0, learner=Learner(**own | {"kind": kind}))
    try:
        parameters = learner_of(complete_learner(gvf, kind, 0)).parameters
    except InvalidInput as error:
        raise InvalidInput(str(error).partition("].")[2]) from error
    return kind, {name: by_state.get(name, value) for name, value in parameters.items()}


def _chain(mdp: dict[str, Any], parameters: dict[str, Any]) -> Chain:
    features = _array("features", mdp.get("features"), "a list of features for each state", 2)
    states = len(features)
    if max(features.shape) > bounds.MDP_STATES:
        raise TooLarge(f"features: {max(features.shape):,} states or features is over the limit of {bounds.MDP_STATES}")
    wanted = f"probabilities as [state][action][next state], for {states} states"
    transitions = _array("transitions", mdp.get("transitions"), wanted, 3)
    if transitions.shape[::2] != (states, states):
        raise expected("transitions", wanted, mdp["transitions"])
    transitions = _distributions("transitions", transitions)
    behavior = _policy("behavior", mdp.get("behavior"), transitions.shape[:2])
    target = _policy("target", mdp.get("target", mdp["behavior"]), transitions.shape[:2])
    for state, action in np.argwhere((target > 0) & (behavior == 0)):
        raise InvalidInput(f"target: it takes action {action} in state {state}, which `behavior` never does")
    visits = stationary(np.einsum("sa,san->sn", behavior, transitions))
    if visits is None:
        raise InvalidInput("transitions: under `behavior` the states fall into groups that never reach one another")
    chain = Chain(
        features,
        visits,
        np.einsum("sa,san->sn", target, transitions),
        _by_state("gamma", mdp.get("gamma"), states, 1.0),
        _by_state("learner.lambda", parameters.get("lambda", 1.0), states, 1.0),
        _by_state("learner.interest", parameters.get("interest", 1.0), states, np.inf),
    )
    if np.abs(np.linalg.eigvals(chain.target * chain.gamma)).max() > 1 - 1e-12:
        raise InvalidInput("gamma: the target policy can stay for ever among states with γ = 1, so returns never end")
    return chain


def _array(field: str, value: Any, wanted: str, *dimensions: int) -> Floats:
    try:
        array = np.array(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise expected(field, wanted, value) from None
    if array.ndim not in dimensions or not array.size or not (np.abs(array) < 1e50).all():
        raise expected(field, wanted, value)
    return array


def _policy(field: str, value: Any, shape: tuple[int, ...]) -> Floats:
    wanted = f"the probabilities of {shape[1]} action(s), once or for each of {shape[0]} states"
    policy = _array(field, value, wanted, 1, 2)
    if policy.shape not in (shape, shape[1:]):
        raise expected(field, wanted, value)
    return np.broadcast_to(_distributions(field, policy), shape)


def _distributions(field: str, rows: Floats) -> Floats:
    sums: Floats = rows.sum(axis=-1, keepdims=True)
    for *at, _ in np.argwhere((np.abs(sums - 1) > _SUM_TOLERANCE) | (rows < 0)):
        where = field + "".join(f"[{k}]" for k in at)
        raise expected(where, "probabilities that sum to 1", rows[tuple(at)].tolist())
    return rows / sums


def _by_state(field: str, value: Any, states: int, high: float) -> Floats:
    wanted = f"{describe_bounds(0.0, high)}, once or for each of {states} states"
    values = _array(field, value, wanted, 0, 1)
    if values.shape not in ((), (states,)) or values.min() < 0 or values.max() > high:
        raise expected(field, wanted, value)
    return np.broadcast_to(values, states)
