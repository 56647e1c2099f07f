"""How right the default what-if answers are: on simulated plants with true rollouts, and on a real heater rig."""

import itertools
from pathlib import Path

import numpy as np

import gvf
from benchmarks import heater_rig
from benchmarks.harness import prose, section, table
from benchmarks.heater_rig import EVERY, HEATERS, HELD, LAGS, OVER
from benchmarks.linear_model import LinearModel, Record
from benchmarks.what_if_tasks import TASKS, outcomes, returns, run

CHECKPOINTS, PROBES, APART, ROLLOUTS = (5000, 30_000), 200, 10, 40
LINEAR_LAGS, LINEAR_ROWS = (2, 8, 30), 5000


def transitions(task, seen, actions):
    names, known = list(task.spec["signals"]), task.spec["actions"]
    return [
        {
            "action": known[action] if isinstance(known, list) else [action],
            "next_obs": dict(zip(names, row, strict=True)),
        }
        for row, action in zip(seen.tolist(), actions, strict=True)
    ]


def linear_answers(task, seen, actions, steps):
    """The probes' answers by each of several linear models, which are fitted to the first `steps` rows."""
    known = task.spec["actions"]

    def coded(taken):
        return np.eye(len(known))[taken] if isinstance(known, list) else np.reshape(taken, (-1, 1))

    log = Record(seen, coded(actions))
    plan = np.tile(coded(task.target(seen, np.random.default_rng(0))).mean(0), (1, task.horizon, 1))
    for lags, first in itertools.product(LINEAR_LAGS, {0, max(steps - LINEAR_ROWS, 0)}):
        model = LinearModel([log.rows(first, steps)], lags)
        curves = [model.curves(log.rows(0, t + 1), plan)[0] for t in range(steps, steps + PROBES * APART, APART)]
        yield returns(task, np.swapaxes(curves, 0, 1))


def scores(task, checkpoints=CHECKPOINTS, seed=0):
    """At each checkpoint: the best linear model's error, ours, the share called good, and the intervals' coverage."""
    rng = np.random.default_rng(seed)
    states, seen, actions = run(task, checkpoints[-1] + PROBES * APART, rng)
    horde, moves, done = gvf.Horde(task.spec), transitions(task, seen, actions), 0
    for steps in checkpoints:
        for first in range(done, steps, 1000):
            horde.send(moves[first : first + 1000], reply="none")
        done, later = steps, moves[steps - 500 : steps + PROBES * APART]
        each = horde.send(later, stream=f"after-{steps}", learn=False, reply="each", detail=True)["each"][500::APART]
        value, low, high = (np.array([one["answer"][key] for one in each], float) for key in ("value", "low", "high"))
        ends = outcomes(task, states[steps : steps + PROBES * APART : APART], ROLLOUTS, rng)
        truth = ends.mean(1)
        covered = np.mean((low <= ends.T) & (high >= ends.T)) if np.isfinite(low).any() else None
        good = np.mean([one["answer"]["trust"] == "good" for one in each])
        guesses = [value, *linear_answers(task, seen, actions, steps)]
        ours, *linear = np.sqrt(np.mean((guesses - truth) ** 2, axis=1)) / truth.std()
        yield min(linear), ours, good, covered


def on_rig(data):
    runs, asks = heater_rig.runs(data), [{"value": "t1", "in": HELD}, {"average": "t1", "over": OVER}]
    horde = gvf.Horde(heater_rig.SPEC | {
        "policies": {name: {"kind": "discrete", "probs": {name: 1}} for name in HEATERS},
        "gvfs": [{"name": f"{name} {k}", "ask": ask, "policy": name} for name in HEATERS for k, ask in enumerate(asks)],
    })  # fmt: skip
    for number, one in enumerate(runs):
        moves = heater_rig.transitions(one)
        each = horde.send(moves, stream=f"run-{number}", reply="each")["each"]
    rows = heater_rig.moments(runs[-1])
    answers = np.array([[each[t][f"{moves[t + 1]['action']} {k}"] for k in range(len(asks))] for t in rows], float)
    text = f"""### What-ifs on a real heater

        The TCLab rig has two heaters and two thermometers. Its heaters were switched at random in two runs of an hour,
        at one reading a second. The horde learns from the first run, and goes on learning through the second. Where
        the second run really left the heaters alone for the next {HELD} s, every {EVERY}th row is scored, which gives
        {len(rows)} overlapping cases. The default was developed with these runs.

        Two questions ask about the first thermometer, if the heaters stay as they are: its value in {HELD} s, and its
        `average` with `over: {OVER}`. The errors are RMSEs against what then happened, and lower is better. The linear
        model reads the last {LAGS} rows. Its refitted form has seen the same rows as the horde.

        The `average` looks further ahead than the {HELD} s for which its outcome is known, and that adds to the error
        of both the default and the linear models. [Plans](#plans-on-a-real-heater) are scored without this mismatch."""
    return [prose(text), heater_rig.compared(runs, "Default what-if", answers, steps=10 * OVER)]


def row(name):
    linear, ours, good, covered = zip(*scores(TASKS[name]), strict=True)
    errors = (" / ".join(f"{error:.2f}" for error in pair) for pair in (linear, ours))
    shares = (" / ".join("–" if share is None else f"{share:.0%}" for share in pair) for pair in (good, covered))
    return [name.capitalize(), *errors, *shares]


def measure(data: Path | None) -> str:
    method = f"""A [what-if](what-if.md) asks what would happen under another policy than the one that was followed.
        Each [simulated plant](../benchmarks/what_if_tasks.py) below has one such question. The true answer is found by
        running the simulator {ROLLOUTS} times under the other policy, from each of {PROBES} states that the horde has
        not learned from. The default was developed on these plants, and each is run with one seed.

        The error is the RMSE against the true answers, divided by their standard deviation. Lower is better, and the
        best constant answer scores 1. Each cell has two figures: after {CHECKPOINTS[0]:,} steps of learning, and after
        {CHECKPOINTS[1]:,}.

        The baseline is a linear model (ARX). It predicts each signal from the recent readings and actions by least
        squares, and is then run forward under the other policy. Several are fitted, on {min(LINEAR_LAGS)} to
        {max(LINEAR_LAGS)} past rows, and to either the whole log or its last {LINEAR_ROWS:,} rows. The table shows
        whichever turned out best, which favours the baseline. Braking, Range finders and Crowd ask about a collision,
        for which a linear model is a poor fit.

        The last two columns describe the default. They give the share of its answers whose `trust` was `good`, and
        the share of simulated outcomes that fell in its 90% interval. Braking asks for a chance, which has no
        interval."""
    heads = ["Plant", "Linear model's error", "Default's error", "Answers called `good`", "Outcomes in the interval"]
    return section("What-if answers", method, table(heads, map(row, TASKS)), *(on_rig(data) if data else []))
