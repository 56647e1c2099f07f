"""What it costs to add GVFs one by one, and to remove them, as the horde grows."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import numpy as np

import gvf
from benchmarks.harness import section, serving, table
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.engine.state import State, changed_spec

FEW, MANY = 300, 1200
_SIGNALS = [f"s{k}" for k in range(6)]
_READINGS = [dict(zip(_SIGNALS, row, strict=True)) for row in np.random.default_rng(0).random((MANY, 6)).tolist()]
_PAST = [{"next_obs": reading} for reading in _READINGS[:20]]
Spec = dict[str, Any]


def _gvf(kind: str, k: int) -> Spec:
    signal, steps = _SIGNALS[k % 6], 2 + k // 6
    if kind == "td":
        return {"name": f"g{k}", "cumulant": signal, "gamma": 1 - 1 / steps, "learner": {"kind": "td"}}
    return {"name": f"g{k}", "ask": {"average": signal, "over": steps}}


def _spec(gvfs: list[Spec]) -> Spec:
    return {"signals": {name: {"range": [0, 1]} for name in _SIGNALS}, "gvfs": gvfs}


def added(gvfs: list[Spec], has_stepped: bool = True, steps_between: bool = False) -> float:
    horde = gvf.Horde(_spec([]))
    if has_stepped:
        horde.send(_PAST)
    started = time.process_time()
    for one, reading in zip(gvfs, _READINGS, strict=False):
        horde.put_gvf(one)
        if steps_between:
            horde.step(reading)
    horde.step(_READINGS[0])
    return time.process_time() - started


def stepped(gvfs: list[Spec]) -> float:
    """As many steps of a horde of the mean size."""
    horde = gvf.Horde(_spec(gvfs[: len(gvfs) // 2]))
    started = time.process_time()
    for reading in _READINGS[: len(gvfs)]:
        horde.step(reading)
    return time.process_time() - started


def removed(gvfs: list[Spec]) -> float:
    horde = gvf.Horde(_spec(gvfs))
    horde.send(_PAST)
    started = time.process_time()
    for one in gvfs:
        horde.remove_gvf(one["name"])
    horde.step(_READINGS[0])
    return time.process_time() - started


def replayed(gvfs: list[Spec]) -> float:
    entries = []

    class Journal(Keeper):
        record = staticmethod(entries.append)

    engine = Engine.create(_spec([]), Journal())
    engine.learn({"transitions": _PAST})
    for one in gvfs:
        engine.update({"gvfs": [one]}, False)
    started, state = time.process_time(), State(CompiledSpec(changed_spec([], entries[0])))
    for entry in entries[1:]:
        state.apply(entry)
    state.flush()
    return time.process_time() - started


def served(gvfs: list[Spec]) -> float:
    with serving() as server, httpx.Client(base_url=f"{server.url}/v1/hordes/", timeout=120) as client:
        client.put("grown", json=_spec(gvfs[:1])).raise_for_status()
        client.post("grown/transitions", json={"transitions": _PAST}).raise_for_status()
        started = sum(server.process.cpu_times()[:2])
        for one in gvfs[1:]:
            client.put(f"grown/gvfs/{one['name']}", json=one).raise_for_status()
        return sum(server.process.cpu_times()[:2]) - started


WAYS: dict[str, Callable[[list[Spec]], float]] = {
    "Added to a fresh horde": lambda gvfs: added(gvfs, has_stepped=False),
    "Added to a horde that has stepped": added,
    "Removed": removed,
    "Added again in recovery, from the journal": replayed,
    "Added on a server, with `PUT`": served,
    "Added, with a step after each": lambda gvfs: added(gvfs, steps_between=True),
    "Those steps alone, for comparison": stepped,
}


def measure(data: Path | None) -> str:
    rows = {name: [name] for name in WAYS}
    for kind in ("default", "td"):
        gvfs = [_gvf(kind, k) for k in range(MANY)]
        added(gvfs[:3], steps_between=True)  # Loads the kernels.
        for name, way in WAYS.items():
            few, many = (way(gvfs[:count]) / count * 1e3 for count in (FEW, MANY))
            rows[name] += [f"{few:.2f} ms", f"{many:.2f} ms ({many / few:.1f}×)"]
    method = f"""A horde with six signals is given {FEW} or {MANY:,} GVFs one at a time, or has them removed one at a
        time. The table gives the CPU time for each GVF. The figure in brackets compares the larger horde with the
        smaller, and 1× means that a GVF costs no more in a larger horde.

        In process and in recovery, a series of changes copies the horde's arrays only once. On a server, or with a step
        between the changes, each change copies the weights, so it costs more as the horde grows."""
    heads = ["How", *(f"{count:,} {kind} GVFs" for kind in ("default", "`td`") for count in (FEW, MANY))]
    return section("Adding GVFs", method, table(heads, rows.values()))
