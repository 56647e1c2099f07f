"""What policy search gains on the ball and on Gymnasium tasks, and what a large fit costs a stream meanwhile."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.checkpoint import after, trips
from benchmarks.gymnasium_search import TASKS, search
from benchmarks.harness import Server, prose, section, serving, table
from gvf.simulators.ball import Ball

_BALL = Ball(positions=(1, 2), velocities=(0, 0))
_ITERATIONS, _EPISODES, _TESTS = 40, 5, 100
_BALL_TRIALS, _GYMNASIUM_TRIALS = 20, 4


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


def ball_returns(server: Server, seed: int) -> tuple[float, float]:
    """Before and after the search."""
    robot = _Robot(server, f"ball-{seed}", 10, seed)
    before = robot.test()
    for _ in range(_ITERATIONS):
        robot.practise(_EPISODES)
        robot.improve()
    return before, robot.test()


def stall(server: Server) -> str:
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
    return prose(f"""On a server, one improvement from 20,000 steps with 135 features takes {np.median(fits):.1f} s. A
        robot can go on stepping the same horde meanwhile. Its median round trip is then
        {np.median(times) / np.median(usual):.1f} times the usual, and its slowest is {1e3 * max(times):.0f} ms.""")


def measure(data: Path | None) -> str:
    with serving() as server:
        returns = {"The ball, over HTTP": [ball_returns(server, seed) for seed in range(_BALL_TRIALS)]}
        cost = stall(server)
    for task in TASKS:
        curves = (search(task, "r3", seed) for seed in range(_GYMNASIUM_TRIALS))
        returns[task] = [(curve[:2].mean(), curve[-5:].mean()) for curve in curves]
    rows = [
        [task, f"{len(pairs)}", f"{np.mean(pairs, axis=0)[0]:.4g}", _mean(np.diff(pairs)[:, 0])]
        for task, pairs in returns.items()
    ]
    method = f"""[Policy search](policy-search.md) improves a controller from its own episodes. The table gives the
        return of the first policy, and how much the search added to it. The return is the reward that an episode earns,
        so higher is better. Each gain is a mean over the trials ± its standard error. A gain of only two or three
        standard errors may be chance.

        The ball on a seesaw is the task on which the search was developed. It has 10 radial features and {_ITERATIONS}
        rounds of improvement. The two Gymnasium tasks have a linear policy and 30 rounds. This table has no rival
        method. [The papers' results](results.md#r³-with-a-ball-on-a-seesaw-r3_ball) compare the search with others on
        the ball, where a form of REINFORCE does better."""
    return section("Policy search", method, table(["Task", "Trials", "Return at first", "Gain"], rows), cost)


def _mean(values: np.ndarray) -> str:
    return f"{values.mean():.3g} ± {values.std(ddof=1) / np.sqrt(len(values)):.2g}"
