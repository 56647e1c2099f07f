"""Choosing an action by one of a horde's policies."""

from typing import Any

import numpy as np

from gvf.engine.learning import Learning
from gvf.engine.observations import Observation
from gvf.errors import Conflict, InvalidInput, NotFound, shown, unknown
from gvf.limits import check_name
from gvf.spec.models import HordeSpec
from gvf.spec.policies import GreedyPolicy, Policy, WhenPolicy


def policy_named(spec: HordeSpec, name: str) -> Policy:
    if check_name("policy", name) not in spec.policies:
        raise NotFound(unknown("policy", name, spec.policies))
    return spec.policies[name]


def act(learning: Learning, name: str, at: Observation, rng: np.random.Generator) -> dict[str, Any]:
    plan, policy = learning.plan, policy_named(learning.plan.spec, name)
    if isinstance(policy, WhenPolicy):
        raise InvalidInput(f"policy: {shown(name)} is a `when` policy, which judges an action and cannot choose one")
    distribution = plan.questions.distribution(name, learning.policy_inputs.state(at))
    size = plan.actions.size
    if not np.isfinite(distribution).all() or (plan.actions.continuous and distribution[size:].min() <= 0):
        if isinstance(policy, GreedyPolicy):
            raise Conflict(f"policy: {shown(name)} follows {shown(policy.gvf)}, which has diverged; reset it")
        raise InvalidInput(
            f"obs: the policy {shown(name)} gives no valid distribution here: {shown(distribution.tolist())}"
        )
    if plan.actions.continuous:
        mean, std, z = distribution[:size], distribution[size:], rng.standard_normal(size)
        density = np.exp(np.sum(-0.5 * z**2 - np.log(std * np.sqrt(2 * np.pi))))
        return {"action": (mean + std * z).tolist(), "behavior_prob": float(density)}
    position = rng.choice(len(distribution), p=distribution / distribution.sum())
    return {"action": plan.actions.as_declared(position), "behavior_prob": min(float(distribution[position]), 1.0)}
