"""From killing a server that learns at full speed, with its journal at its longest, to its standby being ready."""

import argparse
import dataclasses
import re
import time

import httpx
import numpy as np

from benchmarks.harness import Server, report, round_trip, serving, temporary_store
from benchmarks.workload import Workload

_BATCH = 20


def state_of(server: Server, work: Workload) -> tuple[int, list[list[float]]]:
    """The horde's steps, and the weights of its first and last GVFs."""
    with httpx.Client(base_url=f"{server.url}/v1/hordes", timeout=120, trust_env=False) as http:
        horde = http.get("/robot").raise_for_status().json()
        names = [horde["spec"]["gvfs"][k]["name"] for k in (0, work.gvfs - 1)]
        return horde["steps"], [http.get(f"/robot/gvfs/{name}/weights").json()["weights"] for name in names]


def measure(kind: str, work: Workload, is_timed: bool) -> bool:
    transitions = work.transitions(10**9)
    with (
        temporary_store(kind) as store,
        serving("--checkpoint-replay-seconds", "2", store=store.url) as owner,
        serving(store=store.url, until="standing by") as standby,
    ):
        with owner.create("robot", work.spec()) as socket:
            # The journal is longest just before a checkpoint is done. The first shows when the next will be.
            saved: list[float] = []
            while len(saved) < 2 or time.monotonic() < saved[-1] + 0.85 * (saved[-1] - saved[-2]):
                round_trip(socket, [next(transitions) for _ in range(_BATCH)])
                if owner.log.count("checkpoint saved") > len(saved):
                    saved.append(time.monotonic())
        steps, weights = state_of(owner, work)
        owner.process.kill()
        killed = time.perf_counter()
        standby.wait_for("ready")
        seconds = time.perf_counter() - killed
        steps_after, weights_after = state_of(standby, work)
        size, replayed = re.findall(r"bytes=(\d+)", owner.log)[-1], re.findall(r"replayed=(\d+)", standby.log)[-1]
        standby.process.kill()
    error = float(np.abs(np.subtract(weights_after, weights)).max() / np.abs(weights).max())
    figure = f"{seconds:.1f} s ({int(size) / 1e6:.0f} MB, {int(replayed):,} replayed)"
    is_whole = steps_after == steps and error <= 1e-9
    met = [
        report(f"{kind}: takeover", figure, "within 10 s" if is_timed else "none", seconds <= 10 or not is_timed),
        report(
            f"{kind}: what the standby holds", f"{steps_after:,} of {steps:,} steps, {error:.0e}", "all, 1e-9", is_whole
        ),
    ]
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", nargs="+", choices=["sqlite", "redis"], default=["sqlite", "redis"])
    parser.add_argument("--sensors", type=int, default=Workload.sensors, help="1400 makes a horde of over 512 MiB")
    arguments = parser.parse_args()
    work = dataclasses.replace(Workload(), sensors=arguments.sensors)
    met = [measure(kind, work, is_timed=work == Workload()) for kind in arguments.stores]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
