"""The banks of `forecast-v1`: one for sums, one for values, and one for chances."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Self

import numpy as np

from gvf.learners import outcomes
from gvf.learners.chunk import VALUE, Arrival, Chunk
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.forecast import constants, on_demand, respec, vectors
from gvf.learners.forecast.channels import FOLLOWING, LEARNING, PROBING, STAYING
from gvf.learners.forecast.features import KEPT, Sampler
from gvf.learners.forecast.inputs import begin_episode
from gvf.learners.forecast.on_demand import SeasonArrays
from gvf.learners.forecast.reading import Rows, read, steps_until_review
from gvf.learners.forecast.review import Flags, report_accuracy, review
from gvf.learners.forecast.ridge import moment_count
from gvf.learners.forecast.step import FeatureFields, forecast_chunk, new_scratch
from gvf.learners.forecast.tables import Fits, History, Profile, Queue, Step
from gvf.learners.kernel import Floats, Indices
from gvf.learners.learner import Learner, Parameter, Setup
from gvf.learners.linear.holding import HoldsTd, td_for
from gvf.learners.linear.kernels.accumulating import CUMULANT
from gvf.learners.records import Records
from gvf.learners.state import FEATURES, GVFS, Arrays, Axis, Declarations, Declared, Scope, grouping

_FIRST_STATE = np.zeros(1, np.int64)
# Empty arrays stand in for those that a call has no use for, so that one compiled kernel serves every call.
_NO_INTEGERS = np.empty(0, np.int64)
_NO_MATRIX = np.empty((0, 0))
_NO_QUEUES = Queue.new(0), np.empty((0, 0, 0)), _NO_INTEGERS
_NO_WEIGHTS = _NO_MATRIX, _NO_MATRIX, np.empty((0, 0), np.int64), np.empty((0, 0, 0), np.int64), np.empty((0, 0, 0))
_NO_FEATURES = *_NO_WEIGHTS, Sampler.new(0), _NO_INTEGERS, _FIRST_STATE


class Forecaster(Learner):
    """A mixture of experts on how far the outcome will lie from the present level. See this package's own page."""

    kind: ClassVar[int]
    """One of `gvf.learners.outcomes`."""
    scored_every = 2

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        signals = len(setup.signals)
        columns = vectors.input_count(signals) + 1
        inputs = Axis("inputs", columns + vectors.PER_CANDIDATE * vectors.candidate_count(signals))
        return {
            "profiles": Declared((GVFS,), Profile),
            "fits": Declared((GVFS,), Fits),
            "moments": Declared((GVFS, Axis("moments", moment_count(columns)))),
            "queues": Declared((GVFS,), Queue, Scope.TRACE),
            "queued_inputs": Declared((GVFS, Axis("slots", constants.SLOTS), inputs), scope=Scope.TRACE),
            "is_unbroken": Declared((GVFS,), np.int64, Scope.TRACE),
            "histories": Declared((GVFS,), History, Scope.STREAM),
            **on_demand.declare(setup),
        }

    def prepare(self) -> None:
        self._learned = self.shared["profiles"], self.shared["fits"], self.shared["moments"]
        signals = np.array(self.setup.signals, np.int64), np.array(self.setup.periods, np.float64)
        self._shared = *self._learned, *signals
        self._row_numbers: Mapping[str, int] | None = None
        self._rows = Rows.new(1)
        self._seasons = SeasonArrays(self.state, self.setup)
        self._scratch = new_scratch(self.gvfs, len(self.setup.drivers))

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        while len(answers):  # Each turn takes the steps up to the next review.
            count = steps_until_review(self.shared["profiles"])
            self._bind_passes(chunk.part(slice(count)), answers[:count])()
            chunk, answers = chunk.part(slice(count, None)), answers[count:]

    def bind(self, chunk: Chunk, answers: Floats) -> Stage:
        return self._bind_passes(chunk, answers) if len(answers) == 1 else super().bind(chunk, answers)

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        mode = STAYING if arrival.is_staying else PROBING if arrival.is_probe else FOLLOWING
        histories, phi = history["histories"], arrival.phi
        read_steps, steps, _ = self._bind_reading(mode, histories, arrival.arriving[None], arrival.rows)
        read_steps()
        states = (
            np.array([0, len(phi.indices)]),
            *phi,
            arrival.signals[None],
            arrival.doubts,
            _FIRST_STATE,
            _FIRST_STATE,
        )
        found = self.values(phi)[None] if "weights" in self.shared else np.zeros((1, self.gvfs))
        arrays = self._shared, histories, _NO_QUEUES, _NO_FEATURES, self._seasons.fields(history, arrival.told), states
        given = steps, found, answers[None], self.columns.start
        _, needs = forecast_chunk(self.kind, mode, self._scratch, *arrays, *given, 0)
        if needs and arrival.stream is not None and not arrival.is_probe:
            self._seasons.meet(arrival.stream, needs)

    def reset(self, column: int) -> None:
        """A subject's rhythms go with the last of its GVFs that has learned anything."""
        super().reset(column)
        subjects = np.array(self.setup.subjects)
        self._share_jumps([column])
        if not self.shared["profiles"]["steps"][subjects == subjects[column]].any():
            self.state.reset(grouping("subjects", self.setup.subjects), subjects[column])

    def take_over(self, old: Self, sources: Indices) -> None:
        if old.setup.time_zone != self.setup.time_zone:
            respec.change_zone(old.state, old.setup.time_zone, self.setup.time_zone)
        if old.setup.driver_names != self.setup.driver_names:
            respec.change_drivers(old.state, old.setup.driver_names, self.setup.driver_names)
        super().take_over(old, sources)
        self._share_jumps(np.flatnonzero(sources < 0).tolist())

    def _share_jumps(self, columns: list[int]) -> None:
        """A new GVF learns from an older one how its subject jumps, or it would take each morning's for a glitch."""
        profiles, subjects = self.shared["profiles"], self.setup.subjects
        older = {subjects[column]: column for column in np.flatnonzero(profiles["steps"]).tolist()}
        for column in (column for column in columns if subjects[column] in older):
            profiles["scale"]["jumps"][column] = profiles["scale"]["jumps"][older[subjects[column]]]

    def clear(self, stream: str) -> None:
        if stream in self.streams:
            self.streams[stream]["is_unbroken"][:] = False

    def restart(self, stream: str) -> None:
        """A stream's means, its bias and its fallback outlast an episode."""
        begin_episode(self.state.history(stream)["histories"])

    def _bind_passes(self, chunk: Chunk, answers: Floats) -> Stage:
        """For a chunk in which no review is due before the end."""
        stream, seasons = chunk.stream, self._seasons
        history, traces = self.state.history(stream), self.state.traces(stream)
        read_steps, steps, centred = self._bind_reading(LEARNING, history["histories"], chunk.inputs, chunk.rows)
        linear = np.zeros(centred.shape)
        learn_td = self._bind_td(chunk, centred, answers, linear)
        queues = traces["queues"], traces["queued_inputs"], traces["is_unbroken"]
        arrays = self._scratch, self._shared, history["histories"], queues, self._feature_arrays(traces)
        states = *chunk.features, chunk.signals, chunk.doubts, chunk.before, chunk.after
        given = states, steps, linear, answers, self.columns.start

        def bind_forecasts(start: int) -> Callable[[], tuple[int, int]]:
            of_seasons = seasons.fields(history, chunk.told, stream)
            return bind(forecast_chunk, self.kind, LEARNING, *arrays, of_seasons, *given, start)

        # It is bound in its first turn, since that may make an array, and banks draw on the allowance in their order.
        forecast: Callable[[], tuple[int, int]]
        version: int | None = None

        def learn() -> None:
            nonlocal version, forecast
            is_review_due = read_steps()
            if learn_td:
                learn_td()
            if version != seasons.version:
                version, forecast = seasons.version, bind_forecasts(0)
            done, needs = forecast()
            while needs:
                seasons.meet(stream, needs)
                done, needs = bind_forecasts(done)() if done < len(answers) else (done, 0)
            if is_review_due:
                self._review_fits()

        return learn

    def _bind_reading(
        self, mode: int, histories: Records, inputs: Floats, rows: Mapping[str, int]
    ) -> tuple[Callable[[], bool], Records, Floats]:
        """The first pass, and the steps and the centred cumulants that it fills."""
        if rows is not self._row_numbers:
            self._row_numbers = rows
            self._rows[0] = tuple(rows[name] for name in Rows.DTYPE.names or ())
        profiles, fits, _ = self._learned
        shape = len(inputs), self.gvfs
        filled = np.empty(shape, Step.DTYPE), np.empty(shape)
        given = inputs, self._rows, self.columns.start
        return bind(read, self.kind, mode, profiles, fits, histories, *given, *filled), *filled

    def _bind_td(self, chunk: Chunk, centred: Floats, answers: Floats, linear: Floats) -> Stage | None:
        """For a learner whose θ is TD's: the call that gives `linear` θᵀφ after each step."""
        return None

    def _feature_arrays(self, traces: Arrays) -> FeatureFields:
        return _NO_FEATURES

    def _review_fits(self) -> None:
        diverged, shrunk = np.zeros((2, self.gvfs), np.bool_)
        review(*self._learned, len(self.setup.signals), diverged, shrunk)
        if diverged.any() or shrunk.any():
            self.settle()
            self._reset_arrays(("weights", "step_decay"), diverged | shrunk)
            self._reset_arrays(("fits", "moments"), shrunk)
        if diverged.any():
            self._recover_td(np.flatnonzero(diverged))

    def _recover_td(self, columns: Indices) -> None:
        """For a learner whose θ is TD's: its traces and step sizes would make θ diverge again."""

    def _reset_arrays(self, names: tuple[str, ...], gvfs: Flags) -> None:
        for name in self.shared.keys() & names:
            declared = self.state.declared[name]
            self.shared[name].swapaxes(0, declared.axes.index(GVFS))[gvfs] = declared.blank()


class WideSumForecaster(Forecaster):
    """For a horde with too many features for each GVF to have weights on them."""

    kind = outcomes.SUM
    parameters = HoldsTd.parameters
    off_policy_form = HoldsTd.off_policy_form


class SumForecaster(HoldsTd, Forecaster):
    """The features' expert is centre + θᵀφ, where θ is TD(λ)'s for R − (1 − γ′)·centre. The parameters are TD's."""

    kind = outcomes.SUM

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        return {**td_for(setup).declare(setup), **super().declare(setup)}

    def _bind_td(self, chunk: Chunk, centred: Floats, answers: Floats, linear: Floats) -> Stage:
        (rule, fill_rule), follow_rule = self.td.bind_rule(chunk), self.td.follow_rule
        cumulants, values = rule[:, CUMULANT], answers[:, VALUE, self.columns]

        def learn() -> None:
            fill_rule()
            cumulants[...] = centred
            follow_rule(chunk, rule, answers)
            linear[...] = values

        return learn

    def _recover_td(self, columns: Indices) -> None:
        self.td.recover(columns)


class _HorizonForecaster(Forecaster):
    """A question with a hard horizon. GVFs that share it also share the choice of the states that wait."""

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        horizons, kept, active = (
            grouping("horizons", setup.horizons),
            Axis("kept", KEPT),
            Axis("active", setup.most_active),
        )
        sampling = {
            "sampler": Declared((horizons,), Sampler, Scope.TRACE),
            "has_sampled": Declared((horizons,), np.int64, Scope.TRACE),
        }
        on_features = {
            "weights": Declared((FEATURES, GVFS)),
            "step_decay": Declared((FEATURES, GVFS)),
            "counts": Declared((horizons, kept), np.int64, Scope.TRACE),
            "indices": Declared((horizons, kept, active), np.int64, Scope.TRACE),
            "values": Declared((horizons, kept, active), scope=Scope.TRACE),
        }
        return {**super().declare(setup), **sampling, **({} if setup.is_wide else on_features)}

    def prepare(self) -> None:
        super().prepare()
        self._firsts = np.searchsorted(self.setup.horizons, np.arange(self.setup.horizons[-1] + 2))

    def clear(self, stream: str) -> None:
        super().clear(stream)
        if stream in self.streams:
            self.streams[stream]["has_sampled"][:] = False

    def bind_report(self, stream: str, scores: Records) -> Stage:
        return bind(report_accuracy, self.shared["fits"], scores)

    def forget_features(self, rows: Indices) -> None:
        super().forget_features(rows)
        for traces in self.streams.values():
            traces["values"][np.isin(traces["indices"], rows)] = 0.0

    def _feature_arrays(self, traces: Arrays) -> FeatureFields:
        sampling = traces["sampler"], traces["has_sampled"], self._firsts
        if self.setup.is_wide:
            return *_NO_WEIGHTS, *sampling
        ring = traces["counts"], traces["indices"], traces["values"]
        return self.shared["weights"], self.shared["step_decay"], *ring, *sampling


class ValueForecaster(_HorizonForecaster):
    """θᵀφ is fitted to what reversion to the mean leaves unexplained, and the features' expert is their sum."""

    kind = outcomes.VALUE_THEN
    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(0.3, norm_power=-1)}


class ChanceForecaster(_HorizonForecaster):
    """Forecasts the condition's largest margin. A logistic regression on that is mixed with 1/(1 + exp(−θᵀφ))."""

    kind = outcomes.EVENT_BY_THEN
    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(1.0, norm_power=-1)}
