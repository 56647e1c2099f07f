"""Writes the stored hordes that every later release must open: `python -m tests.formats.generate NAME [HORDE...]`.

Run it for a new format or a new kind of state, to make NAME.tar.xz. Files of a format that is not yet released may be
written again, and the others never.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import gvf
from gvf.learners.kinds import LEARNERS
from gvf.snapshot import FORMAT
from tests.formats.answers import flattened
from tests.support.hordes import ROBOT, robot_transitions
from tests.support.processes import Redis, wait_for
from tests.support.stores import hosting, local_horde

_QUESTION = {"cumulant": "front", "gamma": "0 if bump else 0.9"}
_EXTRA = {"name": "extra", "cumulant": "left", "gamma": 0.5, "learner": {"kind": "td"}}


def specs():
    """A horde with every learner, one that leaves all it can to the defaults, and some with every other state."""
    defaults = [_QUESTION | {"name": "on"}, _QUESTION | {"name": "off", "policy": "straight"}]
    every = [_QUESTION | {"name": kind, "policy": "straight", "learner": {"kind": kind}} for kind in LEARNERS]
    features = [{"kind": "bias"}, {"kind": "tiles", "signals": ["front", "smooth"], "tilings": 2, "tiles": 2}]
    ahead = ROBOT["signals"] | {"left": ROBOT["signals"]["left"] | {"known_ahead": True}}
    asks = [
        {"average": "front", "over": "1s"},
        {"time_until": "bump"},
        {"value": "front", "in": "300ms"},
        {"chance": "bump", "within": "500ms"},
    ]
    others = [{"name": next(iter(ask)), "ask": ask} for ask in asks] + [_QUESTION | {"name": "q", "policy": "best"}]
    timed = {"features": [{"kind": "bias"}, {"kind": "raw", "signals": ["front"]}], "time": {"rate": 10}}
    policies = ROBOT["policies"] | {"best": {"kind": "greedy", "gvf": "q", "epsilon": 0.1}}
    plain = {key: value for key, value in ROBOT.items() if key != "features"}
    units, td = (
        {"kind": "ltu", "signals": ["front", "left"], "count": 12},
        [_QUESTION | {"name": "on", "learner": {"kind": "td"}}],
    )
    search = {"every": 5, "rate": 0.02, "maturity": 10}
    companions = search | {"tester": "trace", "adapt": {}, "gradient": {}}
    narrow = [one for one in every if one["name"] in ("gtd", "wis-td", "retrace", "lstd")]
    turning = plain["signals"] | {"left": {"range": [0, 5], "missing": "hold", "wraps": True, "unit": "m"}}
    what_ifs = [{"name": f"{next(iter(ask))} if", "ask": ask, "policy": "straight"} for ask in asks]
    heading = {"name": "heading", "ask": {"value": "left", "in": 2}}
    alarm = {"name": "alarm", "ask": {"time_until": 'prediction("on") > 10'}}
    return {
        "what-ifs": plain | {"signals": turning, "time": {"rate": 10}, "gvfs": [*defaults, *what_ifs, heading, alarm]},
        "model": ROBOT | {"signals": ahead, "features": features, "model": {}, "gvfs": td},
        "search": ROBOT | {"features": [units | {"search": search}], "gvfs": defaults},
        "companions": ROBOT | {"features": [units | {"search": companions}], "gvfs": td},
        "autostep": ROBOT | {"features": [units | {"search": search | {"tester": "step-size"}}], "gvfs": td},
        "float32": ROBOT | {"features": features, "precision": "float32", "gvfs": defaults + narrow},
        "every-learner": ROBOT | {"features": features, "gvfs": defaults + [_accepted(one) for one in every]},
        "defaults": plain | {"signals": ROBOT["signals"] | {"front": {}}, "gvfs": defaults},
        "asks": plain | timed | {"behavior": {"kind": "estimated"}, "policies": policies, "gvfs": defaults + others},
    }


def _accepted(one):
    try:
        gvf.Horde(ROBOT | {"gvfs": [one]})
    except gvf.InvalidInput:  # It learns on-policy only.
        return {key: value for key, value in one.items() if key != "policy"}
    return one


def observed(horde, going_on):
    """What a horde holds, and what it predicts as each stream goes on, which its traces decide."""
    info = horde.info()
    return {
        "steps": info["steps"],
        "seqs": {name: stream["seq"] for name, stream in info["streams"].items()},
        "weights": {known["name"]: horde.weights(known["name"]).tolist() for known in horde.gvfs()},
        "predictions": {stream: horde.predictions(stream) for stream in info["streams"]},
        "going_on": {stream: horde.send(going_on, stream=stream)["predictions"] for stream in info["streams"]},
        "in_detail": {stream: flattened(horde.predictions(stream, detail=True)) for stream in info["streams"]},
        "set_aside": info["set_aside"],
    }


def _live(registry, name, spec):
    registry.create(name, spec)
    runner, sent = registry.horde(name), {}

    def send(stream, count, last=None, **fields):
        first, sent[stream] = sent.get(stream, 0), sent.get(stream, 0) + count
        batch = [t | {"seq": seq} for seq, t in enumerate(robot_transitions(count, first + len(stream)), first)]
        batch[-1] |= last or {}
        runner.call(lambda engine: engine.learn({"stream": stream, "run": "one", "transitions": batch} | fields))

    # So many that the what-if learner's next fit falls after all that follows. Its rounding depends on the processor.
    send("idle", 400)
    failed = {"op": "set aside", "format": FORMAT, "error": "it raised", "entry": {"op": "reset", "gvf": "on"}}
    runner.call(lambda engine: [engine.state.apply(failed | {"id": key}) for key in ("kept", "given up")])
    for _ in range(2):
        for stream in ("default", "twin", "dropped"):
            send(stream, 20, {"terminated": stream == "twin"})
        registry.checkpoints.take(runner)
    # From here on there is only the journal, with entries of every kind.
    for change in (
        lambda engine: engine.update({"gvfs": [_EXTRA, _EXTRA | {"name": "removed"}]}, replace=False),
        lambda engine: engine.set_paused(True),
        lambda engine: engine.set_paused(False),
        lambda engine: engine.expire_streams(engine.state.streams["twin"].updated_at),
        lambda engine: engine.reset_gvf("on"),
        lambda engine: engine.remove_gvf("removed"),
        lambda engine: engine.drop_stream("dropped"),
        lambda engine: engine.settle(),
        lambda engine: engine._commit({"op": "discard set aside", "ids": ["given up"]}),
    ):
        runner.call(change)
        send("default", 4)
    if "model" in spec:
        runner.call(lambda engine: engine.begin_refit())
        wait_for(lambda: runner.call(lambda engine: engine.serve_awaited()), "the fit")
        send("default", 2, {"future": {"left": [0.5] * 20}})
    send("twin", 2, {"action": None})
    send("twin", 2, {"next_obs": {"front": 1, "left": "unavailable", "bump": 0}})
    send("twin", 3, learn=False)
    send("twin", 5, {"truncated": True})
    send("twin", 5, run="two")
    together = [t | {"stream": ("default", "new")[k % 2], "seq": 900 + k} for k, t in enumerate(robot_transitions(4))]
    runner.call(lambda engine: engine.learn({"transitions": together}))


def generate(folder, hordes):
    going_on = robot_transitions(5, seed=1)
    with tempfile.TemporaryDirectory() as name:
        work, expected = Path(name), {}
        redis = Redis(work, "--appendonly", "no").start()
        try:
            for url in (redis.url, f"sqlite:///{work}/store.db"):
                with hosting(url) as registry:
                    for horde in hordes:
                        _live(registry, horde, specs()[horde])
                        expected[horde] = observed(local_horde(registry, horde, work), going_on)
                        shutil.copy(work / "exported.gvf", folder / f"{horde}.gvf")
            redis.client.save()
        finally:
            redis.kill()
        for stored in ("store.db", "dump.rdb"):
            shutil.copy(work / stored, folder)
    (folder / "expected.json").write_text(json.dumps({"going_on": going_on, "hordes": expected}, allow_nan=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as unpacked:
        generate(Path(unpacked), sys.argv[2:] or specs())
        # The what-if learner's rows are mostly zeros.
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", unpacked)
