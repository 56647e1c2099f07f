"""What is news in a server's lists of alarms, to one who follows them through lost connections."""

import time
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

Alarm = dict[str, Any]
# More than a server lists, or an old alarm would be news again at each connection.
_ENDED_KEPT = 2000


def identity(alarm: Alarm) -> tuple[int, float]:
    """An id alone is not enough, since a horde that is made anew or restored gives the same ids again."""
    return alarm["id"], alarm["started_at"]


class AlarmNews:
    def __init__(self) -> None:
        self._on: dict[tuple[int, float], Alarm] = {}
        self._ended: OrderedDict[tuple[int, float], None] = OrderedDict()
        self._has_listed = False

    def in_list(self, alarms: list[Alarm]) -> list[Alarm]:
        """Takes all that the horde has. Those that had ended before the first list are no news.

        One that was on and is not listed has gone with its horde, or ended too long ago. It ends as `dropped`.
        """
        listed, ending = set(map(identity, alarms)), {"ended_at": time.time(), "ending": "dropped"}
        gone = [self._on.pop(key) | ending for key in list(self._on) if key not in listed]
        news, is_first, self._has_listed = self.in_changes(alarms), not self._has_listed, True
        return gone + [alarm for alarm in news if alarm["ending"] is None or not is_first]

    def in_changes(self, alarms: Iterable[Alarm]) -> list[Alarm]:
        news = []
        for alarm in alarms:
            key = identity(alarm)
            if alarm["ending"] is None and alarm != self._on.get(key):
                self._ended.pop(key, None)  # A snapshot may have brought it back.
                self._on[key] = dict(alarm)
                news.append(alarm)
            elif alarm["ending"] is not None and key not in self._ended:
                self._on.pop(key, None)
                self._ended[key] = None
                news.append(alarm)
        while len(self._ended) > _ENDED_KEPT:
            self._ended.popitem(last=False)
        return news
