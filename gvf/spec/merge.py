"""A spec sent to a horde that may already exist: what the horde becomes."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import TypeVar

from gvf import limits
from gvf.actions import Actions
from gvf.errors import Conflict, InvalidInput, TooLarge, shown
from gvf.learners.kinds import DYNA
from gvf.questions import target_of
from gvf.spec.actions import ContinuousActions, DeclaredActions, NamedActions
from gvf.spec.defaults import complete_gvf, default_features, following_signals
from gvf.spec.features import Feature
from gvf.spec.feedback import check_uses, uses
from gvf.spec.fields import Model
from gvf.spec.holds import merge_hold
from gvf.spec.learners import greedy_sources, has_hard_horizon, learner_of
from gvf.spec.models import QUESTION_FIELDS, Alarms, GvfSpec, HordeSpec, Learner, Removals
from gvf.spec.policies import GreedyPolicy, HoldPolicy, Policy
from gvf.spec.searched import merge_policy
from gvf.spec.validation import gvf_field
from gvf.spec.what_ifs import obstacle

_M = TypeVar("_M", bound=Model)
_T = TypeVar("_T")


def merge(old: HordeSpec | None, sent: HordeSpec) -> HordeSpec:
    if old is None and not sent.signals:
        raise InvalidInput("signals: a new horde needs at least one signal")
    for name, count in Counter(gvf.name for gvf in sent.gvfs).items():
        if count > 1:
            raise InvalidInput(f"{gvf_field(name)}: this name is given {count} times; names must differ")
    base, removals = old or HordeSpec(), sent.remove or Removals()
    spec = HordeSpec.model_construct(
        description=base.description if sent.description is None else sent.description or None,
        signals=_merge_named(_without(base.signals, removals.signals), sent.signals),
        derived=_merge_named(_without(base.derived, removals.signals), sent.derived),
        actions=_merge_actions(base.actions, sent.actions),
        action_from=sent.action_from or base.action_from,
        silent_after=((base.silent_after or {}) | (sent.silent_after or {})) or None,
        behavior=sent.behavior or base.behavior,
        policies=_without(base.policies, removals.policies),
        model=sent.model or (None if removals.model else base.model),
        alarms=_merge_alarms(None if removals.alarms else base.alarms, sent.alarms),
        time=sent.time or base.time,
        time_zone=sent.time_zone or base.time_zone,
        stamp=sent.stamp or base.stamp,
        precision=sent.precision or base.precision,
        screen=base.screen if sent.screen is None else sent.screen,
    )
    _check_circles(spec)
    if spec.action_from:
        spec.action_from.check(spec.actions)
    policies = _merge_policies(spec, sent)
    spec = spec.model_copy(update={"policies": spec.policies | policies, "features": _merge_features(old, sent, spec)})
    gvfs = {gvf.name: gvf for gvf in base.gvfs}
    merged = (_merge_gvf(gvfs.get(gvf.name), gvf, spec) for gvf in sent.gvfs)
    gvfs |= {gvf.name: gvf for gvf in _completed(merged, spec)}
    if len(gvfs) > limits.GVFS:
        raise TooLarge(f"gvfs: {len(gvfs):,} GVFs is over the limit of {limits.GVFS:,}")
    spec = spec.model_copy(update={"gvfs": list(gvfs.values())})
    check_uses(spec)
    return spec


def only_added(old: HordeSpec, names: Container[str], sent: HordeSpec) -> list[GvfSpec]:
    """The sent GVFs, filled in, if all that `merge` would do is to add them to those of these names. Else none."""
    new = {gvf.name for gvf in sent.gvfs if gvf.name not in names}
    is_addition = sent.model_fields_set == {"gvfs"} and len(new) == len(sent.gvfs) <= limits.GVFS - len(old.gvfs)
    return _completed(sent.gvfs, old) if is_addition else []


def _completed(gvfs: Iterable[GvfSpec], spec: HordeSpec) -> list[GvfSpec]:
    context = spec, set(greedy_sources(spec)), len(spec.actions) if isinstance(spec.actions, list) else 0
    return [complete_gvf(gvf, *context) for gvf in gvfs]


def _check_circles(spec: HordeSpec) -> None:
    for name, signal in (spec.signals | spec.derived).items():
        if signal.wraps and not signal.range:
            section = "signals" if name in spec.signals else "derived"
            raise InvalidInput(f"{section}.{name}: `wraps` needs the `range` of one full turn, such as [0, 360]")


def _without(named: dict[str, _T], names: list[str]) -> dict[str, _T]:
    removed = set(names)
    return {name: value for name, value in named.items() if name not in removed}


def _overlay(old: _M, sent: _M) -> _M:
    return old.model_copy(update=sent.given())


def _merge_named(old: dict[str, _M], sent: dict[str, _M]) -> dict[str, _M]:
    def merged(name: str, signal: _M) -> _M:
        reshaped = any(getattr(signal, key) != getattr(old[name], key) for key in _shape_keys(signal))
        return signal if reshaped else _overlay(old[name], signal)

    return old | {name: merged(name, signal) if name in old else signal for name, signal in sent.items()}


def _shape_keys(signal: Model) -> set[str]:
    return signal.model_fields_set & {"size", "indices"}


def _merge_actions(old: DeclaredActions | None, sent: DeclaredActions | None) -> DeclaredActions | None:
    """The names are stated whole. But `{size: n}` leaves them out, so a robot's older spec does not undo them."""
    if isinstance(old, NamedActions) and isinstance(sent, ContinuousActions) and old.size == sent.size:
        return old
    if isinstance(old, NamedActions) and isinstance(sent, NamedActions):
        return NamedActions({n: _overlay(old.root[n], one) if n in old.root else one for n, one in sent.root.items()})
    return sent or old


def _merge_alarms(old: Alarms | None, sent: Alarms | None) -> Alarms | None:
    return _overlay(old, sent) if old and sent else sent or old


def _merge_policies(spec: HordeSpec, sent: HordeSpec) -> dict[str, Policy]:
    actions, merged = Actions(spec.actions), dict[str, Policy]()
    for name, policy in sent.policies.items():
        if isinstance(policy, HoldPolicy):
            merged[name] = merge_hold(f"policies.{name}", spec.policies.get(name), policy, actions)
        else:
            merged[name] = merge_policy(name, spec.policies.get(name), policy, spec)
    return merged


def _merge_features(old: HordeSpec | None, sent: HordeSpec, merged: HordeSpec) -> list[Feature]:
    if old is None or old.features is None:
        return sent.features or default_features(merged)
    if sent.features is None:
        return following_signals(old, merged) or old.features
    if [block.kind for block in old.features] != [block.kind for block in sent.features]:
        return sent.features
    # The stored defaults stay only while nothing changes. Otherwise the features are as a new horde's would be.
    overlaid = [_overlay(*blocks) for blocks in zip(old.features, sent.features, strict=True)]
    return old.features if overlaid == old.features else sent.features


def _merge_gvf(old: GvfSpec | None, sent: GvfSpec, spec: HordeSpec) -> GvfSpec:
    if old is None:
        return sent
    fields = dict(old) | sent.given()
    if sent.ask or (sent.cumulant is not None and sent.gamma is not None):
        # That states the whole question, in which no policy means the behaviour policy.
        fields |= {key: getattr(sent, key) for key in QUESTION_FIELDS}
    kind, parameters = learner_of(old)
    learner = sent.learner or Learner()
    gvf = GvfSpec.model_construct(**fields)
    # A learner that suited one sort of question need not suit another, so it is not carried over.
    is_outgrown = kind == DYNA and bool(learner.parameters or obstacle(spec, gvf))
    if learner.kind in (None, kind) and _sort(gvf) == _sort(old) and not is_outgrown:
        learner = Learner(kind=kind, **(parameters | learner.parameters))
    return gvf.model_copy(update={"learner": learner})


def _sort(gvf: GvfSpec) -> tuple[bool, int | None]:
    return gvf.policy is None, target_of(gvf).outcome if has_hard_horizon(gvf) else None


def without_gvf(spec: HordeSpec, name: str) -> HordeSpec:
    """The greedy policies that follow the GVF go with it, provided that nothing else needs them."""
    gvfs = [gvf for gvf in spec.gvfs if gvf.name != name]
    followers = [key for key, p in spec.policies.items() if isinstance(p, GreedyPolicy) and p.gvf == name]
    users = [gvf_field(gvf.name) for gvf in gvfs if gvf.policy in followers]
    if isinstance(spec.behavior, GreedyPolicy) and spec.behavior.gvf == name:
        users.append("behavior")
    if users:
        raise Conflict(f"{users[0]} follows {shown(name)} through a greedy policy; change or remove that first")
    spec = spec.model_copy(update={"gvfs": gvfs, "policies": _without(spec.policies, followers)})
    if reader := next((use.field for use in uses(spec) if use.name == name), None):
        raise Conflict(f"{reader} reads the prediction of {shown(name)}; change or remove that first")
    return spec
