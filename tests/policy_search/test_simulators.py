"""The simulators, against physics worked out by other means."""

import subprocess
import sys

import numpy as np
import pytest

import gvf
from gvf.simulators import acrobot
from gvf.simulators.ball import Ball
from gvf.simulators.tray import RADIUS, Tray
from tests.project.test_docs import blocks
from tests.support import ROOT


def test_the_ball_follows_the_papers_equations_up_to_the_steepest_angle():
    arrived, reward = Ball().step(np.array([[1.0, 0.6]]), np.array([[3.0]]))
    v = 0.6 + 0.05 * (-0.002 - 9.8 * 0.5**0.5)
    np.testing.assert_allclose(arrived, [[1 + 0.05 * v, v]])
    np.testing.assert_allclose(reward, np.exp(-((1 + 0.05 * v) ** 2 + v**2 / 2 + 0.1 * (np.pi / 4) ** 2) / 2))


def test_the_trays_joints_reach_their_targets_and_the_ball_rolls_downhill_to_the_rim():
    states, target = np.zeros((1, 10)), np.array([[0.1, -0.05]])
    for _ in range(20):
        states, _ = Tray().step(states, target)
        np.testing.assert_allclose(states[:, 4:6], target, atol=2e-3)
    downhill = -np.sin(target)
    np.testing.assert_allclose(states[:, :2], RADIUS * downhill / np.linalg.norm(downhill), atol=1e-3)


def test_the_acrobot_gains_the_energy_that_its_motor_gives():
    def energy(shoulder, elbow, shoulder_speed, elbow_speed):
        """Of each link as a rigid body, with the numbers of Table 1."""
        upper, lower = np.exp(1j * shoulder), np.exp(1j * (shoulder + elbow))
        turning = shoulder_speed + elbow_speed
        kinetic = (0.048 + 6.4 * 0.15**2) * shoulder_speed**2 + 0.33 * turning**2
        kinetic += 11.1 * abs(0.3 * upper * shoulder_speed + 0.3 * lower * turning) ** 2
        return kinetic / 2 + 9.8 * (6.4 * 0.15 * upper + 11.1 * 0.3 * (upper + lower)).imag

    state = start = np.array([-0.3, 0.8, 1.0, -2.0])
    for _ in range(100):
        state = acrobot.advance(state, 5.0)
    assert abs(state[1] - start[1]) > 0.3
    assert energy(*state) - energy(*start) == pytest.approx(5.0 * (state[1] - start[1]), abs=0.05)


@pytest.mark.parametrize("task", [Ball(), Tray(), acrobot.Acrobot()], ids=lambda task: type(task).__name__)
def test_a_horde_can_search_on_each(task):
    horde, rng = gvf.Horde(task.spec(std=0.1, method="niw", horizon=10)), np.random.default_rng(0)
    horde.send(task.episode(lambda obs: horde.act("control", obs), rng))
    assert horde.improve("control")["episodes"] == task.steps // 10
    assert np.shape(horde.policy("control")["weights"]) == (task.dimensions, 1 + len(task.signals))


def test_the_cart_pole_example_runs_against_a_server(server):
    example = ROOT / "examples/cart_pole.py"
    printed = subprocess.check_output([sys.executable, example, "--url", server.url, "--iterations", "1"], text=True)
    with gvf.connect(server.url) as client:
        earned = client.horde("cart-pole").policy("balance")["versions"][0]["return"]
    assert (printed.startswith("version 0: "), earned["episodes"]) == (True, 10)


def test_the_manuals_example_runs(capsys):
    exec(blocks("docs/policy-search.md", "python")[0], {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("version 10: estimated return ")
