"""A million transitions on default settings: the server's memory must stay flat, and its storage bounded."""

import itertools
from pathlib import Path

import gvf
from benchmarks.harness import section, serving, table, temporary_store
from benchmarks.workload import Workload

_WORK = Workload(sensors=8, features=512, active=20)
_TRANSITIONS = 1_000_000
_BATCH = 100
_DISTINCT = 5000
_SAMPLES = 200


def figures(kind: str) -> list[str]:
    pool = itertools.cycle([transition["next_obs"] for transition in _WORK.transitions(_DISTINCT)])
    memory, storage = [], []
    with (
        temporary_store(kind) as store,
        serving(store=store.url) as server,
        gvf.connect(server.url) as client,
    ):
        horde = client.horde("soak", _WORK.spec())
        requests = _TRANSITIONS // _BATCH
        for number in range(requests):
            horde.send([{"next_obs": next(pool)} for _ in range(_BATCH)])
            if number % (requests // _SAMPLES) == 0:
                memory.append(server.megabytes)
                storage.append(store.megabytes())
        if (steps := horde.info()["steps"]) != _TRANSITIONS - 1:
            raise SystemExit(f"only {steps:,} steps were learned")
    return [kind, *_peaks(memory), *_peaks(storage)]


def _peaks(megabytes: list[float]) -> list[str]:
    quarter = len(megabytes) // 4
    return [f"{max(part):.1f} MB" for part in (megabytes[:quarter], megabytes[quarter:])]


def measure(data: Path | None) -> str:
    method = f"""A server learns {_TRANSITIONS:,} transitions for {_WORK.gvfs} `td` GVFs, under the default settings.
        The table gives the peak of the server's memory and of the store's size, in the first quarter of the run and in
        the rest. If nothing leaks, the two peaks are about equal."""
    heads = ["Store", "Memory, first quarter", "Memory, the rest", "Storage, first quarter", "Storage, the rest"]
    return section("A long run", method, table(heads, map(figures, ("sqlite", "redis"))))
