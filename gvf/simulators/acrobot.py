"""An Acrobot, to be swung up by its elbow alone (Hachiya, Peters and Sugiyama, §4.3 and Table 1).

An action is the elbow's target angle, which a PD controller turns into torque. The equations of motion are those of
a two-link pendulum with no friction. The shoulder's angle is measured from the horizontal.
"""

import numpy as np

from gvf.simulators.control import GRAVITY, Floats, Task

_LENGTH = 0.3
_MASSES, _CENTROIDS, _INERTIAS = (6.4, 11.1), (0.15, 0.3), (0.048, 0.33)
_KP, _KD = 100.0, 15.0
_TICKS, _TICK_SECONDS = 40, 0.005
_WIDEST = 0.8 * np.pi

_UPPER = _INERTIAS[0] + _MASSES[0] * _CENTROIDS[0] ** 2 + _MASSES[1] * _LENGTH**2
_LOWER = _INERTIAS[1] + _MASSES[1] * _CENTROIDS[1] ** 2
_COUPLING = _MASSES[1] * _LENGTH * _CENTROIDS[1]
_UPPER_WEIGHT = GRAVITY * (_MASSES[0] * _CENTROIDS[0] + _MASSES[1] * _LENGTH)
_LOWER_WEIGHT = GRAVITY * _MASSES[1] * _CENTROIDS[1]


class Acrobot(Task):
    signals = ("shoulder", "elbow", "shoulder_speed", "elbow_speed")
    steps = 30

    def start(self, rng: np.random.Generator, episodes: int) -> Floats:
        return np.tile([-np.pi / 2, 0.0, 0.0, 0.0], (episodes, 1))

    def step(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """The reward is the energy of the upper link."""
        state, target = states.T, np.clip(actions[:, 0], -_WIDEST, _WIDEST)
        for _ in range(_TICKS):
            state = advance(state, _KP * (target - state[1]) - _KD * state[3])
        state[0] = (state[0] + 1.5 * np.pi) % (2 * np.pi) - 1.5 * np.pi
        height = _CENTROIDS[0] * (1 + np.sin(state[0]))
        return state.T, 0.5 * _INERTIAS[0] * state[2] ** 2 + _MASSES[0] * GRAVITY * height


def advance(state: Floats, torque: Floats) -> Floats:
    """One tick of [4, episodes] states, by the midpoint method. Only its targets keep the elbow within its range."""
    return state + _TICK_SECONDS * _rates(state + _TICK_SECONDS / 2 * _rates(state, torque), torque)


def _rates(state: Floats, torque: Floats) -> Floats:
    shoulder, elbow, shoulder_speed, elbow_speed = state
    along, across = _COUPLING * np.cos(elbow), _COUPLING * np.sin(elbow)
    whole, shared = _UPPER + _LOWER + 2 * along, _LOWER + along
    sag = _LOWER_WEIGHT * np.cos(shoulder + elbow)
    on_shoulder = across * elbow_speed * (2 * shoulder_speed + elbow_speed) - _UPPER_WEIGHT * np.cos(shoulder) - sag
    on_elbow = torque - across * shoulder_speed**2 - sag
    determinant = whole * _LOWER - shared**2
    accelerations = (_LOWER * on_shoulder - shared * on_elbow, whole * on_elbow - shared * on_shoulder)
    return np.array([shoulder_speed, elbow_speed, *(acceleration / determinant for acceleration in accelerations)])
