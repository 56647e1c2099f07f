"""A ball on a tray that tilts on two axes, standing in for the robot arm of Hachiya, Peters and Sugiyama, §4.2.

The paper's are the tray's radius, the rewards, the starts and the two control loops: an action is each joint's target
angle, which a PD controller tracks along a straight ramp. The joints and their gains are ours, and so is the rim.
"""

import numpy as np

from gvf.simulators.control import GRAVITY, Floats, Task

RADIUS = 0.24
_TICKS, _TICK_SECONDS = 100, 0.002
_INERTIA, _KP, _KD = 0.05, 200.0, 5.0
_STEEPEST = 0.5
# A solid ball spends two sevenths of its energy on turning.
_ROLLING, _DRAG = 5 / 7, 0.1


class Tray(Task):
    """A state is the ball's position and velocity, then the joints' angles, speeds and last targets, each by axis."""

    signals = ("x_roll", "x_pitch", "v_roll", "v_pitch")
    dimensions = 2
    steps = 20

    def start(self, rng: np.random.Generator, episodes: int) -> Floats:
        return np.column_stack([rng.uniform(-0.05, 0.05, (episodes, 2)), np.zeros((episodes, 8))])

    def step(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """The reward is the sum of the two axes'."""
        x, v, angle, speed, last = np.split(states, 5, axis=1)
        target = np.clip(actions, -_STEEPEST, _STEEPEST)
        ramp = (target - last) / (_TICKS * _TICK_SECONDS)
        for tick in range(1, _TICKS + 1):
            torque = _KP * (last + tick * _TICK_SECONDS * ramp - angle) + _KD * (ramp - speed)
            speed = speed + _TICK_SECONDS * torque / _INERTIA
            angle = angle + _TICK_SECONDS * speed
            v = v + _TICK_SECONDS * (-_ROLLING * GRAVITY * np.sin(angle) - _DRAG * v)
            x, v = _within_rim(x + _TICK_SECONDS * v, v)
        arrived = np.hstack([x, v, angle, speed, target])
        return arrived, axis_rewards(arrived).sum(axis=1)


def axis_rewards(arrived: Floats) -> Floats:
    """[episodes, 2], for the step that led to these states."""
    x, v, _, _, target = np.split(arrived, 5, axis=1)
    return np.exp(-(5 * x**2 + v**2 + target**2) / (2 * (RADIUS / 2) ** 2))


def _within_rim(x: Floats, v: Floats) -> tuple[Floats, Floats]:
    """A ball that meets the rim loses its outward speed."""
    distance = np.hypot(x[:, :1], x[:, 1:])
    outward = x / np.maximum(distance, RADIUS)
    escaping = np.maximum((v * outward).sum(axis=1, keepdims=True), 0.0) * (distance > RADIUS)
    return np.where(distance > RADIUS, RADIUS * outward, x), v - escaping * outward
