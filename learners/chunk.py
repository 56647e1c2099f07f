"""What the engine gives a bank, and what it takes back. Arrays over GVFs have a column for each of the horde's."""

from collections.abc import Mapping
from typing import NamedTuple

from gvf.learners.kernel import Features, Floats, Indices, kernel

# The rows of an answer. A bank writes VALUE, and any others that it knows.
VALUE, LOW, HIGH, DOUBT, TRACE_SQUARE = range(5)
ANSWER_ROWS = 5


class FeatureRows(NamedTuple):
    """Several feature vectors. Row k is `indices` and `values` from `starts[k]` to `starts[k + 1]`."""

    starts: Indices
    indices: Indices
    values: Floats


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


@kernel
def feature_row(starts: Indices, indices: Indices, values: Floats, k: int) -> Features:
    return Features(indices[starts[k] : starts[k + 1]], values[starts[k] : starts[k + 1]])
