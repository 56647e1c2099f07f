"""What the engine gives a learner, and what it takes back. Arrays over GVFs have a column for each of the horde's."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from gvf.learners.kernel import Features, Floats, Indices, inlined
from gvf.learners.told import NOTHING_TOLD, Told

# The rows of an answer. Each starts as NaN. A bank writes VALUE, and any others that it knows.
VALUE, LOW, HIGH, DOUBT, TRACE_SQUARE, TD_ERROR = range(6)
ANSWER_ROWS = 6
DETAIL_ROWS = 4
"""The first rows, which users are given."""

# The first rows of a step's inputs. LIVE is 0 where a GVF skips the step, and all its other inputs are then 0.
CUMULANT, GAMMA_NEXT, RHO, LAMBDA, LAMBDA_NEXT, INTEREST, SCALED, LIVE = range(8)

# The columns of a transition's facts. BEHAVIOR_PROB is 0 where it was not sent, and POSITION numbers a discrete
# action from 0. The action's own numbers start at ACTION, and are NaN where it was not sent.
BEHAVIOR_PROB, REWARD, TERMINATED, TRUNCATED, HAS_OBS, POSITION, ACTION = range(7)

NO_DOUBTS = np.empty((0, 0))
"""For `Chunk.doubts`, where every reading is sound."""


class FeatureRows(NamedTuple):
    """Several feature vectors. Row k is `indices` and `values` from `starts[k]` to `starts[k + 1]`."""

    starts: Indices
    indices: Indices
    values: Floats

    def row(self, k: int) -> Features:
        start, stop = self.starts[k], self.starts[k + 1]
        return Features(self.indices[start:stop], self.values[start:stop])


class Arrival(Protocol):
    """A state to be answered in, with nothing learned. Its tables are [rows, GVFs], and are made when first read."""

    @property
    def stream(self) -> str | None:
        """None where no stream has come to it."""

    @property
    def is_probe(self) -> bool:
        """The state is only asked about, so it need not follow from the stream's last."""

    @property
    def is_staying(self) -> bool:
        """The state is the stream's latest, so its history has it already."""

    @property
    def phi(self) -> Features: ...

    @property
    def signals(self) -> Floats: ...

    @property
    def doubts(self) -> Floats:
        """As a chunk's, for this one state."""

    @property
    def told(self) -> Told:
        """Likewise."""

    @property
    def rows(self) -> Mapping[str, int]: ...

    @property
    def facts(self) -> Floats | None:
        """Those of the transition that led here, where one did."""

    @property
    def staying(self) -> Floats:
        """The inputs of a transition from the state to itself."""

    @property
    def arriving(self) -> Floats:
        """The inputs of the transition that led here: NaN where unknown, and for the cumulant if none did."""

    @property
    def model_state(self) -> Floats:
        """The state of the horde's model here. Only its clients may ask."""

    @property
    def model_doubt(self) -> int:
        """What the stream's own steps give that model cause for."""


class Chunk(NamedTuple):
    """Steps of one stream, with no break between them. Step t leads from state `before[t]` to state `after[t]`.

    Results must not depend on where a stream is cut into chunks. The arrays are reused once the call returns.
    """

    stream: str
    features: FeatureRows
    signals: Floats
    """[states, values]: each state's readings, and all that is computed from them."""
    before: Indices
    after: Indices
    facts: Floats
    """[steps, facts]: the action, the reward and the flags of each transition."""
    inputs: Floats
    """[steps, rows, GVFs]: each GVF's cumulant, γ′, ρ and parameters. The first rows are the fields of `Step`."""
    rows: Mapping[str, int]
    arrival: Callable[[int], Arrival]
    """A state by its number, for a bank whose learning does not give its answers."""
    doubts: Floats = NO_DOUBTS
    """Like `signals`: the doubt of an answer that relies on each value, or 0. Only the default learners heed it."""
    told: Told = NOTHING_TOLD
    """What is known, in each state, of the readings after it."""

    def part(self, steps: slice) -> "Chunk":
        before, after = self.before[steps], self.after[steps]
        return self._replace(before=before, after=after, facts=self.facts[steps], inputs=self.inputs[steps])


@inlined
def feature_row(starts: Indices, indices: Indices, values: Floats, k: int) -> Features:
    return Features(indices[starts[k] : starts[k + 1]], values[starts[k] : starts[k + 1]])
