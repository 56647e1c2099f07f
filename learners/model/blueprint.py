"""The arrays of a model, and the memory that it needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.model import constants, past
from gvf.learners.model import schedule as timing
from gvf.learners.model.admission import Slot
from gvf.learners.model.fit import Client, declare, fit_bytes
from gvf.learners.model.past import Watch
from gvf.learners.model.rows import Link
from gvf.learners.model.schedule import Schedule
from gvf.learners.model.spec import ModelSpec
from gvf.learners.state import Axis, Declarations, Declared, Scope, Sizes, bytes_of

NO_SIZES = Sizes(features=0, gvfs=0)
_ONE = Axis("one", 1)


class ModelBlueprint(NamedTuple):
    """A model that is not yet built, so that its memory can be counted, and refused, first."""

    spec: ModelSpec
    clients: Sequence[Client]

    @property
    def window(self) -> int:
        """How many rows a fit learns from."""
        return min(constants.MOST_ROWS, constants.MOST_NUMBERS // self.spec.layout.values)

    @property
    def ring_length(self) -> int:
        """A fit's rows have to outlast its use, so that it can be run again."""
        return self.window + timing.longest_service()

    @property
    def extra_span(self) -> int:
        """By how many rows each fit's span is longer, for work that takes time however few the rows."""
        further = max(int(self.spec.is_simulated.sum()) - constants.FEW_SIMULATED, 0)
        return constants.SPAN_PER_SIMULATED * further + sum(client.extra_span for client in self.clients)

    def results(self) -> Declarations:
        """What a fit leaves, beside its simulator."""
        declared = dict(declare(self.spec.layout))
        for client in self.clients:
            declared |= client.declare()
        return declared

    def declared(self) -> Declarations:
        layout = self.spec.layout
        rows = Axis("rows", self.ring_length)
        columns = Axis("columns", layout.width)
        remembered = Axis("remembered", layout.reach + constants.REVIEWED_STEPS + 1)
        return {
            "schedule": Declared((_ONE,), Schedule),
            "links": Declared((rows,), Link),
            "values": Declared((rows, Axis("values", layout.values))),
            "actions": Declared((rows, Axis("dimensions", layout.action_size))),
            "extras": Declared((rows, Axis("extras", len(self.spec.source.extra_keys)))),
            "slots": Declared((Axis("slots", constants.SLOTS),), Slot),
            **declare(layout),
            **{f"next {name}": declared for name, declared in self.results().items()},
            "state": Declared((columns,), scope=Scope.STREAM),
            # How many rows there were once the stream's latest state was stored, or 0 if it was not.
            "latest row": Declared((_ONE,), np.int64, Scope.STREAM),
            "past": Declared((remembered, Axis("numbers", past.ring_width(layout))), scope=Scope.STREAM),
            "watch": Declared((_ONE,), Watch, Scope.STREAM),
        }

    def working_bytes(self) -> int:
        """A fit under way, and the simulator in use, which is about half of what a fit holds."""
        own = 3 * fit_bytes(self.spec.layout, self.window) // 2
        return own + sum(client.working_bytes() for client in self.clients)

    def bytes_needed(self, streams: int) -> int:
        return bytes_of(self.declared(), NO_SIZES, streams, 0) + self.working_bytes()
