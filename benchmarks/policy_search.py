"""Policy search through HTTP alone: what it gains on the ball, and what a large fit costs a stream meanwhile."""

import argparse
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np

from benchmarks.checkpoint import after, trips
from benchmarks.harness import Server, report, serving
from gvf.simulators.ball import Ball

_BALL = Ball(positions=(1, 2), velocities=(0, 0))
_ITERATIONS, _EPISODES, _TESTS = 40, 5, 100


class _Robot:
    """It fetches the policy's parameters, and acts by them on its own."""

    def __init__(self, server: Server, horde: str, centers: int, seed: int) -> None:
        self._http = httpx.Client(base_url=f"{server.url}/v1/hordes/{horde}", timeout=120, trust_env=False)
        self.rng = np.random.default_rng(seed)
        self._centers = self.rng.uniform(-2, 2, (centers, 2))
        basis = {"kind": "rbf", "signals": ["x", "v"], "centers": self._centers.tolist(), "width": 1}
        self._http.put(f"{server.url}/v1/hordes/{horde}", json=_BALL.spec(basis=[basis], std=0.5)).raise_for_status()

    def episodes(self, count: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        policy = self._http.get("/policies/control").json()
        weights, std = np.array(policy["weights"][0]), policy["std"][0]

        def act(obs: dict[str, float]) -> dict[str, Any]:
            phi = np.exp(-np.square(self._centers - [obs["x"], obs["v"]]).sum(axis=1) / 2)
            z = rng.standard_normal()
            density = np.exp(-(z**2) / 2) / (std * np.sqrt(2 * np.pi))
            return {"action": [float(weights @ phi + std * z)], "behavior_prob": float(density)}

        return [transition for _ in range(count) for transition in _BALL.episode(act, rng)]

    def practise(self, count: int) -> None:
        self._http.post("/transitions", json={"transitions": self.episodes(count, self.rng)}).raise_for_status()

    def improve(self) -> float:
        """Seconds until the reply."""
        return self._http.post("/policies/control/improve").raise_for_status().elapsed.total_seconds()

    def test(self) -> float:
        rewards = [transition["reward"] for transition in self.episodes(_TESTS, np.random.default_rng(2**32))]
        return float(np.reshape(rewards, (_TESTS, -1)).mean(axis=0) @ 0.99 ** np.arange(_BALL.steps))


def gain(server: Server, trials: int) -> bool:
    gains = []
    for seed in range(trials):
        robot = _Robot(server, f"ball-{seed}", 10, seed)
        before = robot.test()
        for _ in range(_ITERATIONS):
            robot.practise(_EPISODES)
            robot.improve()
        gains.append(robot.test() - before)
    figure = f"{np.mean(gains):.2f} ± {np.std(gains, ddof=1) / np.sqrt(trials):.2f}, least {min(gains):.2f}"
    return report(f"Return gained, over {trials} trials", figure, "at least 1", bool(np.mean(gains) >= 1))


def stall(server: Server) -> bool:
    robot = _Robot(server, "large", 135, 0)
    robot.practise(1000)
    transitions = itertools.cycle(robot.episodes(10, robot.rng))
    with server.open("large") as socket, ThreadPoolExecutor(1) as background:
        usual, times, fits = trips(socket, transitions, after(3)), [], []
        deadline = time.monotonic() + 3
        while time.monotonic() < deadline:
            fitting = background.submit(robot.improve)
            times += trips(socket, transitions, fitting.done)
            fits.append(fitting.result())
    print(f"A fit to 20,000 steps of 135 features takes {np.median(fits):.2f} s.")
    print(f"With none, a reply takes {1e3 * np.median(usual):.2f} ms, and the slowest {1e3 * max(usual):.0f} ms.")
    figure = f"median {np.median(times) / np.median(usual):.1f}x, slowest {1e3 * max(times):.0f} ms"
    return report("The same horde's replies during fits", figure, "under 100 ms", max(times) < 0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["gain", "stall"])
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    with serving() as server:
        is_met = gain(server, arguments.trials) if arguments.part == "gain" else stall(server)
    raise SystemExit(0 if is_met else 1)


if __name__ == "__main__":
    main()
