"""`choose`: its plants' cost and safety beside three other controllers, and what a safety filter takes of a tick."""

import copy
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gvf
from benchmarks.choice_plants import PLANTS, Follower, Plant
from benchmarks.harness import prose, section, serving, table
from benchmarks.linear_model import LinearModel, Record
from benchmarks.plans import wait_for_fits
from gvf.interface import BaseHorde
from gvf.learners.control import constants
from gvf.learners.control.decision import best_candidate, best_plan
from gvf.learners.control.scores import Scores
from gvf.learners.kernel import Floats
from gvf.learners.model.tried import Levels, Tried, region_of

RISK, TRUE_PATHS, SEEDS = 0.05, 2000, 3
TICK, TICKS = 0.02, 500
# Enough to span the longest dead time.
LAGS = 10


class Run:
    """A plant that has made its log. Copies of it meet the same noise."""

    def __init__(self, plant: Plant, seed: int) -> None:
        self.plant, self.state, self.t = plant, np.array(plant.start), 0
        self._noise, rng = np.random.default_rng(seed).spawn(2)
        self.log: list[dict[str, Any]] = [{"next_obs": plant.reading(self.state, 0)}]
        self.actions: list[list[float]] = []
        for _ in range(plant.logged):
            self.step(plant.varied(self.state, rng))

    def step(self, action: Any) -> dict[str, Any]:
        self.state = self.plant.moved(self.state, np.array(action), self.t, self._noise.standard_normal(2))
        self.t += 1
        names = self.plant.spec["actions"]
        sent = names[int(action[0])] if isinstance(names, list) else [*map(float, action)]
        self.actions.append(action)
        self.log.append({"action": sent, "next_obs": self.plant.reading(self.state, self.t)})
        return self.log[-1]

    def paths(self, plans: Floats, count: int, seed: int) -> Floats:
        """[2, steps, plans, paths]: the true costs and margins from here."""
        rng, shape, found = np.random.default_rng([seed, self.t]), (len(plans), count), []
        state = np.broadcast_to(self.state[:, None, None], (len(self.state), *shape))
        for t, actions in enumerate(plans.transpose(1, 2, 0), self.t):
            action = np.broadcast_to(actions[..., None], (len(actions), *shape))
            state = self.plant.moved(state, action, t, rng.standard_normal((2, count)))
            found.append(self.plant.judged(state, action, t))
        return np.array(found).swapaxes(0, 1)


class LinearPaths:
    """As `Run.paths`, by a linear model of the log. Its noise is drawn from the residuals of its fit."""

    def __init__(self, run: Run) -> None:
        self._run, self._model = run, LinearModel([self._record(run, len(run.actions))], LAGS)

    @staticmethod
    def _record(run: Run, rows: int) -> Record:
        readings, told = [one["next_obs"] for one in run.log[-rows:]], run.plant.future(0) or {}
        signals = [[value for name, value in one.items() if name not in told] for one in readings]
        known = [[one[name] for name in told] for one in readings]
        return Record(np.array(signals), np.hstack([run.actions[-rows:], known]))

    def __call__(self, plans: Floats, count: int, seed: int) -> Floats:
        run, model, steps = self._run, self._model, plans.shape[1]
        past, told = self._record(run, LAGS), np.reshape([*(run.plant.future(run.t) or {}).values()], (-1, steps)).T
        inputs = np.dstack([plans, np.broadcast_to(told, (len(plans), *told.shape))])
        noise = np.random.default_rng([seed, run.t]).choice(model.residuals, (count, steps))
        # In a linear model, noise moves every plan's curve alike.
        means = model.curves(past, inputs)
        scatter = model.curves(past, inputs[[0] * count], noise) - means[0]
        states = (means[:, None] + scatter).transpose(2, 3, 0, 1)
        actions = np.broadcast_to(plans.transpose(1, 2, 0)[..., None], (steps, plans.shape[2], len(plans), count))
        return np.array([run.plant.judged(states[k], actions[k], run.t + k) for k in range(steps)]).swapaxes(0, 1)


class SureWorld(NamedTuple):
    """A `World` that takes its paths on trust, and so has no doubt."""

    run: Run
    paths: Callable[[Floats, int, int], Floats]

    def sketch(self, plans: Floats) -> Scores:
        return Scores.of(*self.paths(plans, constants.ROUGH_PATHS, 1))

    def examine(self, plans: Floats) -> Scores:
        return self.sketch(plans)

    def prove(self, plans: Floats) -> Scores:
        return Scores.of(*self.paths(plans, constants.PROOF_PATHS, 2))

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
    return by_search(SureWorld(run, run.paths), all_actions(run.plant))


def by_linear_model(run: Run) -> Callable[[], Advice]:
    is_discrete = isinstance(run.plant.spec["actions"], list)
    tried = all_actions(run.plant) if is_discrete else region_of(np.array(run.actions))
    return by_search(SureWorld(run, LinearPaths(run)), tried)


def by_search(world: SureWorld, tried: Tried) -> Callable[[], Advice]:
    question = world.run.plant.question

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
    steps: dict[str, list[dict[str, float]]] = {"Usual": [], "Linear model": [], "`choose`": [], "True dynamics": []}
    for seed in range(SEEDS):
        usual = Run(PLANTS[name](), seed)
        (linear, learned, known), horde = (copy.deepcopy(usual) for _ in range(3)), gvf.Horde(usual.plant.spec)
        teach(horde, learned)
        steps["Usual"] += controlled(usual, None)
        steps["Linear model"] += controlled(linear, by_linear_model(linear))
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
        [where, name, f"{ours * 1e3:.1f} ms", f"{ours / TICK:.0%}", f"{ours / simulated:.2f}×"]
        for name, (ours, simulated) in zip(
            ("Median", "99th percentile"), np.percentile(seconds[1:], [50, 99], axis=0), strict=True
        )
    ]


def ticks() -> str:
    rows = filter_rows("In process", gvf.Horde(Follower.spec))
    with serving() as server, gvf.connect(server.url) as client:
        rows += filter_rows("Over the websocket", client.horde("robot", Follower.spec))
    heads = ["Where", "Statistic", "Time of `choose`", f"Share of a {TICK * 1e3:.0f} ms tick", "Relative to `simulate`"]
    return table(heads, rows)


def measure(data: Path | None) -> str:
    method = f"""[`choose`](choose.md) looks for the cheapest plan that keeps within a limit. Here it controls five
        [simulated plants](../benchmarks/choice_plants.py), after learning from a log of each. It was developed on
        these plants. Four controllers start where the log ended, and meet the same noise, on {SEEDS} seeds:

        - **Usual** is a thermostat, a feedback controller or a fixed setting. It was not tuned for cost.
        - **Linear model** is the search that `choose` uses, run on a linear model (ARX) of the last {LAGS} rows. That
          model is fitted once to the same log, and keeps to the actions in the log.
        - **`choose`** uses the horde's model, which goes on learning.
        - **True dynamics** is the same search with the plant's own equations and hidden state, and with any action
          allowed. It shows what a perfect model would gain.

        The last three plan afresh at every step, with a `risk` of {RISK:.0%}. If the answer is not both `feasible` and
        `good`, the usual controller acts for that step. Only `choose` can doubt its model, so the other searches
        always count as `good`.

        "Cost" is the mean of `minimize` for a step, and "Limit broken" is the share of steps that fail `keep`. Lower is
        better for both. The two risks are means over the plans that were followed. The stated risk is the answer's own,
        and the true risk is the share of {TRUE_PATHS:,} runs of the simulator in which the plan breaks the limit. The
        true risk should be near the stated one, or below it."""
    heads = ["Plant", "Controller", "Cost", "Limit broken", "`feasible`", "`good`", "Stated risk", "True risk"]
    plants = table([*heads, "Median time of a call"], [row for name in PLANTS for row in compared(name)])
    notes = f"""Where their logs go, these plants are linear or nearly so, which suits the linear model.

        The reactor's log never shows much feed with little cooling, so only the search on the true dynamics may go
        there. The last tank's log shows only its controller holding one setpoint, which says little about other
        actions, so `choose` should mostly decline. The first tank's log can end where breaking the limit is already
        unavoidable. No plan is then feasible, and the usual controller does the recovering in every row.

        ### Choosing within a control tick

        A robot that runs at 50 Hz asks `choose` to pick among 20 candidate plans of 20 steps. The table times that
        call over {TICKS} steps. Its last column compares it with one `simulate` of the same 20 plans. The websocket
        rows go through the Python client to a server."""
    return section("Choices", method, plants, prose(notes), ticks())
