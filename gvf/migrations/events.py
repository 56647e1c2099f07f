"""The arrays of the event learner in format 2. Its inputs were in the order that they still have."""

from collections.abc import Mapping

from gvf.learners.events.learner import WITH_INPUTS, TimeToEvent, first_added_input, with_inputs_for
from gvf.learners.kernel import Floats
from gvf.learners.learner import Setup
from gvf.learners.records import Records
from gvf.migrations.conversions import Conversions, Convert, as_records, fields

_PREDICTION = fields("value", "spread", "forest", "extrapolated")
_GVF = fields(
    *("sample_count", "draws", "waits", "endings", "ended_share", "elapsed", "step_time", "steps_since_fading"),
    *("threshold", "longest_outcome", "longest_wait", "longest_watched", "trees_due", "trees_grown"),
    ("tails", fields("log_below", "log_above")),
    *("compared_waits", "extrapolation_loss", "forest_loss", "miss_count", "mean_miss"),
)
_HISTORY = fields(
    "has_state",
    ("prediction", _PREDICTION),
    *("steps", "squared_rises", "largest_rise", "miss_count", "mean_miss", "miss_variance"),
    ("rises", 4),
    ("times", 4),
    ("largest_changes", 8),
)
_NODE = fields("input", "cut", "left", "mean", "variance", "shrinkage_factor")

# These followed a state's inputs: as the last 3 rows of the samples, and the last 7 columns of a queue.
_SAMPLE = fields("outcome", "weight", "wait")
_PENDING = fields("so_far", "discount", "steps", ("prediction", _PREDICTION))


def _samples(stored: Floats) -> Records:
    return as_records(_SAMPLE)(stored[:, -3:].swapaxes(1, 2))


def _pending(stored: Floats) -> Records:
    return as_records(_PENDING)(stored[..., -7:])


ARRAYS: Mapping[str, Conversions] = {
    "models": {"gvfs": as_records(_GVF)},
    "samples": {"samples": _samples, "sample inputs": lambda stored: stored[:, :-3]},
    "trees": {"trees": as_records(_NODE)},
    "history": {"history": as_records(_HISTORY)},
    "queues": {"pending": _pending, "pending inputs": lambda stored: stored[..., :-7]},
    "queued": {"lengths": None},
    "completions": {"rests": None},
}


def widened(conversions: Conversions, setup: Setup) -> Conversions:
    """The same, with room for the inputs that a clock or a driver has since added."""

    def widening(name: str, convert: Convert | None) -> Convert:
        def widen(stored: Floats) -> Floats:
            inputs, axis = convert(stored) if convert else stored, WITH_INPUTS[name]
            if inputs.shape[axis : axis + 1] != (first_added_input(setup),):
                raise ValueError("its arrays do not fit its spec")
            return with_inputs_for(TimeToEvent.declare(setup)[name], name, inputs)

        return widen

    return {name: widening(name, one) if name in WITH_INPUTS else one for name, one in conversions.items()}
