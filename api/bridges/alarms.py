"""A horde's alarms on their way to a bridge's source."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from gvf.client import RemoteHorde
from gvf.client.alarms import Alarm, AlarmNews, identity
from gvf.client.forks import start_thread
from gvf.errors import GvfError, InvalidInput, NotFound

# A horde may be given alarms while its bridge runs. None is lost in this time, since the next list has it.
_RETRY_SECONDS = 2.0
_LOOK_SECONDS = 0.25


class AlarmsOn:
    """By stream."""

    def __init__(self) -> None:
        self.streams: dict[str, dict[tuple[int, float], Alarm]] = {}

    def take(self, alarms: Iterable[Alarm]) -> list[str]:
        """Gives the streams that these are of."""
        changed: dict[str, None] = {}
        for alarm in alarms:
            own = self.streams.setdefault(stream := alarm["stream"], {})
            own[identity(alarm)], changed[stream] = alarm, None
            if alarm["ending"] is not None:
                del own[identity(alarm)]
            if not own:
                del self.streams[stream]
        return list(changed)

    def message(self, stream: str) -> dict[str, Any]:
        return {"stream": stream, "alarms": list(self.streams.get(stream, {}).values())}


class AlarmRelay:
    """Follows one stream's alarms, or all streams', in a thread of its own, and outlasts the server and the horde.

    `publish` gets those that have begun, changed or ended. It is not called until the horde's spec has `alarms`.
    """

    def __init__(self, horde: RemoteHorde, stream: str | None, publish: Callable[[list[Alarm]], None]) -> None:
        self._horde, self._stream, self._publish = horde, stream, publish
        self._news, self._stop = AlarmNews(), threading.Event()

    def start(self, listed: list[Alarm] | None) -> None:
        """`listed` is from before the bridge's first step, so that no alarm of its own is taken for an old one."""
        if listed is None:
            self._news.in_list([])
        else:
            self._take_list(listed)
        start_thread(self._keep_following, "gvf-alarms")

    def stop(self) -> None:
        self._stop.set()

    def _keep_following(self) -> None:
        while not self._stop.is_set():
            try:
                self._follow()
            except (InvalidInput, NotFound):  # The spec has no alarms, or the horde has been deleted.
                if gone := self._news.in_list([]):
                    self._publish(gone)
            except GvfError:  # The feed meets the same trouble, and reports it.
                pass
            self._stop.wait(_RETRY_SECONDS)

    def _follow(self) -> None:
        with self._horde.subscribe_alarms(self._stream) as alarms:
            # A new subscription does not tell of those that have ended since the last one did.
            self._take_list(self._horde.alarms())
            while not self._stop.is_set():
                if alarms.wait(_LOOK_SECONDS):
                    if (alarm := alarms.get(0)) is None:
                        return
                    self._publish(self._news.in_changes([alarm]))

    def _take_list(self, listed: list[Alarm]) -> None:
        self._publish(self._news.in_list([alarm for alarm in listed if self._stream in (None, alarm["stream"])]))
