"""What an engine asks of, and tells, whoever keeps its horde."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from gvf.engine import needs
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry, StepResult, TransitionBatch
from gvf.learners.compiling import workers


class Keeper:
    """Where a server hooks in. `reserve` and `record` may raise, and the horde is then unchanged."""

    def reserve(self, total_bytes: int) -> None:
        """The horde is about to need this much memory in all."""

    def room(self) -> float:
        """How much more than it has reserved the horde could have now."""
        return math.inf

    def record(self, entry: Entry) -> None:
        """The horde is about to apply this entry."""
        if entry["op"] == "spec":
            workers.expect(needs.of_spec(entry["layout"], needs.kinds_of(entry["put"])))

    def preparing(self, compiled: CompiledSpec) -> AbstractContextManager[None]:
        """Surrounds `reserve` and `record` for a change of spec, and may refuse it too."""
        return nullcontext()

    def watched(self, batch: TransitionBatch) -> Sequence[str]:
        """The GVFs whose every step `publish` is to be given."""
        return ()

    def publish(self, batch: TransitionBatch, watched: Sequence[str], result: StepResult) -> None:
        """The horde has taken this batch."""

    def renewed(self, streams: Iterable[str]) -> None:
        """These streams' latest answers have changed, with no step."""

    def alarmed(self, alarms: list[dict[str, Any]]) -> None:
        """These have begun, changed their signal or their kind, or ended."""


NOBODY = Keeper()
"""For a horde that nobody keeps. Its engine spares itself telling of each step."""
