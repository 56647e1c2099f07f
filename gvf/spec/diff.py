"""What going from one spec to another would discard."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gvf.errors import Conflict, shown
from gvf.expressions.syntax import names_in, same_meaning
from gvf.spec.actions import ContinuousActions, NamedActions
from gvf.spec.asks import Ask
from gvf.spec.defaults import default_features
from gvf.spec.derived import derivation_order
from gvf.spec.features import Feature, Ltu
from gvf.spec.models import QUESTION_FIELDS, GvfSpec, HordeSpec
from gvf.spec.policies import HoldPolicy, Policy
from gvf.spec.validation import gvf_field


@dataclass(frozen=True)
class Losses:
    layout_change: str | None
    """Why all learning would be discarded, if it would."""
    gvf_changes: dict[str, str]
    """Why each of these GVFs would start over."""

    def refuse(self) -> None:
        reasons = [self.layout_change] if self.layout_change else list(self.gvf_changes.values())
        if reasons:
            more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
            loser = "the horde has" if self.layout_change else "those GVFs have"
            raise Conflict(
                f"{'; '.join(reasons[:3])}{more}. This would discard what {loser} learned: "
                "send it with replace=true to do so"
            )


def losses(old: HordeSpec, new: HordeSpec) -> Losses:
    redefined = _redefined_signals(old, new)
    return Losses(_layout_change(old, new, redefined), _gvf_changes(old, new, redefined))


def _redefined_signals(old: HordeSpec, new: HordeSpec) -> set[str]:
    """The signals whose shape, circle or formula changed, and the derived ones that are made from them."""
    shapes = [{name: (s.size, s.indices) for name, s in spec.signals.items()} for spec in (old, new)]
    changed = {name for name, shape in shapes[0].items() if shape != shapes[1].get(name)}
    circles = [{n: s.range for n, s in (spec.signals | spec.derived).items() if s.wraps} for spec in (old, new)]
    changed |= {name for name in (*old.signals, *old.derived) if circles[0].get(name) != circles[1].get(name)}
    # A new signal of one of these names takes the word over.
    changed |= {"action", "reward", "pi"} & {*new.signals, *new.derived} - {*old.signals, *old.derived}
    for name in derivation_order(old):
        value = old.derived[name].value
        if name not in new.derived or not same_meaning(value, new.derived[name].value) or _uses(value, changed):
            changed.add(name)
    return changed


def _layout_change(old: HordeSpec, new: HordeSpec, redefined: set[str]) -> str | None:
    if reason := _actions_change(old, new):
        return reason
    before, after = [[_layout(block) for block in spec.features or ()] for spec in (old, new)]
    for k, blocks in enumerate(zip(old.features or (), new.features or (), strict=False)):
        was, now = before[k], after[k]
        for key in was | now:
            if was.get(key) != now.get(key):
                return f"features[{k}].{key} changed from {shown(was.get(key))} to {shown(now.get(key))}"
        testers = [block.search.tester if isinstance(block, Ltu) and block.search else None for block in blocks]
        if testers.count("step-size") == 1:
            return f"features[{k}].search.tester changed from {shown(testers[0])} to {shown(testers[1])}"
    if len(after) > len(before):
        hint = " (a signal with `feature: false` stays out of the default features)"
        return f"features gained {shown(after[len(before)])}{hint if new.features == default_features(new) else ''}"
    if len(after) < len(before):
        return f"features lost {shown(before[len(after)])}"

    ranges = [{name: s.range for name, s in (spec.signals | spec.derived).items()} for spec in (old, new)]
    rescaled = {name for name, bounds in ranges[0].items() if bounds != ranges[1].get(name)}
    for block in after:
        is_unranged = block["kind"] in ("raw", "averages", "adaptive-tiles", "ltu") and "match" not in block
        changed = redefined if is_unranged else redefined | rescaled
        for name in sorted(changed):
            if _uses(block.get("signals"), {name}):
                return f"the signal {shown(name)}, which the features use, changed"
    return None


def _actions_change(old: HordeSpec, new: HordeSpec) -> str | None:
    """Nothing that is learned depends on a continuous action's range or unit, or on its being given a name."""
    was, now = old.actions, new.actions
    if isinstance(was, NamedActions) and isinstance(now, NamedActions):
        before, after = list(was.root), list(now.root)
        change = "changed their order" if set(before) == set(after) else "changed"
        return None if before == after else f"actions {change} from {shown(before)} to {shown(after)}"
    is_naming = isinstance(was, ContinuousActions) and isinstance(now, NamedActions) and was.size == now.size
    if was is None or was == now or is_naming:
        return None
    return f"actions changed from {shown(old.plain()['actions'])} to {shown(new.plain()['actions'])}"


def _layout(block: Feature) -> dict[str, Any]:
    """A search can start, stop or change with nothing lost, unless that changes how the step sizes are learned."""
    return {key: value for key, value in block.plain().items() if key != "search"}


def _gvf_changes(old: HordeSpec, new: HordeSpec, redefined: set[str]) -> dict[str, str]:
    changed_policies = {
        name
        for name, policy in old.policies.items()
        if name in new.policies and _is_changed(policy, new.policies[name], redefined)
    }
    clock_changed = old.time != new.time or _uses(old.time, redefined)
    changes = {}
    for was, now in zip(old.gvfs, new.gvfs, strict=False):
        if was is now and not (redefined or changed_policies or clock_changed):
            continue
        if reason := next(iter(_question_changes(was, now, redefined, changed_policies)), None):
            changes[was.name] = f"{gvf_field(was.name)}.{reason}"
        elif now.ask and clock_changed and (now.ask.span is None or now.ask.span.is_seconds):
            changes[was.name] = f"{gvf_field(was.name)}.ask is measured by `time`, which changed"
    return changes


def _is_changed(was: Policy, now: Policy, signals: set[str]) -> bool:
    if isinstance(was, HoldPolicy):  # Its action is no expression, even where a signal has that name.
        return was.plain() != now.plain()
    return not same_meaning(was.plain(), now.plain()) or _uses(was.plain(), signals)


def _question_changes(was: GvfSpec, now: GvfSpec, signals: set[str], policies: set[str]) -> Iterable[str]:
    for key in QUESTION_FIELDS:
        before, after = (_comparable(getattr(gvf, key)) for gvf in (was, now))
        if before != after and (key == "policy" or not same_meaning(before, after)):
            yield f"{key} changed from {shown(before)} to {shown(after)}"
        if key != "policy" and _uses(after, signals):
            yield f"{key} uses a signal that changed"
    if now.policy in policies:
        yield f"policy {shown(now.policy)} changed"
    if was.learner and now.learner and was.learner.kind != now.learner.kind:
        yield f"learner.kind changed from {shown(was.learner.kind)} to {shown(now.learner.kind)}"


def _comparable(part: Any) -> Any:
    """An `ask` as plain data, in which 2s and 2000ms are alike."""
    if not isinstance(part, Ask):
        return part
    return {part.form: part.subject} | (
        {"seconds" if part.span.is_seconds else "steps": part.span.length} if part.span else {}
    )


def _uses(expressions: Any, signals: set[str]) -> bool:
    if not signals:
        return False
    if isinstance(expressions, dict):
        expressions = list(expressions.values())
    if isinstance(expressions, list):
        return any(_uses(item, signals) for item in expressions)
    return isinstance(expressions, str) and not signals.isdisjoint(names_in(expressions))
