"""What a spec leaves out. Defaults are written into the stored spec, so later ones never change it."""

from collections.abc import Collection

from gvf.errors import InvalidInput
from gvf.spec.features import AdaptiveTiles, Bias, Feature, Raw, Tiles
from gvf.spec.learners import complete_learner
from gvf.spec.models import Derived, GvfSpec, HordeSpec, Signal
from gvf.spec.validation import gvf_field


def default_features(spec: HordeSpec) -> list[Feature]:
    """A bias, tiles on each value, which adapt to it unless it has a range, and `indices` as they are."""
    features: list[Feature] = [Bias(kind="bias")]
    signals: dict[str, Signal | Derived] = {**spec.signals, **spec.derived}
    for name, signal in signals.items():
        if not signal.feature or name == spec.time:
            continue
        if isinstance(signal, Signal) and signal.indices:
            features.append(Raw(kind="raw", signals=[name]))
        elif signal.range:
            features.append(Tiles(kind="tiles", signals=[name], joint=False))
        else:
            features.append(AdaptiveTiles(kind="adaptive-tiles", signals=[name]))
    return features


def complete_gvf(gvf: GvfSpec, greedy_sources: Collection[str], actions: int) -> GvfSpec:
    field = gvf_field(gvf.name)
    for key in ("cumulant", "gamma", "terminal"):
        if gvf.ask and getattr(gvf, key) is not None:
            raise InvalidInput(f"{field}.{key}: expected either this or `ask`, got both")
        if not gvf.ask and key != "terminal" and getattr(gvf, key) is None:
            raise InvalidInput(f"{field}.{key}: this key is required, unless there is an `ask`")
    return complete_learner(gvf, "retrace" if gvf.name in greedy_sources else _default_kind(gvf), actions)


def _default_kind(gvf: GvfSpec) -> str:
    if gvf.policy is not None:
        return "gtd"
    # Whoever gives a step size or λ, and no kind, has TD's equations in mind.
    return "td" if gvf.learner and gvf.learner.parameters else "blend-v1"
