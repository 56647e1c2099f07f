"""What `HordeState.ask` runs on the state that holds some GVFs, and `ask_model` on the one that holds the model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf.engine.answering import acting, reports
from gvf.engine.answering.dry_run import DryRun
from gvf.engine.answering.hints import Cure, cure_of
from gvf.engine.intake.fields import stream_name
from gvf.engine.intake.stamps import read_stamp
from gvf.engine.observing.observations import Observation
from gvf.engine.observing.streams import Stream
from gvf.engine.protocols import HordeState
from gvf.engine.state import State
from gvf.learners.kernel import Floats


def descriptions(state: State, gvfs: Sequence[str]) -> list[dict[str, Any]]:
    return reports.describe_gvfs(state, gvfs)


def weights(state: State, gvfs: Sequence[str]) -> Floats:
    return state.learning.weights(gvfs[0])


def cure(state: State, gvfs: Sequence[str]) -> Cure | None:
    """None unless the GVF has diverged."""
    learning = state.learning
    column = learning.compiled.column(gvfs[0])
    return cure_of(learning, learning.compiled.by_column[column]) if learning.table[column].diverged else None


def is_fitting(state: State) -> bool:
    """Starts any fit that a state lacks because it was loaded, which changes no answer."""
    state.learning.catch_up()
    return bool(state.learning.model and state.learning.model.is_fitting)


def awaited_fit(state: State) -> tuple[int, bool] | None:
    """The row from which the awaited fit started, and whether it has finished."""
    if (model := state.learning.model) is None or (awaited := model.awaited()) is None:
        return None
    if model.is_fitting:
        return awaited.started, False
    awaited.wait()  # If the fit has failed, this raises, and so no entry that would fail is journalled.
    return awaited.started, True


def dry_run(state: State, gvfs: Sequence[str]) -> DryRun:
    return DryRun(state, gvfs[0])


def action(state: State, _: Sequence[str], policy: str, request: dict[str, Any]) -> dict[str, Any]:
    # Acting changes nothing, so its randomness is no part of the state.
    return acting.act(
        state, policy, stream_name(request), observe(state, request), request.get("version"), np.random.default_rng()
    )


def observe(state: HordeState, request: dict[str, Any]) -> Observation:
    """The state that the request's stream would be in, had it sent this observation next."""
    observer, stream = state.compiled.observer, state.streams.get(stream_name(request)) or Stream()
    reading = observer.reader.read("obs", request.get("obs"))
    if observer.predictions and isinstance(state, State):
        observer.hear(state.learning.given(stream_name(request)))
    last, stamp = stream.latest if stream.continuing else None, math.nan
    if observer.takes_stamps:
        # A probe may repeat the last stamp, and then does not mean the second of two hours that read alike.
        after = math.nextafter(last.values[observer.clock], 0.0) if last else math.nan
        stamp = read_stamp("obs", request["obs"], state.compiled.spec, after)
    if last and observer.matches(reading, last) and (math.isnan(stamp) or stamp == last.values[observer.clock]):
        return last
    at = observer.observe(reading, stream.latest, stream.continuing, stream.habits)
    if observer.takes_stamps:
        observer.stamp(
            at.values, last.values[observer.clock] + observer.period if last and math.isnan(stamp) else stamp
        )
    return at
