"""Which learner serves each bank of a horde, and what it is told of that horde."""

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np

from gvf.engine.compiled.gvfs import CompiledGvf
from gvf.engine.observing.observations import Observer
from gvf.errors import InvalidInput, shown
from gvf.learners.forecast.learner import Forecaster, SumForecaster, WideSumForecaster
from gvf.learners.learner import Blueprint, Setup
from gvf.learners.linear.holding import HoldsTd, td_for
from gvf.learners.linear.own import OwnLearner, OwnSetup
from gvf.learners.linear.td import Td
from gvf.learners.local_time import UTC
from gvf.learners.state import Sizes
from gvf.learners.what_if.learner import Dyna, WhatIfSetup
from gvf.learners.what_if.spec import WhatIfSpec
from gvf.spec.features import AdaptiveTiles, Bias, Feature, Ltu, Tiles
from gvf.spec.learners import learner_of, learner_type, registration_for
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.validation import gvf_field

# Beyond this many values, each tiled alone, weights for every GVF on all their features would fill the memory.
_WIDE = 64


def setup_of(spec: HordeSpec, observer: Observer) -> Setup:
    features, blocks = observer.features, spec.features or ()
    index_sizes = list(observer.reader.index_sizes.values())
    known_ahead = {name: observer.reader.columns[name] for name in observer.reader.known_ahead}
    drivers = {f"{name} {k}": column for name, columns in known_ahead.items() for k, column in enumerate(columns)}
    return Setup(
        matrix_type=np.float32 if spec.precision == "float32" else np.float64,
        signals=features.read,
        periods=tuple(observer.periods.get(signal, 0.0) for signal in features.read),
        most_active=features.most_active + sum(index_sizes[k] for k in features.index_signals),
        is_wide=len(features.read) > _WIDE and all(map(_codes_values_alone, blocks)),
        learns_step_sizes=_learns_step_sizes(spec),
        clock=observer.clock,
        usual_step=observer.usual_step,
        time_zone=spec.time_zone or UTC,
        drivers=tuple(drivers.values()),
        driver_names=tuple(drivers),
    )


def blueprint_of(
    spec: HordeSpec,
    gvfs: Sequence[CompiledGvf],
    sizes: Sizes,
    setup: Setup,
    what_ifs: WhatIfSpec | None,
) -> Blueprint:
    """For the bank of these GVFs. Refuses a learner that cannot serve the spec's feature search."""
    gvf = gvfs[0].spec
    learner = learner_type(gvf)
    check_search(spec, gvf)
    # A sum until an event has little to go by but the features.
    setup = dataclasses.replace(setup, is_wide=setup.is_wide and gvfs[0].target.is_steady)
    if issubclass(learner, Forecaster):
        # With no features to keep, a horizon has nothing to share, and its GVFs may be on different workers.
        horizons = range(len(gvfs)) if setup.is_wide else [one.column_key for one in gvfs]
        subjects = [one.subject for one in gvfs]
        setup = dataclasses.replace(setup, subjects=_numbered(subjects), horizons=_numbered(horizons))
    if learner is Td:
        learner = td_for(setup)
    elif learner is SumForecaster and setup.is_wide:
        learner = WideSumForecaster
    elif learner is OwnLearner:
        setup = OwnSetup(registration=registration_for(gvf))
    elif learner is Dyna and what_ifs:
        setup = WhatIfSetup(what_ifs=what_ifs)
    return Blueprint(learner, sizes, setup)


def _numbered(keys: Sequence[Hashable]) -> tuple[int, ...]:
    numbers = {key: k for k, key in enumerate(dict.fromkeys(keys))}
    return tuple(map(numbers.__getitem__, keys))


def check_search(spec: HordeSpec, gvf: GvfSpec) -> None:
    if not (searches := [block.search for block in spec.features or () if isinstance(block, Ltu) and block.search]):
        return
    learner, refusal = learner_type(gvf), f"{gvf_field(gvf.name)}.learner.kind: {shown(learner_of(gvf).kind)}"
    if not learner.is_linear and any(search.gradient for search in searches):
        raise InvalidInput(
            f"{refusal} does not answer with one weighted sum of the features, so it cannot drive `search.gradient`; "
            "use a learner of state values such as 'td' or 'gtd', or leave `gradient` out"
        )
    if _learns_step_sizes(spec) and learner is not Td and not issubclass(learner, HoldsTd):
        raise InvalidInput(
            f"{refusal} cannot learn a step size for each feature, as the 'step-size' tester needs; "
            "use 'td' or the default, or the tester 'trace' or 'magnitude'"
        )


def _learns_step_sizes(spec: HordeSpec) -> bool:
    return any(isinstance(block, Ltu) and block.learns_step_sizes for block in spec.features or ())


def _codes_values_alone(block: Feature) -> bool:
    return isinstance(block, Bias | AdaptiveTiles) or (isinstance(block, Tiles) and not block.joint)
