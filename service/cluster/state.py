"""The state and the engine of a sharded horde."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gvf.engine.acting import policy_named
from gvf.engine.batch import WATCHED, Entry, StepResult, TransitionBatch, Wanted
from gvf.engine.dry_run import DryRun
from gvf.engine.engine import Engine, Keeper
from gvf.engine.plan import Plan
from gvf.engine.state import NOTHING, State
from gvf.errors import InvalidInput, Unavailable
from gvf.learners import doubts
from gvf.learners.chunk import DOUBT
from gvf.learners.kernel import Floats
from gvf.service.cluster.learning import ShardedLearning
from gvf.service.cluster.placement import StreamCounts, part_of
from gvf.service.cluster.recovery import Shards
from gvf.service.cluster.shard import Shard, Stepped, apply_own, learners_of
from gvf.service.cluster.shard_group import ShardGroup
from gvf.spec.policies import GreedyPolicy

_KEEPING_PREDICTIONS = ("settle", "pause", "expire", "drop")


def common_plan(plan: Plan) -> Plan:
    return Plan(part_of(plan.spec, []))


class ShardedState(State):
    """Every entry goes to the shards and to the common: the same horde with no GVFs, which the server keeps.

    The streams, the counts and whatever else this class does not define are the common's.
    """

    learning: ShardedLearning

    def __init__(self, plan: Plan, common: State, shards: Shards) -> None:
        self.common, self.shards = common, shards
        self.learning = ShardedLearning(plan, common.learning, shards)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.common, name)

    @property
    def stream_counts(self) -> StreamCounts:
        return len(self.streams), self.with_traces

    def apply(self, entry: Entry) -> None:
        if entry["op"] in ("batch", "spec"):
            super().apply(entry)
            return
        self.shards.applying(lambda group: group.all(Shard.apply, entry).result())
        apply_own(self.common, entry)
        for stream in entry["streams"] if entry["op"] == "drop" else ():
            self.learning.streams.pop(stream, None)
        if entry["op"] not in _KEEPING_PREDICTIONS and self.shards.is_serving:
            self.learning.refresh()

    def step(self, batch: TransitionBatch, wanted: Wanted = NOTHING) -> StepResult:
        entry, count = batch.entry(), len(batch.facts)
        answers, watched = (
            np.full((count, wanted.rows, len(self.plan.names)), np.nan),
            np.zeros((count, len(WATCHED), len(wanted.watched))),
        )
        answers[:, DOUBT:] = doubts.NOT_BEGUN
        step_common = functools.cache(lambda: self.common.step(batch))
        if not self.shards.is_serving:
            step_common()
            self.shards.defer(entry)
            return StepResult(answers, watched)

        def step_shards(group: ShardGroup) -> list[Stepped]:
            parts = group.all(Shard.step, entry, wanted, transitions=count)
            step_common()
            return parts.result()

        if (parts := self.shards.applying(step_shards)) is None:
            # A refusal would have the sender repeat a batch that the rebuild is going to learn.
            step_common()
            self.learning.note_no_predictions()
            return StepResult(answers, watched)
        joined = self.shards.group.joined
        for stream in parts[0].latest:
            self.learning.streams[stream] = joined([part.latest[stream] for part in parts])
        self.learning.note_change([part.diverged for part in parts])
        for part in (part for part in parts if part.watched):
            watched[:, :, [wanted.watched.index(gvf) for gvf in part.watched]] = part.result.watched
        return StepResult(joined([part.result.answers for part in parts]) if wanted.rows else answers, watched)

    def adopt(self, plan: Plan, entry: Entry) -> None:
        brief: Entry = entry | {"put": []}

        def adopt_in_shards(_: ShardGroup) -> None:
            owners = self.shards.make_way(plan, self.stream_counts, self.common.describe)
            group = self.shards.group
            group.each(Shard.adopt, {k: (spec, brief) for k, spec in enumerate(group.assign(plan, owners))}).result()

        self.learning.is_replaced = True
        self.shards.applying(adopt_in_shards)
        self.common.adopt(common_plan(plan), entry)
        learning = ShardedLearning(plan, self.common.learning, self.shards)
        if self.shards.is_serving:
            learning.refresh()
        self.learning = learning

    def describe(self) -> dict[str, Any]:
        return self.common.describe() | {"spec": self.plan.plain_spec}


class ShardedEngine(Engine):
    state: ShardedState

    def __init__(self, state: ShardedState, keeper: Keeper) -> None:
        super().__init__(state, _ShardKeeper(keeper, state.shards))

    def act(self, policy: str, request: Any) -> dict[str, Any]:
        if not isinstance(named := policy_named(self.state.plan.spec, policy), GreedyPolicy):
            return Engine(self.state.common, Keeper()).act(policy, request)
        return self.state.shards.with_retry(lambda group: group.at(named.gvf, Shard.act, policy, request))

    def describe_gvfs(self, names: Sequence[str]) -> list[dict[str, Any]]:
        def describe(group: ShardGroup) -> list[list[dict[str, Any]]]:
            asked = defaultdict(list)
            for name in names:
                asked[group.shard_of(name)].append(name)
            return group.each(Shard.describe_gvfs, {k: (own,) for k, own in asked.items()}).result()

        self.state.plan.columns_of(names)
        described = {gvf["name"]: gvf for part in self.state.shards.with_retry(describe) for gvf in part}
        return [described[name] for name in names]

    def dry_run(self, gvf: str) -> DryRun:
        self.state.plan.column(gvf)
        return self.state.shards.with_retry(lambda group: group.at(gvf, Shard.dry_run, gvf))

    def _adopt(self, plan: Plan, discard: Iterable[str], discard_all: bool, **policies: Iterable[str]) -> None:
        """A plan that the workers have no room or no learner for is refused here, before the journal."""
        state, shards = self.state, self.state.shards
        shards.with_retry(lambda _: shards.make_way(plan, state.stream_counts, state.common.describe))
        try:
            shards.with_retry(lambda group: group.all(Shard.prepare, *learners_of(plan)).result())
            super()._adopt(plan, discard, discard_all, **policies)
        except (InvalidInput, Unavailable):
            shards.group.reserve(shards.group.owners, shards.group.plan, state.stream_counts)
            raise

    def _latest(self, stream: str) -> Floats:
        if self.state.learning.lacks_predictions and not self.state.shards.group.is_lost:
            self.state.learning.refresh()
        return super()._latest(stream)


class _ShardKeeper(Keeper):
    """CopyBuffer is the workers', and nothing is journalled while the shards cannot take it."""

    def __init__(self, keeper: Keeper, shards: Shards) -> None:
        self._keeper, self._shards = keeper, shards

    def reserve(self, total_bytes: int) -> None:
        with suppress(Unavailable):  # `record` says so, where it matters.
            self._shards.rebuild()
        self._shards.group.resize(total_bytes)

    def record(self, entry: Entry) -> None:
        self._shards.rebuild()
        self._keeper.record(entry)

    def watched(self, batch: TransitionBatch) -> Sequence[str]:
        return self._keeper.watched(batch)

    def publish(self, batch: TransitionBatch, watched: Sequence[str], result: StepResult) -> None:
        self._keeper.publish(batch, watched, result)
