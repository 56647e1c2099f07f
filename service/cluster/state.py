"""The `HordeState` of a horde whose GVFs are on workers, and the `Keeper` that checks that they have room."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

from gvf.engine.alarms.log import AlarmLog
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import WATCHED, Entry, StepResult, TransitionBatch, Wanted
from gvf.engine.keeper import Keeper
from gvf.engine.observing.streams import Stream
from gvf.engine.set_aside import SetAside
from gvf.engine.state import NOTHING, Consult, Counts, State, changed_spec
from gvf.errors import InvalidInput, Unavailable
from gvf.learners.chunk import DOUBT
from gvf.learners.scoring import doubts
from gvf.policy_search.searches import Searches
from gvf.service.cluster.learning import ShardedLearning
from gvf.service.cluster.outlook import HeldOutlook
from gvf.service.cluster.placement import MODEL, StreamCounts, part_of
from gvf.service.cluster.recovery import Shards
from gvf.service.cluster.shard import Shard, Stepped, apply_own, learners_of
from gvf.service.cluster.shard_group import ShardGroup

_T = TypeVar("_T")
_KEEPING_PREDICTIONS = ("settle", "pause", "expire", "drop", "refit")


def without_gvfs(compiled: CompiledSpec) -> CompiledSpec:
    return CompiledSpec(part_of(compiled.spec, []))


class ShardedState:
    """Every entry goes to the shards and to `common`: the horde with no GVFs and no model, which the server keeps."""

    def __init__(self, compiled: CompiledSpec, common: State, shards: Shards) -> None:
        self.common, self.shards = common, shards
        self.learning = ShardedLearning(compiled, common, shards)

    @property
    def compiled(self) -> CompiledSpec:
        return self.learning.compiled

    @property
    def streams(self) -> Mapping[str, Stream]:
        return self.common.streams

    @property
    def searches(self) -> Searches:
        return self.common.searches

    @property
    def counts(self) -> Counts:
        return self.common.counts

    @property
    def with_traces(self) -> int:
        return self.common.with_traces

    @property
    def future_bytes(self) -> int:
        return self.common.future_bytes

    @property
    def paused(self) -> bool:
        return self.common.paused

    @property
    def is_settled(self) -> bool:
        return self.common.is_settled

    @property
    def set_aside(self) -> Mapping[str, SetAside]:
        return self.common.set_aside

    @property
    def alarms(self) -> AlarmLog | None:
        return self.common.alarms

    @property
    def stream_counts(self) -> StreamCounts:
        return len(self.streams), self.with_traces

    def apply(self, entry: Entry) -> None:
        match entry["op"]:
            case "batch":
                self.step(TransitionBatch.from_entry(entry))
            case "spec":
                self.adopt(CompiledSpec(changed_spec(self.compiled.spec.gvfs, entry)), entry)
            case _:
                self._apply_everywhere(entry)

    def _apply_everywhere(self, entry: Entry) -> None:
        self.shards.applying(lambda group: group.all(Shard.apply, entry).result())
        apply_own(self.common, entry)
        for stream in entry["streams"] if entry["op"] == "drop" else ():
            self.learning.streams.pop(stream, None)
        if entry["op"] not in _KEEPING_PREDICTIONS and self.shards.is_serving:
            self.learning.refresh()

    def step(self, batch: TransitionBatch, wanted: Wanted = NOTHING) -> StepResult:
        entry, count = batch.entry(), len(batch.facts)
        answers, watched = (
            np.full((count, wanted.rows, len(self.compiled.names)), np.nan),
            np.zeros((count, len(WATCHED), len(wanted.watched))),
        )
        answers[:, DOUBT:] = doubts.WORKER_LOST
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
        self.learning.fit_seconds = sum(part.fit_seconds for part in parts)
        self.learning.demanded_bytes = sum(part.demanded_bytes for part in parts)
        if self.learning.lacks_predictions:
            self.learning.refresh()
        for part in (part for part in parts if part.watched):
            watched[:, :, [wanted.watched.index(gvf) for gvf in part.watched]] = part.result.watched
        return StepResult(joined([part.result.answers for part in parts]) if wanted.rows else answers, watched)

    def adopt(self, compiled: CompiledSpec, entry: Entry) -> None:
        brief: Entry = entry | {"put": []}

        def adopt_in_shards(_: ShardGroup) -> None:
            owners = self.shards.make_way(compiled, self.stream_counts, self.common.describe)
            group = self.shards.group
            group.each(
                Shard.adopt, {k: (spec, brief) for k, spec in enumerate(group.assign(compiled, owners))}
            ).result()

        self.learning.is_replaced = True
        self.shards.applying(adopt_in_shards)
        self.common.adopt(without_gvfs(compiled), entry)
        learning = ShardedLearning(compiled, self.common, self.shards)
        learning.fit_seconds = self.learning.fit_seconds
        if self.shards.is_serving:
            learning.refresh()
        self.learning = learning

    def describe(self) -> dict[str, Any]:
        return self.common.describe() | {"spec": self.compiled.plain_spec}

    def flush(self) -> None:
        self.shards.send_deferred()

    def ask(self, gvfs: Sequence[str], query: Callable[..., _T], *arguments: Any) -> list[_T]:
        if not gvfs:
            return self.common.ask(gvfs, query, *arguments)

        def ask_shards(group: ShardGroup) -> list[_T]:
            asked = defaultdict(list)
            for name in gvfs:
                asked[group.shard_of(name)].append(name)
            return group.each(Shard.ask, {k: (own, query, *arguments) for k, own in asked.items()}).result()

        self.compiled.columns_of(gvfs)  # Refuses an unknown name.
        return self.shards.with_retry(ask_shards)

    def ask_model(self, query: Callable[[State], _T]) -> _T:
        def ask_shard(group: ShardGroup) -> list[_T]:
            return group.each(Shard.ask_model, {group.shard_of(MODEL): (query,)}).result()

        return self.shards.with_retry(ask_shard)[0]

    def outlook(self, stream: str) -> Consult:
        return self.shards.with_retry(lambda group: HeldOutlook(group, stream))


class ShardKeeper(Keeper):
    """Adds to the server's own checks: memory is the workers', and nothing is journalled while a shard is lost."""

    def __init__(self, keeper: Keeper, state: ShardedState) -> None:
        self._keeper, self._state, self._shards = keeper, state, state.shards

    @contextmanager
    def preparing(self, compiled: CompiledSpec) -> Iterator[None]:
        """Refuses a spec that the workers have no room or no learner for."""
        state, shards = self._state, self._shards
        shards.with_retry(lambda _: shards.make_way(compiled, state.stream_counts, state.common.describe))
        try:
            shards.with_retry(lambda group: group.all(Shard.prepare, *learners_of(compiled)).result())
            yield
        except (InvalidInput, Unavailable):
            shards.group.reserve(shards.group.owners, shards.group.compiled, state.stream_counts)
            raise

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

    def renewed(self, streams: Iterable[str]) -> None:
        self._keeper.renewed(streams)

    def alarmed(self, alarms: list[dict[str, Any]]) -> None:
        self._keeper.alarmed(alarms)
