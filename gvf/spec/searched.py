"""A searched policy in a spec: its defaults, and what a change to it would discard."""

from typing import NamedTuple

from gvf.errors import Conflict, expected
from gvf.spec.diff import Losses, losses
from gvf.spec.features import Bias, Raw
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import Policy, SearchedPolicy

_METHODS_WITH = {"nu": ("aiw", "r3"), "cap": ("tiw",)}


def searched_policies(spec: HordeSpec) -> dict[str, SearchedPolicy]:
    return {name: policy for name, policy in spec.policies.items() if isinstance(policy, SearchedPolicy)}


def merge_policy(name: str, old: Policy | None, sent: Policy, spec: HordeSpec) -> Policy:
    """A searched policy keeps what `sent` leaves out. Any other is stated whole."""
    if not isinstance(sent, SearchedPolicy):
        return sent
    policy = sent
    if isinstance(old, SearchedPolicy):
        has_new_method = sent.given().get("method", old.method) != old.method
        policy = old.model_copy(update=(dict.fromkeys(_METHODS_WITH) if has_new_method else {}) | sent.given())
    for key, methods in _METHODS_WITH.items():
        if getattr(policy, key) is not None and policy.method not in methods:
            raise expected(f"policies.{name}.method", f"{' or '.join(map(repr, methods))} with `{key}`", policy.method)
    if isinstance(policy.reward, float) and policy.reward + policy.offset < 0:
        raise expected(f"policies.{name}.reward", "one that is not negative, since it weights a fit", policy.reward)
    return policy if policy.basis else policy.model_copy(update={"basis": _linear_basis(spec)})


def _linear_basis(spec: HordeSpec) -> list[Bias | Raw]:
    names = [name for name, signal in spec.signals.items() if signal.feature and not signal.indices]
    names += [name for name, signal in spec.derived.items() if signal.feature]
    names = [name for name in names if name != spec.time]
    return [Bias(kind="bias"), *([Raw(kind="raw", signals=names)] if names else [])]


class SearchLosses(NamedTuple):
    """Each maps a policy's name to the reason."""

    restarted: dict[str, str]
    """It would lose its versions and its episodes."""
    emptied: dict[str, str]
    """It would lose its episodes."""

    def refuse(self) -> None:
        for reasons, loss in ((self.restarted, "versions and episodes"), (self.emptied, "episodes")):
            for name, reason in reasons.items():
                raise Conflict(
                    f"policies.{name}.{reason}. This would discard the policy's {loss}: "
                    "send it with replace=true to do so"
                )


def search_losses(old: HordeSpec, new: HordeSpec) -> SearchLosses:
    lost = SearchLosses({}, {})
    for name, was in searched_policies(old).items():
        if (now := new.policies.get(name)) is None:
            continue
        if not isinstance(now, SearchedPolicy):
            lost.restarted[name] = f"kind changed from 'searched' to {now.kind!r}"
            continue
        changes = losses(_as_horde(old, was), _as_horde(new, now))
        if changes.layout_change:
            lost.restarted[name] = "basis changed, or a signal that it uses, or the actions"
        elif keys := [key for key in ("weights", "std") if getattr(was, key) != getattr(now, key)]:
            lost.restarted[name] = f"{keys[0]}, from which it started, changed"
        elif changes.gvf_changes:
            lost.emptied[name] = "reward changed, or a signal that it uses"
    return lost


def _as_horde(spec: HordeSpec, policy: SearchedPolicy) -> HordeSpec:
    """A basis depends on the rest of a spec as features do, and a reward as a cumulant does."""
    return spec.model_copy(update={"features": policy.basis, "gvfs": [GvfSpec(name="reward", cumulant=policy.reward)]})


def gvf_losses(old: HordeSpec, new: HordeSpec) -> Losses:
    """A GVF follows a searched policy wherever that goes, so no change to the policy is a change of its question."""
    followed = {name: policy for name, policy in searched_policies(new).items() if name in searched_policies(old)}
    return losses(old.model_copy(update={"policies": old.policies | followed}), new)
