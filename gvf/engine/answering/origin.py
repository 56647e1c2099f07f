"""Where plans start from. Only `Origin.of` is for the horde's thread: it shares nothing that the horde changes."""

from typing import NamedTuple, Self

from gvf.engine.answering.details import reason
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.future import Future
from gvf.engine.intake.plans import Pace
from gvf.engine.protocols import HordeState
from gvf.engine.state import Consult
from gvf.learners.scoring import doubts

_BROKEN_OFF = "This stream's episode has ended, or it has broken off; send the observation that plans start from."


class Origin(NamedTuple):
    compiled: CompiledSpec
    future: Future
    consult: Consult | None = None
    obstacle: str | None = None
    """Why no plan can be followed."""
    pace: Pace | None = None

    @classmethod
    def of(cls, state: HordeState, name: str) -> Self:
        compiled, stream = state.compiled, state.streams.get(name)
        if stream is None or stream.latest is None:
            return cls(compiled, {}, obstacle=reason(compiled, doubts.NOT_BEGUN))
        if not stream.continuing:
            return cls(compiled, stream.future, obstacle=_BROKEN_OFF)
        observer, values = compiled.observer, stream.latest.values
        pace = Pace(values[observer.clock], values[observer.usual_step]) if observer.clock >= 0 else None
        return cls(compiled, stream.future, state.outlook(name), pace=pace)
