"""Notices, between fits, that a stream does not behave as the model does.

Over the stream's latest steps, the lag regression's one-step errors e are set against each of some *causes* f. Those
are 1, the predicted step, and each action, so that they show a new offset, a new speed and a new gain:

    t = Σ e·f / √Σ f²

Each t is standardised by the stretches that the model was fitted to. The errors' mean size is tested too, and so
is the size of each of the last few.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.algebra import products, solve
from gvf.learners.model.experience import Experience
from gvf.learners.model.lags.channels import CHOICE, TOLD, Channel, Tape
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.lags.terms import Factor, Term, design
from gvf.learners.model.noise import usual_size
from gvf.learners.model.past import AS_USUAL, JOLTED, UNJUDGED, UNLIKE_MODEL
from gvf.learners.model.sentry import sentry_of
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import StateLayout
from gvf.learners.model.traits import Known
from gvf.learners.records import Record, Records, array, copy_of
from gvf.learners.scoring import trust
from gvf.learners.state import Arrays, Axis, Declarations, Declared, Sizes

_CAUSES = 2 + constants.MOST_CAUSES
# The long span shows a slight change, and the short one a large change that has only just come.
_SPANS = constants.REVIEWED_STEPS, constants.LEAST_REVIEWED


class Watched(Record):
    """A reading whose errors are tested."""

    column: int
    terms: int
    """How many it has, or 0 if this is not in use."""
    least_age: int
    """Earlier steps of a run lean on a past that is only assumed."""
    low: float
    high: float
    """What it is kept within."""
    usual_step: float
    largest_error: float
    """Errors are clipped to this, or one glitch would raise the alarm."""
    largest_size: Floats = array(len(_SPANS))
    """What their mean size may come to."""
    mean: Floats = array(len(_SPANS), _CAUSES)
    precision: Floats = array(len(_SPANS), _CAUSES)
    """Of each t."""
    wild_error: float = math.inf
    largest_unease: float = math.inf
    """What one error, and the sentry's running mean of their sizes, may come to."""


class Cause(Record):
    channel: int = -1
    delay: int


class Review(NamedTuple):
    verdict: int
    is_stranger: bool
    traits: Floats
    latest_errors: Floats
    """By value: the least that their mean size can be, allowing for chance, or 0."""


def doubt_of(verdict: int, is_stranger: bool, is_alarmed: bool) -> int:
    """What a stream's own steps give cause for. One that has too few goes by whether any other has raised the alarm."""
    return trust.doubt_of_a_stream(
        is_stranger, verdict in (UNLIKE_MODEL, JOLTED) or (verdict == UNJUDGED and is_alarmed)
    )


def declare(layout: StateLayout) -> Declarations:
    watched = min(layout.readings - 1, constants.MOST_WATCHED)
    terms = Axis("terms", watched * constants.TERMS_PER_WATCHED + 1)
    channels = layout.values + layout.sin_cos.size + len(layout.action_columns) + constants.TRAITS + 2
    return {
        "watched readings": Declared((Axis("watched", watched),), Watched),
        "causes": Declared((Axis("causes", constants.MOST_CAUSES),), Cause),
        # Their regression.
        "channels": Declared((Axis("channels", channels),), Channel),
        "factors": Declared((terms,), Factor),
        "terms": Declared((terms,), Term),
        "term weights": Declared((terms,)),
        "known streams": Declared((Axis("streams", constants.MOST_ROWS // constants.LEAST_FOR_TRAITS),), Known),
    }


def blank(layout: StateLayout) -> Arrays:
    """The arrays of a monitor that watches nothing."""
    return {name: declared.new(Sizes(0, 0)) for name, declared in declare(layout).items()}


def prepare(regression: Regression, known: Records) -> Arrays:
    problem = regression.problem
    training, layout = problem.training, problem.training.data.layout
    arrays = blank(layout)
    arrays["known streams"][: len(known)] = known
    outputs = [k for k in sorted(regression.choices) if training.rules[k].is_change][: len(arrays["watched readings"])]
    while max(map(len, (table := problem.table({k: regression.choices[k] for k in outputs}))[:2])) > len(
        arrays["terms"]
    ):
        outputs.pop()
    # The latest steps set no scale. A change in them would otherwise hide itself.
    count = len(problem.places) - min(len(problem.places) // constants.ROWS_PER_UNTESTED, constants.MOST_UNTESTED)
    if not outputs or count < constants.LEAST_STRETCHES * constants.REVIEWED_STEPS:
        return arrays
    for name, part in [("channels", problem.channels), ("factors", table.factors), ("terms", table.terms)]:
        arrays[name][: len(part)] = part
    # The weights that have not seen the latest steps. The others may be a blend of an old plant and a new one.
    arrays["term weights"][: len(table.terms)] = table.weights[problem.folds[problem.places[-1]]]
    delays = problem.blocks[0].delays
    causes = [(k, delay) for k, delay in delays.items() if problem.channels["role"][k] in (TOLD, CHOICE)]
    causes = causes[: constants.MOST_CAUSES]
    arrays["causes"][: len(causes)] = np.array(causes, Cause.DTYPE)

    places, errors = problem.places[:count], regression.residuals[:count, outputs]
    predicted = problem.targets[places][:, outputs] - errors
    watched = arrays["watched readings"][: len(outputs)]
    watched["column"], watched["terms"] = training.outputs[outputs], np.diff(table.starts)[outputs]
    watched["low"], watched["high"] = (training.rules[side][outputs] for side in ("low", "high"))
    watched["least_age"], watched["usual_step"] = problem.tape.ages[problem.places].min(), predicted.mean(0)
    harmless = constants.HARMLESS_SHIFT * np.sqrt((predicted**2).mean(0))
    noise = np.hypot(usual_size(errors), harmless)
    watched["largest_error"] = constants.LARGEST_REVIEWED_ERROR * noise
    rare = np.quantile(np.abs(errors), 1 - constants.RARE_ERRORS, axis=0)
    watched["wild_error"] = np.maximum(constants.WILD_ERROR * rare, watched["largest_error"])

    told = _causes_at(problem.tape, places, arrays["causes"])
    for k, span in enumerate(_SPANS):
        at = np.arange(span)[:, None] + np.arange(0, count - span + 1, min(span, constants.REVIEW_EVERY))
        t, sizes = _test(watched, errors[at], predicted[at], told[at])
        scale = np.maximum(t.std(0), np.abs(t - t.mean(0)).max(0) / constants.LARGEST_USUAL_Z)
        least = np.hypot(noise, harmless * np.sqrt(span))
        watched["mean"][:, k] = t.mean(0)
        watched["precision"][:, k] = 1 / (np.maximum(scale, least[:, None]) + constants.TINY)
        watched["largest_size"][:, k] = constants.LARGEST_SIZE * np.hypot(sizes.max(0), harmless)
    watched["largest_unease"] = watched["largest_size"][:, -1] * constants.LARGEST_UNEASE / constants.LARGEST_SIZE
    return arrays


class Monitor:
    """For one fit. It shares nothing with the arrays, which a damaged snapshot may have filled with any indices."""

    def __init__(self, spec: ModelSpec, arrays: Arrays) -> None:
        self._spec = spec
        layout = spec.layout
        known = arrays["known streams"]
        self._known = {int(one.who): one.traits.copy() for one in known[known["traits"].any(1)]}
        self._channels = arrays["channels"][arrays["channels"]["scale"] != 0]
        watched = arrays["watched readings"]
        is_valid = (watched["terms"] > 0) & (watched["terms"] < len(arrays["terms"])) & (len(self._channels) > 0)
        is_valid &= np.cumsum(watched["terms"] * is_valid) <= len(arrays["terms"])
        self._watched = watched = watched[is_valid & (watched["column"] >= 0) & (watched["column"] < layout.values)]
        count = watched["terms"].sum()
        self._terms, self._weights = copy_of(arrays["terms"][:count]), arrays["term weights"][:count].copy()
        places = self._terms.view(np.int64)
        places[:] = places.clip(0, len(arrays["factors"]) - 1)
        self._factors = factors = copy_of(arrays["factors"][: places.max(initial=0) + 1])
        factors["channel"] = factors["channel"].clip(0, len(self._channels) - 1)
        for edge in ("start", "middle", "stop"):
            factors[edge] = factors[edge].clip(0, layout.reach)
        self._reach = int(max(factors[edge].max() for edge in ("start", "middle", "stop")) or 1)
        self._causes = copy_of(arrays["causes"])
        self._causes["channel"] = self._causes["channel"].clip(-1, len(self._channels) - 1)
        self.sentry = sentry_of(spec, watched, self._channels, factors, self._terms, self._weights)
        """It has room for one step's work, so only the horde's thread may use it."""

    @property
    def has_traits(self) -> bool:
        return bool(self._known)

    @property
    def is_watching(self) -> bool:
        return len(self._watched) > 0

    def review(self, who: int, recent: Experience | None) -> Review:
        """`recent` has the stream's latest steps, whose states are given its traits."""
        is_stranger = self.has_traits and who not in self._known
        traits = self._known.get(who, np.zeros(constants.TRAITS))
        latest = np.zeros(self._spec.layout.values)
        if recent is None:
            return Review(UNJUDGED, is_stranger, traits, latest)
        recent.states[:, recent.layout.traits] = traits
        watched = self._watched
        columns = watched["column"]
        steps = differences(recent.after[:, columns], recent.states[:, columns], recent.layout.periods[columns])
        rows = recent.usable[-constants.REVIEWED_STEPS :]
        rows = rows[(recent.ages[rows] >= watched["least_age"].max(initial=0)) & np.isfinite(steps[rows]).all(1)]
        if not self.is_watching or len(rows) < constants.LEAST_REVIEWED:
            return Review(UNJUDGED, is_stranger, traits, latest)

        with np.errstate(all="ignore"):
            if is_stranger:
                recent.states[:, recent.layout.traits] = traits = self._likeliest_traits(recent, rows, steps[rows])
            predicted, told = self._predicted(recent, rows)
            errors, is_unlike = steps[rows] - predicted, False
            for k, span in enumerate(_SPANS):
                t, sizes = _test(watched, errors[-span:], predicted[-span:], told[-span:])
                z = np.abs(t - watched["mean"][:, k]) * watched["precision"][:, k]
                is_unlike |= bool((z > constants.ALARM).any() or (sizes > watched["largest_size"][:, k]).any())
                if span == constants.REVIEWED_STEPS:
                    latest[columns] = sizes / (1 + constants.CHANCE_SIZE / np.sqrt(len(errors)))
        is_jolted = (
            np.abs(errors[rows >= len(recent.states) - 1 - constants.JOLT_STEPS]) > watched["wild_error"]
        ).any()
        return Review(UNLIKE_MODEL if is_unlike else JOLTED if is_jolted else AS_USUAL, is_stranger, traits, latest)

    def _predicted(self, recent: Experience, rows: Indices) -> tuple[Floats, Floats]:
        tape = Tape.of(self._spec, self._channels, recent)
        terms = design(tape.z, tape.ages, tape.places[rows], self._factors, self._terms, self._reach)
        starts = np.cumsum(self._watched["terms"]) - self._watched["terms"]
        predicted = np.add.reduceat(terms * self._weights, starts, axis=1)
        watched = self._watched
        readings = recent.states[np.ix_(rows, watched["column"])]
        within = predicted.clip(watched["low"] - readings, watched["high"] - readings)
        predicted = np.where(recent.layout.periods[watched["column"]], predicted, within)
        return predicted, _causes_at(tape, tape.places[rows], self._causes)

    def _likeliest_traits(self, recent: Experience, rows: Indices, steps: Floats) -> Floats:
        """By least squares, since a step is linear in them. Before any steps, each has a variance of 1."""
        noise = self._watched["largest_error"] / constants.LARGEST_REVIEWED_ERROR
        errors = []
        for traits in np.eye(constants.TRAITS + 1)[:, 1:]:
            recent.states[:, recent.layout.traits] = traits
            errors.append(((steps - self._predicted(recent, rows)[0]) / noise).ravel())
        slopes = (errors[0] - np.array(errors[1:])).T
        found = products(slopes, errors[0][:, None])
        solve(products(slopes, slopes) + np.eye(constants.TRAITS), found)
        return np.nan_to_num(found[:, 0], posinf=0.0, neginf=0.0)


def _causes_at(tape: Tape, places: Indices, causes: Records) -> Floats:
    earlier = places[:, None] - causes["delay"].clip(0, tape.ages[places, None])
    return np.where(causes["channel"] >= 0, tape.z[earlier, causes["channel"]], 0.0)


def _test(watched: Records, errors: Floats, predicted: Floats, told: Floats) -> tuple[Floats, Floats]:
    """Each t, as […, watched, causes], and each reading's mean error. The first axis of the tables is the steps'."""
    errors = errors.clip(-watched["largest_error"], watched["largest_error"])
    causes = np.ones((*errors.shape, _CAUSES))
    causes[..., 1] = predicted - watched["usual_step"]
    causes[..., 2:] = told[..., None, :]
    t = (errors[..., None] * causes).sum(0) / np.sqrt((causes**2).sum(0) + constants.TINY)
    return t, np.abs(errors).mean(0)
