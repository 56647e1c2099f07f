"""The alarms that a ROS bridge has to publish. They outlast its connections, and belong to their event loop."""

from collections import deque

from gvf.api.bridges.alarms import AlarmsOn
from gvf.client.alarms import Alarm

_MOST_UNSENT = 10_000


class RosAlarms:
    def __init__(self) -> None:
        self.on = AlarmsOn()
        self.unsent: deque[Alarm] = deque(maxlen=_MOST_UNSENT)
        self.is_in_use = False
        """Whether the horde is known to have `alarms` in its spec."""

    def take(self, alarms: list[Alarm]) -> None:
        self.is_in_use = True
        self.unsent.extend(alarms)
        self.on.take(alarms)
