"""The demo robot: its answers against the simulator's truth, and its command."""

import dataclasses
import itertools
import math
import random

import httpx
import numpy as np
import pytest

import gvf
from gvf.simulators.room import Robot
from gvf.simulators.wanderer import SPEC, wander
from tests.support.demo import Demo
from tests.support.processes import wait_for

A_MINUTE = 3600


def straight(robot, obs):
    return "forward"


def leave(robot, obs):
    if robot.noise.random() < (0.4 if obs["front"] < 0.8 else 0.8):
        return "forward"
    return "left" if obs["light_left"] > obs["light_right"] else "right"


def rollout(start, obs, policy, until):
    """The steps of a copy of the robot that really follows the policy."""
    robot = dataclasses.replace(start)
    for steps in itertools.count(1):
        robot.act(policy(robot, obs))
        obs = robot.sense()
        if obs[until]:
            return steps
    return None


def learned(steps, names, seed=0):
    """With only these of the demo's GVFs."""
    horde = gvf.Horde(SPEC | {"gvfs": [known for known in SPEC["gvfs"] if known["name"] in names]})
    horde.send(list(itertools.islice(wander(Robot(random.Random(seed))), steps)), reply="none")
    return horde


def test_the_sensors_see_the_room():
    obs = Robot(random.Random(0), x=1.0, y=1.2, heading=0.0).sense()
    want = {"front": 3.8, "left": 1.8, "back": 1.0, "right": 1.2, "back_right": math.sqrt(2)}
    assert {name: obs[name] for name in want} == pytest.approx(want, abs=0.04)
    assert obs["light_front"] > obs["light_left"] > obs["light_right"] > obs["light_back"]


def test_the_light_ahead_is_learned_within_a_minute():
    assert learned(A_MINUTE, ["light_ahead"]).gvf("light_ahead")["stats"]["relative_error"] < 0.5


def test_what_if_answers_match_rollouts_of_their_policies():
    names = ["steps_to_bump", "steps_to_leave"]
    hordes, robot = [learned(A_MINUTE, names, seed) for seed in range(3)], Robot(random.Random(1))
    truths, answers = [], []
    for transition in itertools.islice(wander(robot), 50, 5050, 50):
        obs = transition["next_obs"]
        to_bump = np.mean([rollout(robot, obs, straight, "bump") for _ in range(4)])
        truths.append([to_bump, np.mean([rollout(robot, obs, leave, "outside") for _ in range(16)])])
        answers.append([list(horde.predict(obs, gvfs=names, stream="probe").values()) for horde in hordes])
    # As a share of the error of the best constant answer. The truths' own sampling noise is part of it.
    misses = np.array(answers) - np.array(truths)[:, None]
    errors = np.sqrt(np.mean(misses**2, axis=0)) / np.std(truths, axis=0)
    # The robot seldom leaves the room, so one run's error depends much on luck.
    assert (np.median(errors, axis=0) < [0.35, 0.5]).all(), errors


def test_the_demo_serves_and_learns_and_leaves_nothing_behind(tmp_path, owned):
    demo = owned(Demo(tmp_path, "--port", "0"))
    url = demo.dashboard()
    assert "<title>gvf-server" in httpx.get(url, trust_env=False).text
    with gvf.connect(url) as client:
        horde = client.horde("demo")
        wait_for(lambda: horde.info()["steps"] > 30, "the robot's steps")
        assert len(horde.gvfs()) > 200
        assert {(known["status"], known["stats"]["skipped"]) for known in horde.gvfs()} == {("learning", 0)}
    demo.stop()
    assert (demo.process.returncode, "Traceback" in demo.printed, list(demo.scratch.iterdir())) == (0, False, [])
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False)


def test_a_taken_port_is_named_and_its_server_is_left_alone(tmp_path, owned, server, client):
    demo = owned(Demo(tmp_path, "--port", str(server.port)))
    assert demo.process.wait(60) == 2
    assert f"cannot listen on 127.0.0.1:{server.port}" in demo.printed
    assert "demo" not in client.hordes()
