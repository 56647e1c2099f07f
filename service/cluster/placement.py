"""Which GVFs must share a shard, and which worker each goes to."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gvf.engine.compiled.spec import CompiledSpec
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.learners.kinds import DYNA
from gvf.learners.linear.accumulating_bank import AccumulatingBank
from gvf.learners.linear.holding import HoldsTd
from gvf.learners.scoring.tables import GvfScores, StreamScores
from gvf.learners.state import TRACES
from gvf.learners.what_if.learner import Dyna
from gvf.service.cluster.worker import OwnWorker, Worker
from gvf.service.memory import readable
from gvf.spec.feedback import uses
from gvf.spec.learners import learns_action_values
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import GreedyPolicy
from gvf.spec.screening import with_only

# A step's cost is reckoned as the bytes that it visits: all of a bank's memory, or about this share of it.
_SHARES_VISITED = {Dyna: 0.05, AccumulatingBank: 0.125, HoldsTd: 0.125}

MODEL = "\nmodel"
"""The horde's model is placed as a GVF is, under a name that none can have."""
Owners = dict[str, Worker]
StreamCounts = tuple[int, int]
"""How many streams there are, and how many with traces."""


class Weight(NamedTuple):
    size: float
    cost: float


def check_shardable(compiled: CompiledSpec, server: Worker) -> None:
    if compiled.questions.search_bytes > server.capacity:
        raise TooLarge(
            f"memory: the searched policies' episodes, which stay on the server, would need an estimated "
            f"{readable(compiled.questions.search_bytes)}, and --memory is {readable(server.capacity)}"
        )
    for field, name in uses(compiled.spec) if compiled.observer.predictions else ():
        raise InvalidInput(
            f"{field}: it reads the prediction of {shown(name)}, which another worker would hold, so this horde "
            "cannot be sharded. Use a server without --cluster"
        )
    for k, block in enumerate(compiled.spec.features or ()):
        if getattr(block, "search", None) is not None:
            raise InvalidInput(
                f"features[{k}].search: the {shown(block.kind)} feature's search judges a unit by all of the horde's "
                "GVFs, so it cannot be sharded. Leave `search` out, or use a server without --cluster"
            )


def part_of(spec: HordeSpec, gvfs: list[GvfSpec], has_model: bool = False) -> HordeSpec:
    """The spec of a shard. It lacks the greedy policies whose GVFs are elsewhere, which none of its own use."""
    names = {gvf.name for gvf in gvfs}

    def is_kept(policy: object) -> bool:
        return not isinstance(policy, GreedyPolicy) or policy.gvf in names

    policies = {name: policy for name, policy in spec.policies.items() if is_kept(policy)}
    behavior = spec.behavior if is_kept(spec.behavior) else None
    model = spec.model if has_model else None
    return with_only(spec, gvfs).model_copy(update={"policies": policies, "behavior": behavior, "model": model})


def members(compiled: CompiledSpec) -> list[str]:
    """All that has to be placed."""
    return [*compiled.column_of, MODEL] if compiled.model else list(compiled.column_of)


def total_bytes(compiled: CompiledSpec, streams: StreamCounts) -> int:
    """As `Engine.bytes_needed` counts it."""
    return compiled.bytes_needed(*streams) + compiled.questions.search_bytes + unshared_bytes(compiled, streams[1])


def detector_bytes(compiled: CompiledSpec, streams: StreamCounts) -> int:
    """What alarms take. Every shard runs the whole detector, and so does the server."""
    return compiled.alarms.bytes_needed(max(streams[0], 1)) if compiled.alarms else 0


def unshared_bytes(compiled: CompiledSpec, with_traces: int) -> int:
    """Traces travel between shards unshared, so there must be room for them that way."""
    return sum(compiled.most_split_bytes(bank, with_traces) for bank in compiled.traces)


def weigh(compiled: CompiledSpec, streams: StreamCounts) -> dict[str, Weight]:
    count, with_traces = max(streams[0], 1), max(streams[1], 1)
    tables = GvfScores.DTYPE.itemsize + count * StreamScores.DTYPE.itemsize
    weights: dict[str, Weight] = {}
    for bank, columns in compiled.banks.items():
        gvfs = compiled.by_column[columns]
        size = (compiled.bank_bytes(bank, count, with_traces) + compiled.most_split_bytes(bank, with_traces)) / len(
            gvfs
        )
        share = next(
            (s for kind, s in _SHARES_VISITED.items() if issubclass(compiled.blueprints[bank].learner, kind)), 1.0
        )
        weights |= dict.fromkeys((gvf.name for gvf in gvfs), Weight(size + tables, share * size + tables))
    if compiled.model:
        size = 0 if DYNA in compiled.banks else compiled.model.bytes_needed(count)  # It counts with any what-ifs.
        weights[MODEL] = Weight(size, _SHARES_VISITED[Dyna] * size)
    return weights


def groups(*specs: CompiledSpec) -> list[list[str]]:
    """The GVFs that have to be together under every one of these specs."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(member: Hashable) -> Hashable:
        while (above := leaders.get(member, member)) != member:
            leaders[member] = member = leaders.get(above, above)
        return member

    for compiled in specs:
        for name, tie in _ties(compiled):
            leaders[leader(name)] = leader(tie)
    found = defaultdict(list)
    for name in dict.fromkeys(name for compiled in specs for name in members(compiled)):
        found[leader(name)].append(name)
    return list(found.values())


def place(
    together: Sequence[list[str]], weights: Mapping[str, Weight], room: Mapping[Worker, float], kept: Owners
) -> Owners:
    """The costliest group first, each to the least busy worker that has room. Groups stay where `kept` has them.

    GVFs of one bank cost the same, so each bank is dealt out evenly however rough its cost is.
    """
    free, busy, unplaced = dict(room), dict.fromkeys(room, 0.0), []
    owners: Owners = {}
    for group in together:
        size, cost = map(sum, zip(*(weights.get(name, Weight(0.0, 0.0)) for name in group), strict=True))
        if owner := next((kept[name] for name in group if name in kept), None):
            owners |= dict.fromkeys(group, owner)
            free[owner], busy[owner] = free[owner] - size, busy[owner] + cost
        else:
            unplaced.append((cost, size, group))
    workers = sorted(room, key=lambda worker: -room[worker])
    queue = sorted((busy[worker], k) for k, worker in enumerate(workers))
    for cost, size, group in sorted(unplaced, key=lambda weighed: -weighed[0]):
        full = []
        while queue and free[workers[queue[0][1]]] < size:
            full.append(heapq.heappop(queue))
        if not queue:
            gvfs = [name for name in group if name != MODEL]
            raise no_room(sum(weight.size for weight in weights.values()), room, gvfs if len(gvfs) > 1 else ())
        load, k = queue[0]
        heapq.heapreplace(queue, (load + cost, k))
        free[workers[k]] -= size
        owners |= dict.fromkeys(group, workers[k])
        for passed_over in full:
            heapq.heappush(queue, passed_over)
    if min(free.values()) < 0:
        raise no_room(sum(weight.size for weight in weights.values()), room)
    return owners


def slowest(owners: Owners, weights: Mapping[str, Weight]) -> float:
    costs: dict[Worker, float] = defaultdict(float)
    for name, worker in owners.items():
        costs[worker] += weights[name].cost
    return max(costs.values(), default=0.0)


def no_room(size: float, room: Mapping[Worker, float], group: Collection[str] = ()) -> TooLarge:
    needs = f"memory: the horde would need an estimated {readable(int(size))} ({int(size):,} bytes)"
    left = readable(int(max(sum(room.values()), 0)))
    if any(isinstance(worker, OwnWorker) for worker in room):
        return TooLarge(f"{needs}; no worker is ready, and --memory leaves it {left} on the server. Add workers")
    tied = f", {len(group):,} GVFs must share a worker with {shown(next(iter(group)))}" if group else ""
    return TooLarge(
        f"{needs}{tied}, and its workers leave it {left}, at most {readable(int(max(*room.values(), 0)))} on one. "
        "Use fewer GVFs, features or streams, or more or larger workers"
    )


def no_room_for_alarms(size: int, where: str, left: float, remedy: str) -> TooLarge:
    return TooLarge(
        f"memory: the horde's alarms would need an estimated {readable(size)} on the server and on each of its "
        f"workers, and {where} has {readable(int(max(left, 0)))} left. Use fewer signals or streams, or {remedy}"
    )


def _ties(compiled: CompiledSpec) -> Iterator[tuple[str, Hashable]]:
    """Pairs of a GVF and what it shares: another GVF's action values, some of its bank's arrays, or the model."""
    behavior = compiled.spec.behavior
    if compiled.model:
        yield MODEL, ("bank", DYNA)
    for bank, columns in compiled.banks.items():
        gvfs = compiled.by_column[columns]
        blueprint, uses_behavior = compiled.blueprints[bank], learns_action_values(gvfs[0])
        # Shared traces are the same whichever GVFs share them.
        arrays = blueprint.declared().values()
        is_pooled = any(array.gvf_axis is None and TRACES not in array.axes for array in arrays)
        for k, rows in enumerate({array.rows for array in arrays if array.rows}):
            yield from ((gvf.name, ("group", id(compiled), bank, k, row)) for gvf, row in zip(gvfs, rows, strict=True))
        for gvf in gvfs:
            if is_pooled or bank == DYNA:
                yield gvf.name, ("bank", bank)
            if gvf.policy is not None and isinstance(target := compiled.spec.policies[gvf.policy], GreedyPolicy):
                yield gvf.name, target.gvf
            if isinstance(behavior, GreedyPolicy) and (uses_behavior or gvf.policy is not None):
                yield gvf.name, behavior.gvf
