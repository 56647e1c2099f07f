"""How right the default what-if answers are: on simulated plants with true rollouts, and on a real heater rig."""

from pathlib import Path

import numpy as np

import gvf
from benchmarks.harness import section, table
from benchmarks.what_if_tasks import TASKS, outcomes, run

CHECKPOINTS, PROBES, APART, ROLLOUTS = (5000, 30_000), 200, 10, 40
HEATERS, OVER, HELD = ("none", "second", "first", "both"), 30, 90


def transitions(task, seen, actions):
    names, known = list(task.spec["signals"]), task.spec["actions"]
    return [
        {
            "action": known[action] if isinstance(known, list) else [action],
            "next_obs": dict(zip(names, row, strict=True)),
        }
        for row, action in zip(seen.tolist(), actions, strict=True)
    ]


def scores(task, checkpoints=CHECKPOINTS, seed=0):
    """At each checkpoint: the error, the share of answers called good, and the share of outcomes in their intervals."""
    rng = np.random.default_rng(seed)
    states, seen, actions = run(task, checkpoints[-1] + PROBES * APART, rng)
    horde, moves, done = gvf.Horde(task.spec), transitions(task, seen, actions), 0
    for steps in checkpoints:
        for first in range(done, steps, 1000):
            horde.send(moves[first : first + 1000], reply="none")
        done, later = steps, moves[steps - 500 : steps + PROBES * APART]
        each = horde.send(later, stream=f"after-{steps}", learn=False, reply="each", detail=True)["each"][500::APART]
        value, low, high = (np.array([one["answer"][key] for one in each], float) for key in ("value", "low", "high"))
        returns = outcomes(task, states[steps : steps + PROBES * APART : APART], ROLLOUTS, rng)
        truth = returns.mean(1)
        covered = np.mean((low <= returns.T) & (high >= returns.T)) if np.isfinite(low).any() else None
        good = np.mean([one["answer"]["trust"] == "good" for one in each])
        yield np.sqrt(np.mean((value - truth) ** 2)) / truth.std(), good, covered


def rig_moves(log):
    taken = 2 * (log[:, 1] > 50) + (log[:, 2] > 50)
    return [
        {"action": HEATERS[action], "next_obs": {"t1": t1, "t2": t2}}
        for action, (t1, t2) in zip(np.roll(taken, 1), log[:, 3:5].tolist(), strict=True)
    ]


def held_rows(log):
    return [t for t in range(100, len(log) - HELD - 1) if (log[t : t + HELD, 1:3] == log[t, 1:3]).all()]


def rig(logs):
    """The RMSE of the answers and of the last reading, wherever the last run really held its heaters as asked."""
    horde = gvf.Horde({
        "signals": {"t1": {}, "t2": {}},
        "actions": list(HEATERS),
        "policies": {name: {"kind": "discrete", "probs": {name: 1}} for name in HEATERS},
        "gvfs": [{"name": name, "ask": {"average": "t1", "over": OVER}, "policy": name} for name in HEATERS],
    })  # fmt: skip
    for number, log in enumerate(logs):
        moves = rig_moves(log)
        each = horde.send(moves, stream=f"run-{number}", reply="each")["each"]
    rows = held_rows(log)
    weights = (1 - 1 / OVER) ** np.arange(HELD)
    truth = np.array([weights @ log[t + 1 : t + 1 + HELD, 3] for t in rows]) / weights.sum()
    answers = np.array([each[t][moves[t + 1]["action"]] for t in rows], float)
    return [np.sqrt(np.mean((guess - truth) ** 2)) for guess in (answers, log[rows, 3])]


def row(name):
    errors, good, covered = zip(*scores(TASKS[name]), strict=True)
    shares = (" / ".join("–" if share is None else f"{share:.0%}" for share in pair) for pair in (good, covered))
    return [name.capitalize(), " / ".join(f"{error:.2f}" for error in errors), *shares]


def measure(data: Path | None) -> str:
    method = """The default learner on the simulated plants of `benchmarks/what_if_tasks.py`, after 5,000 / 30,000
        steps, with one seed. An error is the RMSE against true rollouts over their spread, so the best constant
        scores 1. The learner was developed on these plants."""
    parts = [table(["Plant", "Error", "Called `good`", "Outcomes in the 90% interval"], map(row, TASKS))]
    if data:
        ours, last = rig([np.loadtxt(data / f"heater-{k}.csv", delimiter=",", skiprows=1) for k in (1, 2)])
        parts.append(
            "On a real two-heater TCLab rig, the coming average temperature with the heaters held is off by\n"
            f"{ours:.2f} °C, and the last reading by {last:.2f} °C. The outcome is cut off after {HELD} s and the\n"
            "question is not, which accounts for most of that. [Plans](#plans) compares like with like."
        )
    return section("What-if answers", method, *parts)
