"""How long the largest analyses take on a server, and what they do to a robot's steps on the same horde."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import orjson

import gvf
from benchmarks.harness import section, serving, table
from gvf.analysis.bounds import REQUEST

_PERIOD = 0.01


def transitions() -> bytes:
    rng = np.random.default_rng(0)
    steps = [
        {"action": int(rng.integers(2)), "behavior_prob": 0.5, "terminated": t % 10 == 9}
        | {"next_obs": {"x": rng.integers(REQUEST.weights, size=16).tolist()}}
        for t in range(REQUEST.steps)
    ]
    return orjson.dumps({"transitions": steps})


def step_seconds(horde: gvf.RemoteHorde) -> float:
    time.sleep(_PERIOD)
    started = time.perf_counter()
    horde.step({"x": [1, 2, 3]}, action=0, behavior_prob=0.5)
    return time.perf_counter() - started


def measure(data: Path | None) -> str:
    spec = {
        "signals": {"x": {"indices": REQUEST.weights}},
        "features": [{"kind": "raw", "signals": ["x"]}],
        "actions": ["a", "b"],
        "policies": {"p": {"kind": "discrete", "probs": {"a": 0.6, "b": 0.4}}},
        "gvfs": [{"name": "v", "cumulant": 1, "gamma": 0.9, "policy": "p", "learner": {"kind": "td"}}],
    }
    body, rows = transitions(), []
    with serving() as server, gvf.connect(server.url) as client, ThreadPoolExecutor(1) as asker:
        horde = client.horde("robot", spec)
        alone = [step_seconds(horde) for _ in range(200)][20:]
        for route in ("evaluate", "stability"):
            url, started, times = f"{server.url}/v1/hordes/robot/gvfs/v/{route}", time.perf_counter(), []
            answer = asker.submit(httpx.post, url, content=body, timeout=120, trust_env=False)
            while not answer.done():
                times.append(step_seconds(horde))
            answer.result().raise_for_status()
            taken, ratio = time.perf_counter() - started, np.median(times) / np.median(alone)
            rows.append([f"`{route}`", f"{taken:.1f} s", f"{ratio:.1f}×", f"{1e3 * max(times):.0f} ms"])
    method = f"""A server runs each [off-policy analysis](analysis.md) on the largest request that it accepts, which is
        {REQUEST.steps:,} transitions on {REQUEST.weights:,} features. A robot steps the same horde meanwhile. The last
        two columns are the robot's round trips, and the median is relative to its median with no analysis running."""
    heads = ["Analysis", "Time to answer", "The robot's median", "The robot's slowest"]
    return section("Analyses", method, table(heads, rows))
