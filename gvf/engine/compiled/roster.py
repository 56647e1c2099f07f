"""A spec's GVFs, each compiled, to which one can be added, or from which one can be removed, at little cost."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, Self

from gvf.actions import Actions
from gvf.engine.compiled.demands import Demands, moves_values
from gvf.engine.compiled.gvfs import GvfCompiler
from gvf.engine.observing.observations import Observer
from gvf.errors import GvfError
from gvf.learners.kinds import BY_OUTCOME, LEARNERS
from gvf.spec.learners import column_key, greedy_sources, learner_of
from gvf.spec.models import GvfSpec, HordeSpec


class _Shared:
    """What a roster hands on to its revision, which changes it."""

    def __init__(self, spec: HordeSpec, observer: Observer) -> None:
        self.compiler = GvfCompiler(spec, observer, Actions(spec.actions))
        self.revisions = self.removed = 0

    @functools.cached_property
    def demands(self) -> Demands:
        return Demands(self.compiler.spec)

    @functools.cached_property
    def plain_layout(self) -> dict[str, Any]:
        return self.compiler.spec.model_copy(update={"gvfs": []}).plain()


class Roster:
    def __init__(self, spec: HordeSpec) -> None:
        self.spec, self.observer = spec, Observer(spec)
        self._shared, self._revision = _Shared(spec, self.observer), 0
        self.compiler = self._shared.compiler
        compiled = {gvf.name: self.compiler.compile(gvf) for gvf in sorted(spec.gvfs, key=column_key)}
        self.gvfs = {gvf.name: compiled[gvf.name] for gvf in spec.gvfs}
        """In the spec's order."""
        self.names_action = "action" in self.compiler.scope.outcome.extras_used
        self._has_own_learners = any(map(_has_own_learner, spec.gvfs))

    @property
    def plain_layout(self) -> dict[str, Any]:
        """The spec without its GVFs. It is not to be changed."""
        return self._shared.plain_layout

    def revised(self, added: Sequence[GvfSpec], removed: Sequence[str]) -> Self | None:
        """With these new GVFs, and without those. None means that the whole spec must be compiled, or refused."""
        shared, gone = self._shared, [self.gvfs[name].spec for name in removed]
        # A revision that was refused has left its GVFs in what is shared.
        if shared.revisions != self._revision or not self._can_revise(added, gone):
            return None
        shared.revisions += 1
        shared.removed += len(gone)
        roster = copy.copy(self)
        try:
            roster.gvfs = self.gvfs | {gvf.name: self.compiler.compile(gvf) for gvf in added}
        except GvfError:
            return None
        if moves_values(changed := shared.demands.change(added, gone)):
            return None
        # The compiler keeps its first observer, whose random units would then take their memory twice.
        if changed and self.observer.features.ltus:
            return None
        for name in removed:
            del roster.gvfs[name]
        kept = [gvf.spec for gvf in roster.gvfs.values()] if removed else [*self.spec.gvfs, *added]
        roster.spec, roster._revision = self.spec.model_copy(update={"gvfs": kept}), shared.revisions
        roster.names_action = "action" in self.compiler.scope.outcome.extras_used
        if changed:
            roster.observer = Observer(self.spec.model_copy(update={"gvfs": shared.demands.deciding()}))
        return roster

    def _can_revise(self, added: Sequence[GvfSpec], gone: Sequence[GvfSpec]) -> bool:
        # A user's learner may have been registered again, so its GVFs are checked again at every change.
        if self._has_own_learners or any(map(_has_own_learner, added)):
            return False
        if not gone:
            # What is compiled stays until the next change, even if it is refused. So many save little time anyway.
            return len(added) <= len(self.gvfs)
        # A removed GVF's operations stay in the program, and each step would pay for ever more of them.
        if self._shared.removed >= len(self.gvfs):
            return False
        needed = {*self.observer.predictions, *greedy_sources(self.spec)}
        # The compiler does not say which expression named the action, and without it steps may need none.
        return not any(gvf.name in needed or (self.names_action and "action" in repr(gvf)) for gvf in gone)


def _has_own_learner(gvf: GvfSpec) -> bool:
    kind = learner_of(gvf).kind
    return kind not in LEARNERS and kind not in BY_OUTCOME
