"""Choosing an action by one of a horde's policies."""

from typing import Any

import numpy as np

from gvf.engine.observing.observations import Observation
from gvf.engine.protocols import HordeState
from gvf.engine.state import State
from gvf.errors import Conflict, InvalidInput, NotFound, shown, unknown
from gvf.limits import check_name
from gvf.policy_search.versions import Versions
from gvf.spec.models import HordeSpec
from gvf.spec.policies import GreedyPolicy, HoldPolicy, Policy, WhenPolicy

_LARGEST_LOG = 708


def policy_named(spec: HordeSpec, name: str) -> Policy:
    if check_name("policy", name) not in spec.policies:
        raise NotFound(unknown("policy", name, spec.policies))
    return spec.policies[name]


def versions_of(state: HordeState, name: str) -> Versions:
    kind = policy_named(state.compiled.spec, name).kind
    if name not in state.searches.versions:
        raise InvalidInput(f"policy: {shown(name)} is `{kind}`; only a `searched` policy improves and has versions")
    return state.searches.versions[name]


def act(
    state: State, name: str, stream: str, at: Observation, version: object, rng: np.random.Generator
) -> dict[str, Any]:
    compiled, learning, policy = state.compiled, state.learning, policy_named(state.compiled.spec, name)
    if isinstance(policy, WhenPolicy):
        raise InvalidInput(f"policy: {shown(name)} is a `when` policy, which judges an action and cannot choose one")
    if isinstance(policy, HoldPolicy) and version is None:
        action = compiled.actions.written(compiled.actions.read("action", policy.action))
        return {"action": action, "behavior_prob": None if compiled.actions.continuous else 1.0}
    given = dict(zip(compiled.observer.predictions, learning.given(stream), strict=True))
    if name in compiled.questions.bases or version is not None:
        versions = versions_of(state, name)
        distribution = compiled.questions.bases[name].distribution(versions.policy(versions.find(version)), at.values)
    else:
        # `at` may be the stream's latest state, which has been answered since it was made.
        values = at.values.copy()
        values[list(compiled.observer.predictions.values())] = list(given.values())
        distribution = compiled.questions.distribution(
            name, learning.policy_inputs.state(values, compiled.observer.features_of(at))
        )
    size = compiled.actions.size
    if not np.isfinite(distribution).all() or (compiled.actions.continuous and distribution[size:].min() <= 0):
        if isinstance(policy, GreedyPolicy):
            raise Conflict(f"policy: {shown(name)} follows {shown(policy.gvf)}, which has diverged; reset it")
        if missing := [gvf for gvf, answer in given.items() if np.isnan(answer)]:
            raise Conflict(
                f"policy: {shown(name)} cannot choose, and the stream {shown(stream)} has no answer from "
                f"{shown(missing[0])}. Send a transition first, mend that GVF, or give prediction(…) a default"
            )
        raise InvalidInput(
            f"obs: the policy {shown(name)} gives no valid distribution here: {shown(distribution.tolist())}"
        )
    if compiled.actions.continuous:
        mean, std, z = distribution[:size], distribution[size:], rng.standard_normal(size)
        log_density = np.sum(-0.5 * z**2 - np.log(std * np.sqrt(2 * np.pi)))
        if abs(log_density) > _LARGEST_LOG:
            raise InvalidInput(
                f"policy: the density of an action of {shown(name)} is exp({log_density:.0f}), which `behavior_prob` "
                "cannot hold. Use units for the actions in which its `std` is nearer 0.25, or fewer dimensions"
            )
        return {
            "action": compiled.actions.written((mean + std * z).tolist()),
            "behavior_prob": float(np.exp(log_density)),
        }
    position = rng.choice(len(distribution), p=distribution / distribution.sum())
    return {"action": compiled.actions.as_declared(position), "behavior_prob": min(float(distribution[position]), 1.0)}
