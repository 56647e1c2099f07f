"""A signal's value at all the horizons that are asked of it, as one curve into the future."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.observing.streams import Stream
from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.kernel import Floats
from gvf.learners.scoring import doubts
from gvf.service.observability.catalogue import catalogue_of

# A chart has no room for more, and each is sent five times a second.
MOST_POINTS = 400


def curve_through(compiled: CompiledSpec, answers: Floats, place: int, sender: Stream | None) -> dict[str, Any] | None:
    """The curve that the GVF at that place is on, if its signal is asked at another horizon too."""
    gvf, catalogue = compiled.spec.gvfs[place], catalogue_of(compiled)
    if not (gvf.ask and gvf.ask.value is not None and (span := catalogue.span(gvf.ask))):
        return None
    horizons = catalogue.horizons(gvf.ask.value, gvf.policy, span.is_seconds)
    if len(horizons) < 2:
        return None
    register = compiled.questions.subject_signals[compiled.column(gvf.name)]
    return points(answers, list((dict(horizons) | {span.length: place}).items()), place) | {
        "in_seconds": span.is_seconds,
        "reach": horizons[-1][0],
        "chosen": span.length,
        "reading": latest_reading(compiled, sender, register),
    }


def points(answers: Floats, horizons: Sequence[tuple[float, int]], kept: int = -1) -> dict[str, Any]:
    """Takes horizons in order, each with its GVF's place. Of too many, the one at the place `kept` stays.

    Those with no answer are left out, or one that was just added would break the curve.
    """
    horizons = [(ahead, place) for ahead, place in horizons if not math.isnan(answers[VALUE, place])]
    evenly = set(np.linspace(0, len(horizons) - 1, min(len(horizons), MOST_POINTS)).round().astype(int).tolist())
    shown = [(ahead, place) for k, (ahead, place) in enumerate(horizons) if k in evenly or place == kept]
    own = answers[:, [place for _, place in shown]]
    return {
        "ahead": [ahead for ahead, _ in shown],
        **{key: own[row].tolist() for key, row in (("value", VALUE), ("low", LOW), ("high", HIGH))},
        "is_weak": (own[DOUBT] != doubts.NONE).tolist(),
    }


def latest_reading(compiled: CompiledSpec, sender: Stream | None, register: int) -> float | None:
    """None for a register that is no signal's, as that of an expression is."""
    latest = sender.latest if sender else None
    if latest is None or not 0 <= register < min(compiled.observer.computed, len(latest.values)):
        return None
    return float(latest.values[register])
