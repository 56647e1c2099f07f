"""A what-if cannot use a `future`, so it says when one would change its answer."""

import numpy as np
import pytest

import gvf

ASKS = {
    "soon": {"value": "room", "in": 2},
    "later": {"value": "room", "in": 15},
    "cold": {"chance": "room < 12", "within": 15},
}


def heated(time):
    """The weather seldom changes, so it is 10 °C in most of the futures that the model expects."""
    spec = {
        "signals": {"room": {}, "outside": {"known_ahead": True}, "price": {"known_ahead": True}, "t": {}},
        "actions": ["rest", "heat"],
        "time": time,
        "policies": {"on": {"kind": "hold", "action": "heat"}},
        "gvfs": [{"name": name, "ask": ask, "policy": "on"} for name, ask in ASKS.items()],
    }
    horde, rng, room, transitions = gvf.Horde(spec), np.random.default_rng(0), 10.0, []
    for t, outside in enumerate(np.append(rng.uniform(0, 20, 14), 10).repeat(200).tolist()):
        heat = int(rng.random() < 0.5)
        room += 0.2 * (outside + 5 * heat - room) + rng.normal(0, 0.05)
        obs = {"room": room, "outside": outside, "price": rng.random(), "t": t}
        transitions.append({"action": ["rest", "heat"][heat], "next_obs": obs})
    horde.send(transitions[:-3], reply="none")
    horde.refit()
    return horde, transitions[-3:]


@pytest.mark.long
@pytest.mark.parametrize("time", [None, "t"], ids=["a list", "with times"])
def test_it_is_weak_only_where_the_future_would_change_it(time):
    horde, (first, second, third) = heated(time)

    def doubted(transition, **future):
        if time:
            times = (transition["next_obs"]["t"] + np.arange(1, 21)).tolist()
            future = {name: {"times": times, "values": values} for name, values in future.items()}
        answers = horde.step(transition["next_obs"], action=transition["action"], future=future, detail=True)
        assert {
            name: answer["trust"] for name, answer in horde.predict(transition["next_obs"], detail=True).items()
        } == {name: answer["trust"] for name, answer in answers.items()}
        return {name: "`future`" in answer["reason"] for name, answer in answers.items() if answer["trust"] != "good"}

    assert doubted(first, outside=[10.0] * 20, price=[0.0, 1.0] * 10) == {}
    assert doubted(second, outside=[10.0] * 5 + [2.0] * 15) == {"later": True, "cold": True}
    assert doubted(third, outside=[10.0] * 17 + [2.0] * 3) == {}
