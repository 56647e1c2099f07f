"""A spec sent to a horde that may already exist: what the horde becomes, and what that would discard."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from gvf import limits
from gvf.errors import Conflict, InvalidInput, TooLarge, shown
from gvf.expressions.syntax import names_in, same_meaning
from gvf.spec.defaults import complete_gvf, default_features
from gvf.spec.derived import derivation_order
from gvf.spec.fields import Model
from gvf.spec.models import Feature, GvfSpec, HordeSpec, Learner
from gvf.spec.validation import gvf_field

_M = TypeVar("_M", bound=Model)
_QUESTION = ("cumulant", "gamma", "terminal", "policy")


@dataclass(frozen=True)
class Merged:
    spec: HordeSpec
    layout_change: str | None
    """Why all learning would be discarded, if it would."""
    gvf_changes: dict[str, str]
    """Why each of these GVFs would start over."""

    def refuse_losses(self) -> None:
        reasons = [self.layout_change] if self.layout_change else list(self.gvf_changes.values())
        if reasons:
            more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
            loser = "the horde has" if self.layout_change else "those GVFs have"
            raise Conflict(
                f"{'; '.join(reasons[:3])}{more}. This would discard what {loser} learned: "
                "send it with replace=true to do so"
            )


def merge(old: HordeSpec | None, sent: HordeSpec) -> Merged:
    if old is None and not sent.signals:
        raise InvalidInput("signals: a new horde needs at least one signal")
    for name, count in Counter(gvf.name for gvf in sent.gvfs).items():
        if count > 1:
            raise InvalidInput(f"{gvf_field(name)}: this name is given {count} times; names must differ")
    base = old or HordeSpec()
    gvfs = {gvf.name: gvf for gvf in base.gvfs}
    gvfs |= {gvf.name: complete_gvf(_merge_gvf(gvfs.get(gvf.name), gvf)) for gvf in sent.gvfs}
    if len(gvfs) > limits.GVFS:
        raise TooLarge(f"gvfs: {len(gvfs):,} GVFs is over the limit of {limits.GVFS:,}")
    spec = HordeSpec.model_construct(
        signals=_merge_named(base.signals, sent.signals),
        derived=_merge_named(base.derived, sent.derived),
        actions=sent.actions or base.actions,
        behavior=sent.behavior or base.behavior,
        policies=base.policies | sent.policies,
        gvfs=list(gvfs.values()),
    )
    spec = spec.model_copy(update={"features": _merge_features(old, sent, spec)})
    if old is None:
        return Merged(spec, None, {})
    redefined = _redefined_signals(old, spec)
    return Merged(spec, _layout_change(old, spec, redefined), _gvf_changes(old, spec, redefined))


def _overlay(old: _M, sent: _M) -> _M:
    return old.model_copy(update=sent.given())


def _merge_named(old: dict[str, _M], sent: dict[str, _M]) -> dict[str, _M]:
    def merged(name: str, signal: _M) -> _M:
        reshaped = any(getattr(signal, key) != getattr(old[name], key) for key in _shape_keys(signal))
        return signal if reshaped else _overlay(old[name], signal)

    return old | {name: merged(name, signal) if name in old else signal for name, signal in sent.items()}


def _shape_keys(signal: Model) -> set[str]:
    return signal.model_fields_set & {"size", "indices"}


def _merge_features(old: HordeSpec | None, sent: HordeSpec, merged: HordeSpec) -> list[Feature]:
    if old is None or old.features is None:
        return sent.features or default_features(merged)
    if sent.features is None:
        # Default features follow the signals, so a new sensor is never silently left out of them.
        return default_features(merged) if old.features == default_features(old) else old.features
    if [block.kind for block in old.features] != [block.kind for block in sent.features]:
        return sent.features
    return [_overlay(*blocks) for blocks in zip(old.features, sent.features, strict=True)]


def _merge_gvf(old: GvfSpec | None, sent: GvfSpec) -> GvfSpec:
    if old is None:
        return sent
    fields = dict(old) | sent.given()
    if sent.cumulant is not None and sent.gamma is not None:
        # That states the whole question, in which no policy means the behaviour policy.
        fields |= {key: getattr(sent, key) for key in _QUESTION}
    fields["learner"] = sent.learner or old.learner
    if sent.learner and old.learner and sent.learner.kind == old.learner.kind:
        fields["learner"] = Learner(kind=old.learner.kind, **(old.learner.parameters | sent.learner.parameters))
    return GvfSpec.model_construct(**fields)


def _redefined_signals(old: HordeSpec, new: HordeSpec) -> set[str]:
    """The signals whose shape or formula changed, and the derived ones that are made from them."""
    changed = {
        name
        for name, signal in old.signals.items()
        if (signal.size, signal.indices) != (new.signals[name].size, new.signals[name].indices)
    }
    for name in derivation_order(old):
        value = old.derived[name].value
        if not same_meaning(value, new.derived[name].value) or _uses(value, changed):
            changed.add(name)
    return changed


def _layout_change(old: HordeSpec, new: HordeSpec, redefined: set[str]) -> str | None:
    if old.actions is not None and old.actions != new.actions:
        return f"actions changed from {shown(old.plain()['actions'])} to {shown(new.plain()['actions'])}"
    before, after = [[block.plain() for block in spec.features or ()] for spec in (old, new)]
    for k, (was, now) in enumerate(zip(before, after, strict=False)):
        if was != now:
            return f"features[{k}] changed from {shown(was)} to {shown(now)}"
    if len(after) > len(before):
        hint = " (a signal with `feature: false` stays out of the default features)"
        return f"features gained {shown(after[len(before)])}{hint if new.features == default_features(new) else ''}"
    if len(after) < len(before):
        return f"features lost {shown(before[len(after)])}"

    ranges = [{name: s.range for name, s in (spec.signals | spec.derived).items()} for spec in (old, new)]
    rescaled = {name for name, bounds in ranges[0].items() if bounds != ranges[1][name]}
    for block in after:
        changed = redefined if block["kind"] in ("raw", "averages") else redefined | rescaled
        for name in sorted(changed):
            if _uses(block.get("signals"), {name}):
                return f"the signal {shown(name)}, which the features use, changed"
    return None


def _gvf_changes(old: HordeSpec, new: HordeSpec, redefined: set[str]) -> dict[str, str]:
    changed_policies = {
        name
        for name, policy in old.policies.items()
        if not same_meaning(policy.plain(), new.policies[name].plain()) or _uses(policy.plain(), redefined)
    }
    changes = {}
    for was, now in zip(old.gvfs, new.gvfs, strict=False):
        if reason := next(iter(_question_changes(was, now, redefined, changed_policies)), None):
            changes[was.name] = f"{gvf_field(was.name)}.{reason}"
    return changes


def _question_changes(was: GvfSpec, now: GvfSpec, signals: set[str], policies: set[str]) -> Iterable[str]:
    for key in _QUESTION:
        before, after = getattr(was, key), getattr(now, key)
        if before != after and (key == "policy" or not same_meaning(before, after)):
            yield f"{key} changed from {shown(before)} to {shown(after)}"
        if key != "policy" and _uses(after, signals):
            yield f"{key} uses a signal that changed"
    if now.policy in policies:
        yield f"policy {shown(now.policy)} changed"
    if was.learner and now.learner and was.learner.kind != now.learner.kind:
        yield f"learner.kind changed from {shown(was.learner.kind)} to {shown(now.learner.kind)}"


def _uses(expressions: Any, signals: set[str]) -> bool:
    if not signals:
        return False
    if isinstance(expressions, dict):
        expressions = list(expressions.values())
    if isinstance(expressions, list):
        return any(_uses(item, signals) for item in expressions)
    return isinstance(expressions, str) and not signals.isdisjoint(names_in(expressions))
