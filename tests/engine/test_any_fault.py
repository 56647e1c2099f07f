"""Whatever a sensor or a clock does, every default answer is possible or null, and the horde recovers."""

import functools
import math

import numpy as np
import pytest

import gvf

BEFORE, AFTER, JUDGED = 1200, 2400, 500
QUESTIONS = {
    "sum": {"cumulant": "x", "gamma": 0.9},
    "sum until": {"cumulant": "x", "gamma": "0 if x > 22 else 0.95"},
    "total until": {"cumulant": "x", "gamma": "0 if y > 0.9 else 1"},
    "steps until": {"cumulant": 1, "gamma": "0 if x > 22 else 1"},
    "average": {"ask": {"average": "x", "over": "1s"}},
    "value": {"ask": {"value": "x", "in": "1s"}},
    "chance": {"ask": {"chance": "x > 22", "within": "1s"}},
    "time_until": {"ask": {"time_until": "x > 22"}},
    "heading": {"ask": {"value": "heading", "in": 5}},
}
SPEC = {
    "signals": {
        "x": {"missing": "hold"},
        "y": {"missing": "hold"},
        "heading": {"range": [0, 360], "wraps": True},
        "t": {},
    },
    "time": "t",
    "actions": ["slow", "fast"],
    "policies": {"hurry": {"kind": "discrete", "probs": {"slow": 0.2, "fast": 0.8}}},
}
X, Y, HEADING, T, ACTION = range(5)


def undisturbed(seed):
    """A wheel that turns at one of two speeds."""
    rng, k = np.random.default_rng(seed), np.arange(BEFORE + AFTER)
    action, noise = rng.integers(2, size=len(k)), rng.normal(0, 0.1, (2, len(k)))
    phase = np.cumsum(rng.normal(0.13 + 0.04 * action, 0.01))
    x, y = 20 + 3 * np.sin(phase) + noise[0], np.cos(phase) + noise[1]
    return np.c_[x, y, np.degrees(phase) % 360, 1.7e9 + 0.1 * k, action]


def answers(table, policy):
    spec = SPEC | {"gvfs": [{"name": name, "policy": policy} | question for name, question in QUESTIONS.items()]}
    transitions = [
        {"next_obs": dict(zip(SPEC["signals"], readings, strict=True)), "action": int(action)}
        for *readings, action in table.tolist()
    ]
    each = gvf.Horde(spec).send(transitions, reply="each")["each"]
    return dict(zip(QUESTIONS, np.array([list(answer.values()) for answer in each], float).T, strict=True))


@functools.cache
def twin(seed, policy):
    return answers(undisturbed(seed), policy)


def spikes(rng, run, column):
    run[rng.integers(len(run), size=2), column] = rng.choice([-1, 1], 2) * 10 ** rng.uniform(4, 300, 2)


def sentinels(rng, run, column):
    run[rng.random(len(run)) < 0.2, column] = rng.choice([65535, -999, 3.4e38, -1.7e308])


def stuck(rng, run, column):
    run[:, column] = rng.choice([65535, 4095, 0, run[0, column]])


def dropout(rng, run, column):
    run[:, column] = math.nan


def clock_jumps(rng, run, column):
    run[:, T] += rng.choice([-1.7e9, -30, 2e5, 1e12])


def change_of_scale(rng, run, column):
    run[:, column] *= rng.choice([1e-3, 57.3, 1e3, 1e6])


@pytest.mark.parametrize(
    ("policy", "seed"), [(None, 0), (None, 1), (None, 2), (None, 3), pytest.param("hurry", 0, marks=pytest.mark.long)]
)
@pytest.mark.parametrize("fault", [spikes, sentinels, stuck, dropout, clock_jumps, change_of_scale])
def test_answers_are_possible_and_come_back_to_the_twins(fault, seed, policy):
    rng, table = np.random.default_rng([seed, len(fault.__name__)]), undisturbed(seed // 2)
    fault(rng, table[BEFORE - rng.integers(40, 300) : BEFORE], column=seed % 2)
    got, want = answers(table, policy), twin(seed // 2, policy)

    # Spikes and sentinels are not to be believed, so they widen nothing.
    x = undisturbed(seed // 2)[:, X] if fault in (spikes, sentinels) else table[:, X]
    low, high = np.fmin.accumulate(x), np.fmax.accumulate(x)
    low, high = low - (high - low), high + (high - low)
    possible = {"average": (low, high), "value": (low, high), "sum": (10 * low, 10 * high), "chance": (0, 1)}
    possible |= {"sum until": (20 * np.minimum(low, 0), 20 * high), "heading": (0, 360)}
    possible |= {"total until": (np.minimum(low, 0) * BEFORE, high * BEFORE)}
    possible |= {"steps until": (0, 2 * BEFORE), "time_until": (0, 0.2 * BEFORE)}
    for name, (least, most) in possible.items():
        assert not ((got[name] < least) | (got[name] > most))[20:].any(), name

    gaps = {name: got[name][-JUDGED:] - want[name][-JUDGED:] for name in QUESTIONS}
    gaps["heading"] = (gaps["heading"] + 180) % 360 - 180
    shares = {name: np.abs(gap).mean() / want[name][-JUDGED:].std() for name, gap in gaps.items()}
    assert {name: share for name, share in shares.items() if not share < 0.15} == {}
