"""How long the largest analyses take on a server, and what they do to a robot's steps on the same horde."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import orjson

import gvf
from benchmarks.harness import serving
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


def describe(times: list[float], alone: list[float]) -> str:
    median, late, worst = 1e3 * np.quantile(times, [0.5, 0.99, 1])
    ratio = np.median(times) / np.median(alone)
    return f"a step takes {median:.1f} ms ({ratio:.1f}× alone), 99% within {late:.0f} ms, at worst {worst:.0f} ms"


def main() -> None:
    spec = {
        "signals": {"x": {"indices": REQUEST.weights}},
        "features": [{"kind": "raw", "signals": ["x"]}],
        "actions": ["a", "b"],
        "policies": {"p": {"kind": "discrete", "probs": {"a": 0.6, "b": 0.4}}},
        "gvfs": [{"name": "v", "cumulant": 1, "gamma": 0.9, "policy": "p", "learner": {"kind": "td"}}],
    }
    body = transitions()
    with serving() as server, gvf.connect(server.url) as client, ThreadPoolExecutor(1) as asker:
        horde = client.horde("robot", spec)
        alone = [step_seconds(horde) for _ in range(200)][20:]
        print(f"Alone: {describe(alone, alone)}")
        for route in ("evaluate", "stability"):
            url, started, times = f"{server.url}/v1/hordes/robot/gvfs/v/{route}", time.perf_counter(), []
            answer = asker.submit(httpx.post, url, content=body, timeout=120, trust_env=False)
            while not answer.done():
                times.append(step_seconds(horde))
            answer.result().raise_for_status()
            print(f"{route}: {time.perf_counter() - started:.1f} s, during which {describe(times, alone)}", flush=True)


if __name__ == "__main__":
    main()
