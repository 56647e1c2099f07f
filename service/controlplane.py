"""What people ask of a server: managing hordes, GVFs, policies and alarms, planning, analysing, and saving."""

import asyncio
import math
import tempfile
import time
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar

from gvf import limits
from gvf.analysis import evaluation
from gvf.analysis.bounds import transitions_of
from gvf.analysis.stability import log_stability
from gvf.analysis.worker import Analysis, run_apart
from gvf.engine.answering import queries
from gvf.engine.answering.choice import Choice
from gvf.engine.answering.reports import describe_horde
from gvf.engine.answering.simulation import Simulation
from gvf.engine.engine import AnyEngine
from gvf.engine.intake.choices import CHOOSE_KEYS
from gvf.engine.intake.fields import check_keys
from gvf.engine.intake.plans import SIMULATE_KEYS
from gvf.engine.refitting import Refit
from gvf.engine.warm_up import NotWarm, never_waiting, rehearse
from gvf.errors import TooLarge, Unavailable
from gvf.policy_search.fitting import Fit
from gvf.policy_search.reports import describe_policy
from gvf.policy_search.requests import earlier_reply
from gvf.service.choosing import Choosing
from gvf.service.concurrency import ConcurrencyLimit
from gvf.service.dataplane import DataPlane, in_turn
from gvf.service.memory import Budget, readable
from gvf.service.observability import plans, views

_T = TypeVar("_T")
Report = dict[str, Any]
_REFIT_LOOK_SECONDS = 0.05
_ACKNOWLEDGE_KEYS = dict.fromkeys(["id"]).keys()


class ControlPlane:
    """Its methods are for the event loop. Slow work runs in no horde's thread, so that robots keep their pace."""

    def __init__(self, data: DataPlane) -> None:
        self._registry, self._runner, self._run = data.registry, data.runner, data.run
        self._threads = ThreadPoolExecutor(40, thread_name_prefix="gvf-control")
        # These can wait a minute for kernels. A fleet's specs would take every thread, and stall each safety filter.
        self._creators = ThreadPoolExecutor(40, thread_name_prefix="gvf-creation")
        self._rehearser = ThreadPoolExecutor(1, thread_name_prefix="gvf-rehearsal")
        self._saving = ConcurrencyLimit(8, "checkpoints or snapshots under way")
        # One analysis and one fit at a time, so that memory stays bounded.
        self._analyst = ThreadPoolExecutor(1, thread_name_prefix="gvf-analysis")
        self._analysing = ConcurrencyLimit(4, "analyses running or waiting")
        self._fitter = ThreadPoolExecutor(1, thread_name_prefix="gvf-search")
        self._fitting = ConcurrencyLimit(16, "policies improving or waiting to")
        # Two at a time, so that a short simulation can pass a long one, and robots still get the interpreter.
        self._simulators = ThreadPoolExecutor(2, thread_name_prefix="gvf-simulation")
        self._simulating = ConcurrencyLimit(32, "simulations running or waiting")
        self._checking = ConcurrencyLimit(256, "calls of choose being checked")
        self._choosing = Choosing()
        self._refitting = ConcurrencyLimit(64, "calls of refit waiting")

    async def hordes(self) -> list[Report]:
        return views.listing(await self._registry())

    async def horde(self, horde: str) -> Report:
        return await self._run(horde, lambda engine: {"name": horde, **describe_horde(engine.state)})

    async def put_horde(self, horde: str, spec: Any, replace: bool) -> bool:
        """Returns whether it is new."""
        is_new = await _within(self._creators, (await self._registry()).create, horde, spec)
        if not is_new:
            await self._change_spec(horde, lambda engine: engine.update(spec, replace))
        return is_new

    async def delete_horde(self, horde: str) -> None:
        await _within(self._threads, (await self._registry()).delete, horde)

    async def set_paused(self, horde: str, paused: bool) -> None:
        await self._run(horde, lambda engine: engine.set_paused(paused))

    async def drop_stream(self, horde: str, stream: str) -> None:
        await self._run(horde, lambda engine: engine.drop_stream(stream))

    async def discard_set_aside(self, horde: str) -> None:
        await self._run(horde, lambda engine: engine.discard_set_aside())

    async def alarms(self, horde: str, stream: str | None) -> list[Report]:
        return await self._run(horde, lambda engine: engine.alarms(stream))

    async def acknowledge(self, horde: str, request: Any) -> None:
        alarm: Any = check_keys("request", request, _ACKNOWLEDGE_KEYS).get("id")
        await self._run(horde, lambda engine: engine.acknowledge(alarm))

    async def gvfs(self, horde: str, offset: int, limit: int) -> Report:
        def page(engine: AnyEngine) -> Report:
            names = engine.state.compiled.names
            gvfs = engine.describe_gvfs(names[offset : offset + limit])
            return {"gvfs": gvfs, "total": len(names), "offset": offset, "limit": limit}

        return await self._run(horde, page)

    async def gvf(self, horde: str, gvf: str) -> Report:
        return await self._run(horde, lambda engine: engine.describe_gvfs([gvf])[0])

    async def put_gvf(self, horde: str, gvf: str, spec: Any, replace: bool) -> tuple[bool, Report]:
        """Returns whether it is new, and its description."""
        return await self._change_spec(
            horde, lambda engine: (engine.put_gvf(gvf, spec, replace), engine.describe_gvfs([gvf])[0])
        )

    async def remove_gvf(self, horde: str, gvf: str) -> None:
        await self._run(horde, lambda engine: engine.remove_gvf(gvf))

    async def reset_gvf(self, horde: str, gvf: str) -> Report:
        def reset(engine: AnyEngine) -> Report:
            engine.reset_gvf(gvf)
            return engine.describe_gvfs([gvf])[0]

        return await self._run(horde, reset)

    async def cure_gvf(self, horde: str, gvf: str) -> None:
        """Sends the spec that a diverged GVF's hint gives, and resets it. One that is well again is left alone."""

        def apply(engine: AnyEngine) -> None:
            if cure := engine.state.ask([gvf], queries.cure)[0]:
                if cure.change:
                    engine.update(cure.change, cure.replaces)
                engine.reset_gvf(gvf)

        await self._change_spec(horde, apply)

    async def weights(self, horde: str, gvf: str) -> Report:
        return await self._run(horde, lambda engine: {"weights": engine.weights(gvf)})

    async def policy(self, horde: str, policy: str, version: int | None) -> Report:
        return await self._run(horde, lambda engine: describe_policy(engine.state, policy, version))

    async def improve(self, horde: str, policy: str, options: Any) -> Report:
        def begin(engine: AnyEngine) -> Fit | Report:
            return earlier_reply(engine.state, policy, options) or engine.begin_improving(policy, options)

        with self._fitting:
            if not isinstance(fit := await self._run(horde, begin), Fit):
                return fit
            await _within(self._fitter, fit_within, (await self._registry()).budget, fit)
            return await self._run(horde, lambda engine: engine.finish_improving(fit))

    async def roll_back(self, horde: str, policy: str, request: Any) -> Report:
        def roll_back(engine: AnyEngine) -> Report:
            engine.roll_back(policy, request)
            return describe_policy(engine.state, policy)

        return await self._run(horde, roll_back)

    async def refit(self, horde: str, seconds: float | None, ticket: str | None) -> Report:
        """After `seconds` it gives a ticket instead, with which a later call goes on waiting."""
        refit, until = Refit(ticket), time.monotonic() + (math.inf if seconds is None else seconds)
        with self._refitting:
            while not await self._run(horde, refit.advance):
                if time.monotonic() >= until:
                    return {"done": False, "ticket": refit.ticket}
                await asyncio.sleep(_REFIT_LOOK_SECONDS)
        return {"done": True}

    async def simulate(self, horde: str, request: Any, encode: Callable[[Iterable[Report]], _T]) -> _T:
        # The horde's queue comes first, so that a stalled horde holds none of the places that all hordes share.
        origin = await self._run(horde, lambda engine: engine.origin(request, SIMULATE_KEYS))
        with self._simulating:
            # It is checked apart, so that a refusal waits for no other simulation.
            simulation = await _within(self._threads, Simulation, origin, request)
            return await _within(self._simulators, encode, simulation.answers())

    async def try_plan(self, horde: str, request: plans.Request) -> Report:
        trial = await self._run(horde, lambda engine: plans.Trial(engine, request))
        with self._simulating:
            return await _within(self._simulators, trial.report)

    async def choose(self, horde: str, request: Any) -> Report:
        runner = await self._runner(horde)
        origin = await in_turn(runner, lambda engine: engine.origin(request, CHOOSE_KEYS))
        # It is checked before it joins a lane, so that a refusal names its cause even while that lane is full.
        with self._checking:
            choice = await _within(self._threads, Choice, origin, request)
        return await self._choosing.answer(choice, runner)

    async def evaluate(self, horde: str, gvf: str, request: Any) -> Report:
        return await self._analyse(horde, gvf, request, evaluation.evaluate)

    async def stability(self, horde: str, gvf: str, request: Any) -> Report:
        return await self._analyse(horde, gvf, request, log_stability)

    async def checkpoint(self, horde: str) -> Report:
        registry = await self._registry()
        with self._saving:
            checkpoint = await _within(self._threads, registry.checkpoints.take, registry.horde(horde))
        return {"bytes": checkpoint.size, "saved_at": checkpoint.time}

    async def export_snapshot(self, horde: str) -> BinaryIO:
        """A temporary file, which the caller closes."""
        registry = await self._registry()
        with self._saving, _temporary_space():
            return await _within(self._threads, registry.checkpoints.export, registry.horde(horde))

    async def import_snapshot(self, horde: str, read: Callable[[int], AsyncIterable[bytes]], replace: bool) -> bool:
        """`read` is told how many bytes it may give. Returns whether the horde is new."""
        registry = await self._registry()
        registry.check_restore(horde, replace)
        with _temporary_space(), tempfile.TemporaryFile() as file:
            async for piece in read(registry.budget.total + limits.SPEC_CHARACTERS):
                await _within(self._threads, file.write, piece)
            with self._saving:
                return await _within(self._threads, registry.restore, horde, file, replace)

    async def _change_spec(self, horde: str, change: Callable[[AnyEngine], _T]) -> _T:
        """The horde goes on learning while any kernels that the change needs are compiled."""

        def change_if_warm(engine: AnyEngine) -> _T:
            with never_waiting():
                return change(engine)

        while True:
            try:
                return await self._run(horde, change_if_warm)
            except NotWarm as refusal:
                await _within(self._rehearser, rehearse, refusal.jobs)

    async def _analyse(self, horde: str, gvf: str, request: Any, analysis: Analysis) -> Report:
        transitions = transitions_of(request)
        with self._analysing:
            dry_run = await self._run(horde, lambda engine: engine.dry_run(gvf))
            return await _within(self._analyst, run_apart, analysis, dry_run, transitions)


def fit_within(budget: Budget, fit: Fit) -> None:
    try:
        budget.reserve(fit, fit.bytes_needed)
    except TooLarge:
        raise TooLarge(
            f"memory: this fit would need an estimated {readable(fit.bytes_needed)}, which the budget of "
            f"{readable(budget.total)} does not leave. Lower the policy's `memory` or `folds`, or raise --memory"
        ) from None
    try:
        fit.run()
    finally:
        budget.release(fit)


async def _within(threads: Executor, work: Callable[..., _T], *arguments: object) -> _T:
    return await asyncio.wrap_future(threads.submit(work, *arguments))


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"the snapshot cannot be kept in the server's temporary folder: {error.strerror}") from error
