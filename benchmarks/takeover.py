"""From killing a server that learns at full speed, with its journal at its longest, to its standby being ready."""

import re
import time
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import Server, round_trip, section, serving, table, temporary_store
from benchmarks.workload import Workload

_BATCH = 20


def state_of(server: Server, work: Workload) -> tuple[int, list[list[float]]]:
    """The horde's steps, and the weights of its first and last GVFs."""
    with httpx.Client(base_url=f"{server.url}/v1/hordes", timeout=120, trust_env=False) as http:
        horde = http.get("/robot").raise_for_status().json()
        names = [horde["spec"]["gvfs"][k]["name"] for k in (0, work.gvfs - 1)]
        return horde["steps"], [http.get(f"/robot/gvfs/{name}/weights").json()["weights"] for name in names]


def figures(kind: str, work: Workload) -> list[str]:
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
        replayed = int(re.findall(r"replayed=(\d+)", standby.log)[-1])
        standby.process.kill()
    error = float(np.abs(np.subtract(weights_after, weights)).max() / np.abs(weights).max())
    return [kind, f"{seconds:.1f} s", f"{replayed:,}", f"{steps - steps_after:,}", f"{error:.0e}" if error else "0"]


def measure(data: Path | None) -> str:
    method = """A server that runs the reference horde at full speed is killed, and a [standby](durability.md) takes
        over. The standby loads the last checkpoint, and replays the steps that the journal holds since then. The kill
        comes shortly before the next checkpoint is complete, when there is most to replay. The server runs with
        `--checkpoint-replay-seconds 2`, which makes checkpoints more frequent than by default.

        The last column compares the weights of two GVFs before the kill and after the takeover."""
    heads = ["Store", "Time until the standby is ready", "Steps replayed", "Steps lost", "Relative change in weights"]
    return section("Takeover", method, table(heads, (figures(kind, Workload()) for kind in ("sqlite", "redis"))))
