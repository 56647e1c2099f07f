"""A million transitions on default settings: the server's memory must stay flat, and its storage bounded."""

import argparse
import itertools
import time

import gvf
from benchmarks.harness import report, serving, temporary_store
from benchmarks.workload import Workload

_WORK = Workload(sensors=8, features=512, active=20)
_BATCH = 100
_DISTINCT = 5000
_SAMPLES = 200


def measure(kind: str, count: int) -> bool:
    pool = itertools.cycle([transition["next_obs"] for transition in _WORK.transitions(_DISTINCT)])
    memory, storage = [], []
    with (
        temporary_store(kind) as store,
        serving(store=store.url) as server,
        gvf.connect(server.url) as client,
    ):
        horde = client.horde("soak", _WORK.spec())
        started, starts = time.perf_counter(), range(0, count, _BATCH)
        for number, start in enumerate(starts):
            horde.send([{"next_obs": next(pool)} for _ in range(min(_BATCH, count - start))])
            if number % max(len(starts) // _SAMPLES, 1) == 0:
                memory.append(server.megabytes)
                storage.append(store.megabytes())
        seconds, checkpoints = time.perf_counter() - started, server.log.count("checkpoint saved")
        steps = horde.info()["steps"]
    print(f"{kind}: {count:,} transitions for {_WORK.gvfs} GVFs in {seconds:.0f} s, with {checkpoints} checkpoints.")
    return all(
        [
            report(f"{kind}: steps learned", f"{steps:,}", f"{count - 1:,}", steps == count - 1),
            _report_growth(f"{kind}: peak memory", memory, 1.02),
            _report_growth(f"{kind}: peak storage", storage, 1.25),
        ]
    )


def _report_growth(what: str, megabytes: list[float], allowed: float) -> bool:
    """Compares the last three quarters of the run with the first."""
    quarter = len(megabytes) // 4
    early, late = max(megabytes[:quarter]), max(megabytes[quarter:])
    figure = f"{early:.1f} MB, then {late:.1f} MB: {late / early:.3f}x"
    return report(what, figure, f"at most {allowed}x", late <= allowed * early)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", nargs="+", choices=["sqlite", "redis"], default=["sqlite", "redis"])
    parser.add_argument("--transitions", type=int, default=1_000_000)
    arguments = parser.parse_args()
    met = [measure(kind, arguments.transitions) for kind in arguments.stores]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
