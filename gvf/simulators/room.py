"""A robot in a room of 4 by 3 metres. A doorway in the east wall leads to a small hall, where a lamp hangs."""

import math
import random
from dataclasses import dataclass

Obs = dict[str, float]

TURNS = {"forward": 0.0, "left": math.pi / 6, "right": -math.pi / 6}
"""Every action turns the robot by this much, and then drives it one stride."""
RANGE_SENSORS = ("front", "front_left", "left", "back_left", "back", "back_right", "right", "front_right")
LIGHT_SENSORS = ("light_front", "light_left", "light_back", "light_right")
WIDTH, DEPTH, HALL_END = 4.0, 3.0, 4.8
LONGEST_RANGE = 5.0

_DOOR = (1.0, 2.0)
_LAMP = (4.5, 1.5)
_STRIDE, _RADIUS = 0.15, 0.15
_HEADING_NOISE, _RANGE_NOISE, _LIGHT_NOISE = 0.02, 0.01, 0.003
# A wall is where it stands on one axis, and from where to where it runs on the other.
_WALLS_ACROSS_X = ((0.0, 0.0, DEPTH), (WIDTH, 0.0, _DOOR[0]), (WIDTH, _DOOR[1], DEPTH), (HALL_END, *_DOOR))
_WALLS_ACROSS_Y = ((0.0, 0.0, WIDTH), (DEPTH, 0.0, WIDTH), (_DOOR[0], WIDTH, HALL_END), (_DOOR[1], WIDTH, HALL_END))


@dataclass
class Robot:
    noise: random.Random
    x: float = 1.0
    y: float = 1.0
    heading: float = 0.0
    bump: bool = False

    @property
    def outside(self) -> bool:
        return self.x > WIDTH

    def act(self, action: str) -> None:
        """A robot that meets a wall bumps, and scrapes along it."""
        self.heading = (self.heading + TURNS[action] + self.noise.gauss(0, _HEADING_NOISE)) % math.tau
        x, y = self.x + _STRIDE * math.cos(self.heading), self.y + _STRIDE * math.sin(self.heading)
        self.bump = not _is_free(x, y)
        self.x, self.y = next(at for at in ((x, y), (x, self.y), (self.x, y), (self.x, self.y)) if _is_free(*at))

    def sense(self) -> Obs:
        obs = {"x": self.x, "y": self.y, "heading": self.heading}
        obs |= {"bump": float(self.bump), "outside": float(self.outside)}
        for k, name in enumerate(RANGE_SENSORS):
            angle = self.heading + math.tau * k / len(RANGE_SENSORS)
            obs[name] = self._range(angle) + self.noise.gauss(0, _RANGE_NOISE)
        for k, name in enumerate(LIGHT_SENSORS):
            angle = self.heading + math.tau * k / len(LIGHT_SENSORS)
            obs[name] = self._light(angle) + self.noise.gauss(0, _LIGHT_NOISE)
        return obs

    def _range(self, angle: float) -> float:
        dx, dy = math.cos(angle), math.sin(angle)
        nearest = LONGEST_RANGE
        for walls, across, along, towards, aside in (
            (_WALLS_ACROSS_X, self.x, self.y, dx, dy),
            (_WALLS_ACROSS_Y, self.y, self.x, dy, dx),
        ):
            for place, start, end in walls if towards else ():
                distance = (place - across) / towards
                if 0 < distance < nearest and start <= along + distance * aside <= end:
                    nearest = distance
        return nearest

    def _light(self, angle: float) -> float:
        dx, dy = _LAMP[0] - self.x, _LAMP[1] - self.y
        facing = (1 + math.cos(math.atan2(dy, dx) - angle)) / 2
        return facing / (1 + (dx * dx + dy * dy) / 8)


def _is_free(x: float, y: float) -> bool:
    in_room = _RADIUS <= x <= WIDTH - _RADIUS and _RADIUS <= y <= DEPTH - _RADIUS
    return in_room or (_RADIUS <= x <= HALL_END - _RADIUS and _DOOR[0] + _RADIUS <= y <= _DOOR[1] - _RADIUS)
