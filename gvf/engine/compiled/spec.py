"""A complete spec, compiled. Compiling is the last check of a spec, and allocates no weights."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from gvf.engine.compiled.blueprints import blueprint_of, check_search, setup_of
from gvf.engine.compiled.gvfs import CompiledGvf
from gvf.engine.compiled.model_values import ModelValues
from gvf.engine.compiled.questions import Questions
from gvf.engine.compiled.roster import Roster
from gvf.engine.compiled.watched import Watched
from gvf.engine.compiled.what_ifs import compile_what_ifs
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
from gvf.learners.what_if.spec import WhatIfSpec
from gvf.limits import check_name
from gvf.questions import form_of
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.plant_model import check_model
from gvf.spec.policies import EstimatedPolicy
from gvf.spec.what_ifs import uses_model


class CompiledSpec:
    """GVFs have two orders: the spec's, which users see, and that of columns, in which a bank's are adjacent."""

    def __init__(self, spec: HordeSpec, roster: Roster | None = None) -> None:
        self.spec, self.roster = spec, roster or Roster(spec)
        self.actions, self.observer = self.roster.compiler.actions, self.roster.observer
        self.model: ModelBlueprint | None = None
        self.model_columns: dict[str, list[int]] = {}
        """Where the model has each signal that plans need."""
        self.alarms: Watched | None = None
        self._what_ifs: WhatIfSpec | None = None
        if roster is None:
            check_model(spec)
            self._compile_model()
            self.alarms = Watched(spec, self.observer, self.actions) if spec.alarms else None
            self.blueprints  # noqa: B018 (they are checks too)

    def revised(self, added: Sequence[GvfSpec] = (), removed: Sequence[str] = ()) -> "CompiledSpec | None":
        """As `Roster.revised`. What concerns all the GVFs together is worked out only once it is used."""
        if (roster := self.roster.revised(added, removed)) is None:
            return None
        compiled = CompiledSpec(roster.spec, roster)
        compiled.alarms = self.alarms
        if self.model or any(map(uses_model, added)):
            compiled._compile_model()
        for gvf in added:
            check_search(self.spec, gvf)
        return compiled

    @functools.cached_property
    def by_column(self) -> list[GvfSpec]:
        return [gvf.spec for gvf in self._by_column]

    @functools.cached_property
    def questions(self) -> Questions:
        return Questions(self.roster.compiler, self._by_column, self.column_of, self.roster.names_action)

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.roster.gvfs)

    @functools.cached_property
    def column_of(self) -> dict[str, int]:
        return {gvf.name: column for column, gvf in enumerate(self._by_column)}

    @functools.cached_property
    def columns(self) -> Indices:
        return np.fromiter(map(self.column_of.__getitem__, self.names), np.int64, len(self.names))

    @functools.cached_property
    def banks(self) -> dict[str, slice]:
        banks, start = {}, 0
        for bank, members in itertools.groupby(self._by_column, attrgetter("bank")):
            banks[bank] = slice(start, start + len(list(members)))
            start = banks[bank].stop
        return banks

    @functools.cached_property
    def blueprints(self) -> dict[str, Blueprint]:
        setup, blueprints = setup_of(self.spec, self.observer), {}
        for name, at in self.banks.items():
            sizes = Sizes(self.observer.features.size, at.stop - at.start, len(self.actions.names))
            blueprints[name] = blueprint_of(self.spec, self._by_column[at], sizes, setup, self._what_ifs)
        return blueprints

    @functools.cached_property
    def traces(self) -> dict[str, int]:
        """For each bank that shares traces, how many a stream needs while no skip or reset has split one."""
        return {
            name: len({gvf.trace for gvf in self._by_column[self.banks[name]]})
            for name, blueprint in self.blueprints.items()
            if issubclass(blueprint.learner, AccumulatingBank | HoldsTd)
        }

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

    def check_known(self, name: str) -> None:
        if check_name("name", name) not in self.roster.gvfs:
            raise NotFound(unknown("GVF", name, self.names))

    def column(self, name: str) -> int:
        self.check_known(name)
        return self.column_of[name]

    def columns_of(self, names: Iterable[str]) -> Indices:
        return np.array([self.column(name) for name in names], np.int64)

    def places_of(self, names: Iterable[str]) -> Indices:
        """In the spec's order."""
        return self._places[self.columns_of(names)]

    def locate(self, name: str) -> tuple[str, int]:
        """The name of a GVF's bank, and its column within that bank."""
        column, bank = self.column(name), self.roster.gvfs[name].bank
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
    def _by_column(self) -> list[CompiledGvf]:
        return sorted(self.roster.gvfs.values(), key=attrgetter("column_key"))

    def _compile_model(self) -> None:
        parts = self.observer, self.questions, self.actions
        if at := self.banks.get(DYNA):
            self._what_ifs, values = compile_what_ifs(self.spec, self.by_column[at], at.start, *parts)
            self.model = ModelBlueprint(self._what_ifs.model, [WhatIfFit(self._what_ifs)])
            self.model_columns = values.columns
        elif self.spec.model:
            values = ModelValues(self.spec, *parts)
            self.model, self.model_columns = ModelBlueprint(values.model_spec(), []), values.columns

    @functools.cached_property
    def _places(self) -> Indices:
        return np.argsort(self.columns)

    def _estimated_outputs(self) -> int:
        is_estimated = isinstance(self.spec.behavior, EstimatedPolicy)
        return (len(self.actions.names) or self.actions.size) if is_estimated else 0
