"""`choose`: its plants' cost and safety beside two other controllers, and what a safety filter takes of a tick."""

import copy
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gvf
from benchmarks.choice_plants import PLANTS, Follower, Plant
from benchmarks.harness import machine, paragraph, section, serving, table
from benchmarks.plans import wait_for_fits
from gvf.interface import BaseHorde
from gvf.learners.control import constants
from gvf.learners.control.decision import best_candidate, best_plan
from gvf.learners.control.scores import Scores
from gvf.learners.kernel import Floats
from gvf.learners.model.tried import Levels, Tried, region_of

RISK, TRUE_PATHS, SEEDS = 0.05, 2000, 3
TICK, TICKS = 0.02, 500


class Run:
    """A plant that has made its log. Copies of it meet the same noise."""

    def __init__(self, plant: Plant, seed: int) -> None:
        self.plant, self.state, self.t = plant, np.array(plant.start), 0
        self._noise, rng = np.random.default_rng(seed).spawn(2)
        self.log = [{"next_obs": plant.reading(self.state, 0)}]
        self.log += [self.step(plant.varied(self.state, rng)) for _ in range(plant.logged)]

    def step(self, action: Any) -> dict[str, Any]:
        self.state = self.plant.moved(self.state, np.array(action), self.t, self._noise.standard_normal(2))
        self.t += 1
        names = self.plant.spec["actions"]
        sent = names[int(action[0])] if isinstance(names, list) else [*map(float, action)]
        return {"action": sent, "next_obs": self.plant.reading(self.state, self.t)}

    def paths(self, plans: Floats, count: int, seed: int) -> Floats:
        """[2, steps, plans, paths]: the true costs and margins from here."""
        rng, shape, found = np.random.default_rng([seed, self.t]), (len(plans), count), []
        state = np.broadcast_to(self.state[:, None, None], (len(self.state), *shape))
        for t, actions in enumerate(plans.transpose(1, 2, 0), self.t):
            action = np.broadcast_to(actions[..., None], (len(actions), *shape))
            state = self.plant.moved(state, action, t, rng.standard_normal((2, count)))
            found.append(self.plant.judged(state, action, t))
        return np.array(found).swapaxes(0, 1)


class TrueWorld(NamedTuple):
    """A `World` that knows the plant's equations and its hidden state, and so has no doubt."""

    run: Run

    def sketch(self, plans: Floats) -> Scores:
        return Scores.of(*self.run.paths(plans, constants.ROUGH_PATHS, seed=1))

    def examine(self, plans: Floats) -> Scores:
        return self.sketch(plans)

    def prove(self, plans: Floats) -> Scores:
        return Scores.of(*self.run.paths(plans, constants.PROOF_PATHS, seed=2))

    def glance(self, plans: Floats) -> Floats:
        return np.zeros(len(plans))

    def habits(self) -> Floats:
        return np.zeros((0, self.run.plant.question["horizon"], len(self.run.plant.usual(self.run.state))))


class Advice(NamedTuple):
    plan: Floats
    risk: float
    is_feasible: bool
    is_good: bool


def all_actions(plant: Plant) -> Tried:
    actions = plant.spec["actions"]
    if isinstance(actions, list):
        return Levels(np.arange(len(actions), dtype=float))
    grid = itertools.product(*(np.linspace(one["range"][0], one["range"][1], 21) for one in actions.values()))
    return region_of(np.repeat(list(grid), 10, axis=0))


def by_true_dynamics(run: Run) -> Callable[[], Advice]:
    world, tried, question = TrueWorld(run), all_actions(run.plant), run.plant.question

    def advise() -> Advice:
        if "candidates" in question:
            found = best_candidate(world, tried, np.array(question["candidates"]), RISK)
        else:
            found = best_plan(world, tried, question["horizon"], RISK)
        return Advice(found.plan, found.risk, found.is_feasible, True)

    return advise


def by_horde(run: Run, horde: BaseHorde) -> Callable[[], Advice]:
    actions = run.plant.spec["actions"]

    def advise() -> Advice:
        answer = horde.choose(**run.plant.question, risk=RISK, future=run.plant.future(run.t))
        plan = [[actions.index(a)] if isinstance(actions, list) else [*a.values()] for a in answer["plan"] or ()]
        return Advice(np.array(plan, float), answer["risk"], answer["feasible"], answer["trust"] == "good")

    return advise


def teach(horde: BaseHorde, run: Run) -> None:
    for first in range(0, len(run.log), 1000):
        horde.send(run.log[first : first + 1000], reply="none")
    horde.refit()
    if isinstance(horde, gvf.Horde):
        wait_for_fits(horde)


def controlled(run: Run, advise: Callable[[], Advice] | None, horde: BaseHorde | None = None) -> list[dict[str, float]]:
    """The figures of each step. The usual controller acts wherever there is no advice to follow."""
    steps: list[dict[str, Any]] = []
    for _ in range(run.plant.run):
        action, figures = run.plant.usual(run.state), {}
        if advise:
            started, advice = time.perf_counter(), advise()
            figures = {"seconds": time.perf_counter() - started, "feasible": advice.is_feasible, "good": advice.is_good}
            if advice.is_good and advice.is_feasible:
                action, margins = advice.plan[0].tolist(), run.paths(advice.plan[None], TRUE_PATHS, seed=3)[1]
                figures |= {"said": advice.risk, "true": (margins.min(0) < 0).mean()}
        transition = run.step(action)
        if horde:
            horde.send([transition], reply="none")
        cost, margin = run.plant.judged(run.state, np.array(action), run.t - 1)
        steps.append(figures | {"cost": cost, "broken": margin < 0})
    return steps


def cells(steps: list[dict[str, float]]) -> list[str]:
    def cell(key: str, form: str, summary: Callable[[list[float]], Any] = np.mean) -> str:
        values = [step[key] for step in steps if key in step]
        return form.format(summary(values)) if values else ""

    return [
        cell("cost", "{:.3f}"),
        cell("broken", "{:.1%}"),
        *(cell(key, "{:.0%}") for key in ("feasible", "good")),
        *(cell(key, "{:.1%}") for key in ("said", "true")),
        cell("seconds", "{:.1f} ms", lambda seconds: np.median(seconds) * 1e3),
    ]


def compared(name: str) -> list[list[str]]:
    steps: dict[str, list[dict[str, float]]] = {"Usual": [], "`choose`": [], "True dynamics": []}
    for seed in range(SEEDS):
        usual = Run(PLANTS[name](), seed)
        learned, known, horde = copy.deepcopy(usual), copy.deepcopy(usual), gvf.Horde(usual.plant.spec)
        teach(horde, learned)
        steps["Usual"] += controlled(usual, None)
        steps["`choose`"] += controlled(learned, by_horde(learned, horde), horde)
        wait_for_fits(horde)
        steps["True dynamics"] += controlled(known, by_true_dynamics(known))
    return [["" if k else name, who, *cells(found)] for k, (who, found) in enumerate(steps.items())]


def filter_rows(where: str, horde: BaseHorde) -> list[list[str]]:
    """The two calls take turns on the same states, so that drift cancels."""
    run, seconds = Run(Follower(), 0), []
    teach(horde, run)
    for _ in range(1 + TICKS):
        started, answer = time.perf_counter(), horde.choose(**Follower.question, risk=RISK)
        between = time.perf_counter()
        horde.simulate(Follower.question["candidates"])
        seconds.append([between - started, time.perf_counter() - between])
        is_sound = answer["trust"] == "good" and answer["feasible"]
        horde.send([run.step([answer["action"]["drive"]] if is_sound else run.plant.usual(run.state))], reply="none")
    return [
        [where, name, f"{ours * 1e3:.1f} ms", f"{ours / TICK:.0%}", f"{ours / simulated:.2f}"]
        for name, (ours, simulated) in zip(
            ("Median", "99th"), np.percentile(seconds[1:], [50, 99], axis=0), strict=True
        )
    ]


def ticks() -> str:
    rows = filter_rows("In process", gvf.Horde(Follower.spec))
    with serving() as server, gvf.connect(server.url) as client:
        rows += filter_rows("Over the websocket", client.horde("robot", Follower.spec))
    return table(["Where", "Percentile", "A `choose`", f"Of a {TICK * 1e3:.0f} ms tick", "Over `simulate`'s"], rows)


def measure(data: Path | None) -> str:
    method = f"""[`choose`](choose.md) controls the simulated plants of `benchmarks/choice_plants.py`, from a log of
        each, at a `risk` of {RISK:.0%}. It is asked at every step, and the usual controller acts where the answer is
        not `good` and `feasible`. "True dynamics" is the same search with the plant's equations and hidden state, and
        with any action allowed. All three meet the same noise, on {SEEDS} seeds. The cost is a step's mean, and
        "broken" is the share of steps that fail `keep`. The two risks are means over the plans that were acted on: what
        the answer said, and the share of {TRUE_PATHS:,} true paths that fail. Times are medians, on {machine()}."""
    heads = ["Plant", "Controller", "Cost", "Broken", "Feasible", "`good`", "Said risk", "True risk", "A call"]
    plants = table(heads, [row for name in PLANTS for row in compared(name)])
    logs = """The reactor's log never shows much feed with little cooling, so only the search on the true dynamics may
        go there. The last tank's log shows only its controller at one setpoint, so `choose` should mostly decline.
        Each run starts where its log ended. Where a failure can by then no longer be avoided, as in the first tank,
        no plan is feasible, and the usual controller recovers for all three."""
    timing = f"""The robot's 20 candidates of 20 steps are timed over {TICKS} of its steps, in turn with one `simulate`
        of the same plans. The server is a process of its own, which is called through the Python client."""
    return section("Choices", method, plants, paragraph(logs), paragraph(timing), ticks())
