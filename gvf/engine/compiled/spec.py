"""A complete spec, compiled. Compiling is the last check of a spec, and allocates no weights."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from gvf.actions import Actions
from gvf.engine.compiled.blueprints import blueprint_of, setup_of
from gvf.engine.compiled.model_values import ModelValues
from gvf.engine.compiled.questions import Questions
from gvf.engine.compiled.watched import Watched
from gvf.engine.compiled.what_ifs import compile_what_ifs
from gvf.engine.observing.observations import Observer
from gvf.errors import NotFound, unknown
from gvf.learners.behavior import BehaviorModel
from gvf.learners.kernel import Indices
from gvf.learners.kinds import DYNA
from gvf.learners.learner import Blueprint
from gvf.learners.linear.accumulating_bank import AccumulatingBank
from gvf.learners.linear.holding import HoldsTd
from gvf.learners.model.blueprint import ModelBlueprint
from gvf.learners.scoring import scorer
from gvf.learners.state import Sizes, bytes_of
from gvf.learners.what_if.fit import WhatIfFit
from gvf.limits import check_name
from gvf.questions import form_of
from gvf.spec.learners import bank_name, column_key
from gvf.spec.models import HordeSpec
from gvf.spec.plant_model import check_model
from gvf.spec.policies import EstimatedPolicy


class CompiledSpec:
    """GVFs have two orders: the spec's, which users see, and that of columns, in which a bank's are adjacent."""

    def __init__(self, spec: HordeSpec) -> None:
        self.spec = spec
        self.actions = Actions(spec.actions)
        self.observer = Observer(spec)
        self.by_column = sorted(spec.gvfs, key=column_key)
        self.questions = Questions(spec, self.by_column, self.observer, self.actions)
        self.names = tuple(gvf.name for gvf in spec.gvfs)
        self.column_of = {gvf.name: column for column, gvf in enumerate(self.by_column)}
        self.columns = np.array([self.column_of[name] for name in self.names], np.int64)
        self.banks: dict[str, slice] = {}
        start = 0
        for bank, members in itertools.groupby(self.by_column, bank_name):
            self.banks[bank] = slice(start, start + len(list(members)))
            start = self.banks[bank].stop
        what_ifs = None
        self.model: ModelBlueprint | None = None
        self.model_columns: dict[str, list[int]] = {}
        """Where the model has each signal that plans need."""
        check_model(spec)
        parts = self.observer, self.questions, self.actions
        if at := self.banks.get(DYNA):
            what_ifs, values = compile_what_ifs(spec, self.by_column[at], at.start, *parts)
            self.model, self.model_columns = ModelBlueprint(what_ifs.model, [WhatIfFit(what_ifs)]), values.columns
        elif spec.model:
            values = ModelValues(spec, *parts)
            self.model, self.model_columns = ModelBlueprint(values.model_spec(), []), values.columns
        self.alarms = Watched(spec, self.observer, self.actions) if spec.alarms else None
        setup, subjects = setup_of(spec, self.observer), self.questions.subjects
        self.blueprints: dict[str, Blueprint] = {}
        self.traces: dict[str, int] = {}
        """For each bank that shares traces, how many a stream needs while no skip or reset has split one."""
        for name, at in self.banks.items():
            sizes = Sizes(self.observer.features.size, at.stop - at.start, len(self.actions.names))
            self.blueprints[name] = blueprint = blueprint_of(
                spec, self.by_column[at], subjects[at], sizes, setup, what_ifs
            )
            if issubclass(blueprint.learner, AccumulatingBank | HoldsTd):
                self.traces[name] = self.questions.distinct_traces(at)

    @functools.cached_property
    def plain_spec(self) -> dict[str, Any]:
        """Not to be changed: checkpoints share it, so that a horde need not pause while it is written out."""
        return self.spec.plain()

    @functools.cached_property
    def units(self) -> list[str | None]:
        return [form_of(gvf).unit(gvf, self.spec) for gvf in self.spec.gvfs]

    @functools.cached_property
    def is_worth_catching_up(self) -> bool:
        """Between steps. For a small horde, one more job for its thread costs more than it saves."""
        return len(self.names) * self.observer.features.size >= 2**20

    @functools.cached_property
    def most_demanded_bytes(self) -> int:
        """The most that one stream's steps can have made on demand."""
        declared = [(one, plan.sizes) for plan in self.blueprints.values() for one in plan.declared().values()]
        return sum(one.bytes_needed(sizes) for one, sizes in declared if one.is_on_demand)

    def column(self, name: str) -> int:
        if check_name("name", name) not in self.column_of:
            raise NotFound(unknown("GVF", name, self.names))
        return self.column_of[name]

    def columns_of(self, names: Iterable[str]) -> Indices:
        return np.array([self.column(name) for name in names], np.int64)

    def places_of(self, names: Iterable[str]) -> Indices:
        """In the spec's order."""
        return self._places[self.columns_of(names)]

    def locate(self, name: str) -> tuple[str, int]:
        """The name of a GVF's bank, and its column within that bank."""
        column = self.column(name)
        bank = bank_name(self.by_column[column])
        return bank, column - self.banks[bank].start

    def new_behavior_model(self) -> BehaviorModel | None:
        if not isinstance(self.spec.behavior, EstimatedPolicy):
            return None
        return BehaviorModel(self.observer.features.size, self._estimated_outputs(), self.actions.continuous)

    def bytes_needed(self, streams: int, with_traces: int) -> int:
        """Room for one stream is always counted: a horde is of no use without it."""
        streams, with_traces = max(streams, 1), max(with_traces, 1)
        banks = sum(self.bank_bytes(name, streams, with_traces) for name in self.banks)
        if self.model and DYNA not in self.banks:
            banks += self.model.bytes_needed(streams)
        banks += self.alarms.bytes_needed(streams) if self.alarms else 0
        scores = bytes_of(scorer.DECLARED, Sizes(self.observer.features.size, len(self.names)), streams, 0)
        behavior = 16 * (self.observer.features.size + 1) * self._estimated_outputs()
        return banks + scores + behavior + self.observer.bytes_needed() + streams * self.observer.stream_bytes

    def bank_bytes(self, name: str, streams: int, with_traces: int) -> int:
        """The model counts with the what-ifs, which bring it with them."""
        blueprint = self.blueprints[name]
        blueprint = blueprint._replace(sizes=blueprint.sizes._replace(traces=self.traces.get(name, 1)))
        model = self.model.bytes_needed(streams) if self.model and name == DYNA else 0
        return blueprint.bytes_needed(streams, with_traces) + model

    def working_bytes(self, with_traces: int) -> int:
        """The part of `bytes_needed` that is no state, such as the room for a fit."""
        learners = sum(blueprint.working_bytes(max(with_traces, 1)) for blueprint in self.blueprints.values())
        learners += self.alarms.blueprint.working_bytes(max(with_traces, 1)) if self.alarms else 0
        return learners + (self.model.working_bytes() if self.model else 0)

    def trace_bytes(self, name: str) -> int:
        return self.observer.features.size * np.dtype(self.blueprints[name].setup.matrix_type).itemsize

    def most_split_bytes(self, name: str, with_traces: int) -> int:
        """What a bank would need beyond `bank_bytes`, were none of its traces shared."""
        gvfs = self.blueprints[name].sizes.gvfs
        return max(with_traces, 1) * (gvfs - self.traces.get(name, gvfs)) * self.trace_bytes(name)

    @functools.cached_property
    def _places(self) -> Indices:
        return np.argsort(self.columns)

    def _estimated_outputs(self) -> int:
        is_estimated = isinstance(self.spec.behavior, EstimatedPolicy)
        return (len(self.actions.names) or self.actions.size) if is_estimated else 0
