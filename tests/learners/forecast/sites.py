"""Hordes on the defaults that are fed a whole log, and logs with a rhythm."""

from typing import NamedTuple

import numpy as np

import gvf

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
MONDAY = 1704067200


class Said(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_good: np.ndarray
    reasons: list

    def holds(self, outcomes):
        """For the first answers, as many as there are outcomes."""
        return (self.low[: len(outcomes)] <= outcomes) & (outcomes <= self.high[: len(outcomes)])


def times(days, step=HOUR):
    return MONDAY + np.arange(0.0, days * DAY, step)


def office(wall, opens=8):
    hour, weekday = wall % DAY / HOUR, (wall - MONDAY) // DAY % 7
    return 20.0 + 80.0 * ((hour >= opens) & (hour < opens + 10) & (weekday < 5))


def sun(rng, t):
    clear = np.maximum(0.0, np.sin((t % DAY / HOUR - 6) / 12 * np.pi).round(6))
    return 4000 * clear * rng.uniform(0.5, 1, len(t))[((t - MONDAY) // DAY).astype(int)] * rng.normal(1, 0.08, len(t))


def site(*asks, known=(), clock=True, **spec):
    """Its GVFs are q0, q1 and so on."""
    signals = (
        {"x": {"missing": "hold"}} | ({"t": {}} if clock else {}) | {name: {"known_ahead": True} for name in known}
    )
    gvfs = [{"name": f"q{k}"} | (ask if "gamma" in ask else {"ask": ask}) for k, ask in enumerate(asks)]
    return gvf.Horde({"signals": signals, "gvfs": gvfs} | ({"time": "t"} if clock else {}) | spec)


def then(span):
    return {"value": "x", "in": span}


def moves_of(told=(), until=None, **columns):
    """The later rows of the `told` columns are their future, up to row `until`."""
    lists = {name: np.asarray(column, float).tolist() for name, column in columns.items()}
    moves = [{"next_obs": dict(zip(lists, row, strict=True))} for row in zip(*lists.values(), strict=True)]
    until = until or len(moves)
    for row in range(0, until if told else 0, 100):
        moves[row]["future"] = {name: lists[name][row + 1 : min(row + 300, until)] for name in told}
    return moves


def answers(horde, moves, **options):
    """A `Said` for each GVF."""
    batches = (moves[at : at + 5000] for at in range(0, len(moves), 5000))
    each = [one for batch in batches for one in horde.send(batch, reply="each", detail=True, **options)["each"]]
    return [
        Said(
            *(np.array([one[name][key] for one in each], float) for key in ("value", "low", "high")),
            np.array([one[name]["trust"] == "good" for one in each]),
            [one[name]["reason"] for one in each],
        )
        for name in each[0]
    ]


def discounted(x, gamma):
    """What follows each row. The last few are cut short."""
    sums = np.zeros(len(x))
    for t in range(len(x) - 2, -1, -1):
        sums[t] = x[t + 1] + gamma * sums[t + 1]
    return sums


def bytes_of(horde):
    return horde._engine.bytes_needed()
