"""What a spec leaves out. Defaults are written into the stored spec, so later ones never change it."""

import itertools
from collections.abc import Collection, Mapping

from gvf.errors import InvalidInput
from gvf.learners.kinds import DELAYED, DYNA, FORECAST
from gvf.spec.clock import clock_values
from gvf.spec.features import AdaptiveTiles, Bias, Feature, Raw, Tiles
from gvf.spec.holds import lacks_density
from gvf.spec.learners import complete_learner, has_hard_horizon
from gvf.spec.models import Derived, GvfSpec, HordeSpec, Signal
from gvf.spec.plant_model import known_ahead
from gvf.spec.validation import gvf_field
from gvf.spec.what_ifs import predictions_needed, why_not_default


def default_features(spec: HordeSpec) -> list[Feature]:
    """A bias, tiles on each value but the clock's, which adapt to it unless it has a range, and `indices`."""
    return _features_without(spec, clock_values(spec))


def following_signals(old: HordeSpec, new: HordeSpec) -> list[Feature] | None:
    """The features of `new`, if `old` had the default ones, so that a new sensor is never silently left out."""
    # A signal that is known ahead joins a live horde for its model. Features on it would discard all that is learned.
    featured = {name for block in old.features or () for name in getattr(block, "signals", ())}
    late = {name: None for name in known_ahead(old) if name not in featured}
    if old.features == _features_without(old, late | clock_values(old)):
        late = {name: None for name in known_ahead(new) if name in late or name not in old.signals}
        is_kept = old.features == _features_without(new, late | clock_values(new))
        return old.features if is_kept else default_features(new)
    # Hordes stored in format 1 have features on a clock that is more than a signal's name.
    stored, sent = (_features_without(spec, {str(spec.time): None}) for spec in (old, new))
    if old.features != stored:
        return None
    return stored if sent == stored else default_features(new)


def _features_without(spec: HordeSpec, left_out: Mapping[str, set[int] | None]) -> list[Feature]:
    features: list[Feature] = [Bias(kind="bias")]
    signals: dict[str, Signal | Derived] = {**spec.signals, **spec.derived}
    for name, signal in signals.items():
        parts = [name] if name not in left_out else _other_parts(name, signal, left_out[name])
        if not signal.feature or not parts:
            continue
        if isinstance(signal, Signal) and signal.indices:
            features.append(Raw(kind="raw", signals=parts))
        elif signal.range:
            features.append(Tiles(kind="tiles", signals=parts, joint=False))
        else:
            features.append(AdaptiveTiles(kind="adaptive-tiles", signals=parts))
    return features


def _other_parts(name: str, signal: Signal | Derived, positions: set[int] | None) -> list[str]:
    """The slices of a vector that lie around these positions."""
    if positions is None or not isinstance(signal, Signal):
        return []
    edges = [-1, *sorted(positions), signal.size or 1]
    return [f"obs[{name!r}][{a + 1}:{b}]" for a, b in itertools.pairwise(edges) if a + 1 < b]


def complete_gvf(gvf: GvfSpec, spec: HordeSpec, greedy_sources: Collection[str], actions: int) -> GvfSpec:
    field = gvf_field(gvf.name)
    for key in ("cumulant", "gamma", "terminal"):
        if gvf.ask and getattr(gvf, key) is not None:
            raise InvalidInput(f"{field}.{key}: expected either this or `ask`, got both")
        if not gvf.ask and key != "terminal" and getattr(gvf, key) is None:
            raise InvalidInput(f"{field}.{key}: this key is required, unless there is an `ask`")
    return complete_learner(gvf, "retrace" if gvf.name in greedy_sources else _default_kind(gvf, spec), actions)


def _default_kind(gvf: GvfSpec, spec: HordeSpec) -> str:
    # Whoever gives a step size or λ, and no kind, has a textbook's equations in mind.
    is_tuned = bool(gvf.learner and gvf.learner.parameters)
    if gvf.policy is not None:
        if not is_tuned and lacks_density(gvf, spec):
            return DYNA  # No other learner could serve it.
        if not is_tuned and predictions_needed(spec, gvf):
            return DYNA  # It refuses, so that the user chooses a learner without a model knowingly.
        return DYNA if has_hard_horizon(gvf) or not (is_tuned or why_not_default(spec, gvf)) else "gtd"
    if is_tuned:
        return DELAYED if has_hard_horizon(gvf) else "td"
    return FORECAST
