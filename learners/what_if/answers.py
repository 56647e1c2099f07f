"""From a fit's `tables` to the answer in a state, with its interval and its doubt."""

import math
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.chunk import ANSWER_ROWS, DOUBT, HIGH, LOW, VALUE
from gvf.learners.circles import wrapped
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.model.states import Mask
from gvf.learners.records import Record, Records, copy_of
from gvf.learners.scoring import doubts, intervals, trust
from gvf.learners.state import Arrays
from gvf.learners.what_if import constants
from gvf.learners.what_if.regression import kernels
from gvf.learners.what_if.spec import WhatIfSpec
from gvf.learners.what_if.tables import Scaling, Summary, bare, weight_rows


class _Input(Record):
    """A column of the state that answers depend on."""

    column: int
    scaling: Scaling
    furthest: float
    """How far outside the range seen answers follow it, in widths of that range."""


class _Output(Record):
    gvf: int
    summary: Summary
    least: float
    most: float
    """What the answer is kept within."""
    interval_least: float
    interval_most: float
    """And its interval, unless the answer itself is beyond."""
    angle_column: int
    angle_low: float
    period: float
    """For an answer on a circle: the value that it is measured from, or −1; where the circle begins; and its length."""


class _Packed(NamedTuple):
    """The tables without the columns that are not used, and with the GVFs that have one metric side by side."""

    inputs: Records
    outputs: Records
    centres: Floats
    """[inputs, centres]."""
    metrics: Floats
    starts: Indices
    """Metric m is that of the outputs from `starts[m]` to `starts[m + 1]`."""
    weights: Floats
    """[1 + inputs + centres, outputs]."""
    cells: Records
    """[cells, GVFs]."""
    phi: Floats
    distances: Floats
    sums: Floats
    """Room for those of one state."""


class Answerer:
    def __init__(self, spec: WhatIfSpec, tables: Arrays, of_stream: int) -> None:
        """For the streams whose own steps give cause for that doubt."""
        self._packed, summary = _pack(spec, tables, of_stream)
        self._past_needed = tables["bare summary"]["past_needed"].max().item()
        self._bare = _pack(spec, bare(tables), of_stream)[0] if self._past_needed > 0 else None
        has_answers = summary["doubt"] < doubts.NO_ANSWER
        self.statistics = {
            "own_error": np.where(has_answers, summary["error"], math.nan),
            "own_spread": np.where(has_answers, summary["spread"], math.nan),
            "own_doubt": summary["doubt"].astype(np.float64),
        }

    def write(self, states: Floats, answers: Floats, first: int) -> None:
        """Fills `answers[t]` for each state, from the horde's column `first` on."""
        _answer(self._packed, states, answers, first, False)
        if self._bare and min(states[:, -1].tolist()) < self._past_needed:
            _answer(self._bare, states, answers, first, True)

    def answers(self, states: Floats) -> Floats:
        """[states, answer rows, what-ifs], for states that no stream is in."""
        answers = np.full((len(states), ANSWER_ROWS, len(self.statistics["own_doubt"])), np.nan)
        self.write(states, answers, 0)
        return answers


def _pack(spec: WhatIfSpec, tables: Arrays, of_stream: int) -> tuple[tuple[Any, ...], Records]:
    """Also gives each GVF's summary as of now."""
    summary, cells = copy_of(tables["summary"]), copy_of(tables["cells"])
    summary["cells"] = summary["cells"].clip(0, constants.CELLS)  # A damaged snapshot may have any count.
    summary["doubt"][(summary["cells"] == 0) & (summary["doubt"] == doubts.NONE)] = doubts.NOT_FITTED
    ignores_seam = _ignores_seam(spec, summary)
    summary["doubt"] = trust.doubt_of_a_stored_fit(summary["doubt"], of_stream, ignores_seam)
    cells["doubt"] = trust.doubt_of_a_stored_fit(cells["doubt"], of_stream, ignores_seam)
    chances = np.flatnonzero(spec.forms["is_chance"])
    cells["below"][:, chances] = cells["above"][:, chances] = math.nan

    columns = np.flatnonzero(tables["scaling"]["scale"])
    metrics, metric_of = np.unique(tables["metric"][columns].T, axis=0, return_inverse=True)
    order = np.argsort(metric_of.ravel(), kind="stable")
    packed = _Packed(
        inputs=_inputs(spec, tables["scaling"], columns),
        outputs=_outputs(spec, summary).take(order),
        centres=np.ascontiguousarray(tables["centres"][:, columns].T),
        metrics=np.ascontiguousarray(metrics),
        starts=np.searchsorted(metric_of.ravel()[order], np.arange(len(metrics) + 1)),
        weights=np.ascontiguousarray(tables["weights"][weight_rows(spec.layout.answer_width, columns)][:, order]),
        cells=cells,
        phi=np.ones(1 + len(columns) + constants.CENTRES),
        distances=np.empty(constants.CENTRES),
        sums=np.empty(len(order)),
    )
    return tuple(packed), summary  # numba takes longer to look at a named tuple, at every call.


def _ignores_seam(spec: WhatIfSpec, summary: Records) -> Mask:
    """Where an angle was fitted as a plain value, and its returns lie so far apart that they may have wrapped."""
    columns = spec.forms["angle_column"]
    is_plain_angle = (columns >= 0) & (summary["is_turning"] == 0)
    return np.asarray(is_plain_angle & (summary["most"] - summary["least"] > spec.layout.periods[columns] / 2))


def _inputs(spec: WhatIfSpec, scaling: Records, columns: Indices) -> Records:
    inputs = _Input.new(len(columns))
    inputs["column"] = columns
    inputs["scaling"] = scaling[columns]
    inputs["furthest"] = np.where(columns < spec.layout.values, constants.FURTHEST_VALUE, constants.FURTHEST_MEMORY)
    return inputs


def _outputs(spec: WhatIfSpec, summary: Records) -> Records:
    forms = spec.forms
    # However strange the state, a sum until an event keeps the sign that all its returns had.
    is_until_event = forms["is_until_event"] != 0
    least = np.where(is_until_event & (summary["least"] >= 0), 0.0, forms["least"])
    most = np.where(is_until_event & (summary["most"] <= 0), 0.0, forms["most"])
    least, most = np.maximum(least, summary["floor"]), np.minimum(most, summary["ceiling"])

    outputs = _Output.new(len(forms))
    outputs["gvf"] = np.arange(len(forms))
    outputs["summary"] = summary
    outputs["least"] = least
    outputs["most"] = most
    outputs["interval_least"] = np.minimum(forms["range_low"], summary["least"]).clip(least, most)
    outputs["interval_most"] = np.maximum(forms["range_high"], summary["most"]).clip(least, most)
    outputs["angle_column"] = np.where(summary["is_turning"], forms["angle_column"], -1)
    outputs["angle_low"] = spec.layout.low[forms["angle_column"]]
    outputs["period"] = spec.layout.periods[forms["angle_column"]]
    return outputs


@in_place_kernel
def _answer(plain: tuple[Any, ...], states: Floats, answers: Floats, first: int, is_bare: bool) -> None:
    packed = _Packed(*plain)
    phi, distances, sums = packed.phi, packed.distances, packed.sums
    z = phi[1 : 1 + len(packed.inputs)]
    kernel_values = phi[1 + len(packed.inputs) :]
    for t in range(len(states)):
        outside, is_missing = _standardise(states[t], packed.inputs, z)
        for m in range(len(packed.metrics)):
            start, stop = packed.starts[m], packed.starts[m + 1]
            kernels(z, packed.metrics[m], packed.centres, distances, kernel_values)
            _weigh(phi, packed.weights, start, sums[start:stop])
            nearest = math.inf
            for distance in distances:
                nearest = min(nearest, distance)

            cell = cells = 0
            for j in range(start, stop):
                output = packed.outputs[j]
                summary = output.summary
                if is_bare and states[t, -1] >= summary.past_needed:
                    continue
                if summary.cells != cells:  # Neighbours mostly have the same cells.
                    cells = summary.cells
                    cell = _least_of(distances[:cells])
                own = packed.cells[cell, output.gvf]
                # Beyond the states seen, an answer may leave the returns seen by this much.
                overshoot = constants.OVERSHOOT * outside * (summary.most - summary.least)
                value = _bounded(sums[j], output, overshoot if outside < constants.LIKELIER_FAULT else 0.0, states[t])
                doubt = trust.doubt_in_a_state(
                    own.doubt if cells else summary.doubt,
                    is_missing or not math.isfinite(value),
                    outside,
                    nearest > summary.familiar_distance,
                )
                value = value if doubt < doubts.NO_ANSWER else math.nan
                low, high = intervals.interval_from_returns(value, own.below, own.above, overshoot)
                answer = answers[t, :, first + output.gvf]
                answer[VALUE] = value
                answer[DOUBT] = doubt
                answer[LOW] = np.maximum(low, min(output.interval_least, value))
                answer[HIGH] = np.minimum(high, max(output.interval_most, value))


@part
def _standardise(state: Floats, inputs: Records, z: Floats) -> tuple[float, bool]:
    """Fills in z. Gives the most that any input is outside its range, in widths of that, and whether any is missing."""
    outside = 0.0
    is_missing = False
    for k in range(len(inputs)):
        scaling = inputs[k].scaling
        low, high = scaling.low, scaling.high
        x = state[inputs[k].column]
        is_missing |= not math.isfinite(x)
        x = min(max(x, low - inputs[k].furthest * (high - low)), high + inputs[k].furthest * (high - low))
        outside = max(outside, max(low - x, x - high) / (high - low))
        z[k] = (x - scaling.centre) * scaling.scale
    return outside, is_missing


@part
def _weigh(phi: Floats, weights: Floats, first: int, sums: Floats) -> None:
    """θᵀφ, for the outputs from `first` on."""
    for j in range(len(sums)):
        sums[j] = 0.0
    for k in range(len(phi)):
        row = weights[k, first:]
        for j in range(len(sums)):
            sums[j] += phi[k] * row[j]


@part
def _least_of(distances: Floats) -> int:
    least = 0
    for c in range(len(distances)):
        if distances[c] < distances[least]:
            least = c
    return least


@part
def _bounded(value: float, output: _Output, overshoot: float, state: Floats) -> float:
    value = max(value, output.summary.least - overshoot, output.least)
    value = min(value, output.summary.most + overshoot, output.most)
    if output.angle_column >= 0:
        return wrapped(state[output.angle_column] + value, output.angle_low, output.period)
    return value
