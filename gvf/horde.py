"""A horde in this process."""

import os
import time
from collections.abc import KeysView
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from gvf import limits, snapshot, wire
from gvf.analysis.bounds import transitions_of
from gvf.analysis.evaluation import evaluate
from gvf.analysis.stability import log_stability
from gvf.engine.answering.choice import Choice
from gvf.engine.answering.dry_run import DryRun
from gvf.engine.answering.origin import Origin
from gvf.engine.answering.reports import describe_gvfs, describe_horde
from gvf.engine.answering.simulation import Simulation
from gvf.engine.engine import Engine
from gvf.engine.fit_waiter import LOOK_SECONDS, FitWaiter
from gvf.engine.forks import hold_across_forks
from gvf.engine.intake.choices import CHOOSE_KEYS
from gvf.engine.intake.plans import SIMULATE_KEYS
from gvf.engine.keeper import NOBODY
from gvf.engine.refitting import Refit
from gvf.errors import expected
from gvf.interface import BaseHorde
from gvf.learners.linear.kernels import threads
from gvf.policy_search.reports import describe_policy
from gvf.replies import Predictions, Reply
from gvf.spec.source import SpecSource, load_spec


def set_threads(count: int) -> None:
    """Let large hordes use this many threads for each step. Their results stay the same.

    This applies to the hordes that are created after the call.
    """
    if type(count) is not int or not 1 <= count <= limits.THREADS:
        raise expected("count", f"a whole number from 1 to {limits.THREADS}", count)
    threads.use(count)


class Horde(BaseHorde):
    """Create a horde that learns in this process.

    The spec is a dict, a `gvf.spec.HordeSpec`, or the path of a YAML or JSON file.
    """

    def __init__(self, spec: SpecSource) -> None:
        self._begin(Engine.create(load_spec(spec), NOBODY))

    def _begin(self, engine: Engine) -> None:
        super().__init__()
        self._engine, self._waiter = engine, FitWaiter(engine, self._lock)
        hold_across_forks(self._lock)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a horde that `save` wrote to a file. Its streams go on from where they were."""
        with Path(path).open("rb") as file:
            state = snapshot.from_chunks(snapshot.from_file(file), NOBODY.reserve)
        horde = cls.__new__(cls)
        horde._begin(Engine(state, NOBODY))
        horde._seqs = {name: stream.seq or 0 for name, stream in state.streams.items()}
        while horde._engine.is_fitting():  # Better now than in the middle of a control loop.
            time.sleep(0.005)
        horde._engine.serve_awaited()
        return horde

    def predictions(self, stream: str = "default", *, detail: bool = False) -> Predictions:
        with self._lock:
            self._waiter.resume()
            predictions: Predictions = self._engine.predictions(stream, detail)["predictions"]
            return predictions

    def info(self) -> dict[str, Any]:
        with self._lock:
            return describe_horde(self._engine.state)

    def update(self, spec: SpecSource, *, replace: bool = False) -> None:
        with self._lock:
            self._engine.update(load_spec(spec), replace)
            self._waiter.start()

    def gvf(self, name: str) -> dict[str, Any]:
        with self._lock:
            return describe_gvfs(self._engine.state, [name])[0]

    def gvfs(self) -> list[dict[str, Any]]:
        with self._lock:
            return describe_gvfs(self._engine.state, self._engine.state.compiled.names)

    def weights(self, name: str) -> NDArray[np.float64]:
        with self._lock:
            weights = self._engine.state.learning.weights(name)
        return np.where(np.isfinite(weights), weights, np.nan)

    def remove_gvf(self, name: str) -> None:
        with self._lock:
            self._engine.remove_gvf(name)
            self._waiter.start()

    def reset_gvf(self, name: str) -> None:
        with self._lock:
            self._engine.reset_gvf(name)
            self._waiter.start()

    def policy(self, name: str, *, version: int | None = None) -> dict[str, Any]:
        with self._lock:
            return describe_policy(self._engine.state, name, wire.plain(version))

    def improve(self, policy: str) -> dict[str, Any]:
        with self._lock:
            fit = self._engine.begin_improving(policy, {})
        fit.run()
        with self._lock:
            return self._engine.finish_improving(fit)

    def rollback(self, policy: str, version: int) -> None:
        with self._lock:
            self._engine.roll_back(policy, wire.plain({"version": version}))

    def refit(self) -> None:
        refit = Refit()
        while True:
            with self._lock:
                if refit.advance(self._engine):
                    return
                self._waiter.start()  # It sees the fit through, should this call be interrupted.
            time.sleep(LOOK_SECONDS)

    def alarms(self, stream: str | None = None) -> list[dict[str, Any]]:
        with self._lock:
            return self._engine.alarms(stream)

    def acknowledge(self, id: int) -> None:
        with self._lock:
            self._engine.acknowledge(wire.plain(id))

    def pause(self) -> None:
        with self._lock:
            self._engine.set_paused(True)

    def resume(self) -> None:
        with self._lock:
            self._engine.set_paused(False)

    def drop_stream(self, stream: str) -> None:
        with self._lock:
            self._engine.drop_stream(stream)

    # Requests go through the wire format here too, so that they mean exactly what they do to a server.
    def _send(self, request: dict[str, Any]) -> Reply:
        self._waiter.resume()
        return self._engine.learn(wire.plain(request), one_run=True)

    def _predict(self, request: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            self._waiter.resume()
            return self._engine.predict(wire.plain(request))

    def _act(self, policy: str, request: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            return self._engine.act(policy, wire.plain(request))

    def _simulate(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        return list(Simulation(self._origin(request, SIMULATE_KEYS), request).answers())

    def _choose(self, request: dict[str, Any]) -> dict[str, Any]:
        return Choice(self._origin(request, CHOOSE_KEYS), request).answer()

    def _origin(self, request: dict[str, Any], keys: KeysView[str]) -> Origin:
        with self._lock:
            self._waiter.resume()
            return self._engine.origin(request, keys)

    def _analyse(self, analysis: str, name: str, request: dict[str, Any]) -> dict[str, Any]:
        transitions = transitions_of(request)
        with self._lock:
            run = DryRun(self._engine.state, name)
        return evaluate(run, transitions) if analysis == "evaluate" else log_stability(run, transitions)

    def _write_snapshot(self, file: BinaryIO) -> None:
        self._engine.settle()
        state = self._engine.state
        file.writelines(snapshot.to_file(snapshot.to_chunks(state.describe(), state.learning.arrays())))
