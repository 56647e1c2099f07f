"""A sender in the background, so that a control loop never waits for the network."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gvf.client.backlog import Options
from gvf.client.batches import Answer
from gvf.client.closing import STALL_SECONDS, call_at_exit, cancel_at_exit
from gvf.client.forks import ForkAware
from gvf.client.run import Run
from gvf.client.sender import Sender
from gvf.client.transport import Transport, check_seconds
from gvf.errors import GvfError, expected
from gvf.interface import Future, Obs
from gvf.limits import check_name

if TYPE_CHECKING:
    from typing import Self


class Feed(ForkAware):
    """A feed sends transitions in the background. `RemoteHorde.feed` returns one.

    Each push is counted as `pending` at first, and in the end as `acknowledged`, `dropped` or `refused`.
    """

    def __init__(
        self,
        transport: Transport,
        path: str,
        run: Run,
        stream: str,
        buffer: int,
        detail: bool,
        on_answer: Callable[[Answer], None] | None,
    ) -> None:
        if type(buffer) is not int or buffer < 1:
            raise expected("buffer", "a whole number of transitions, 1 or more", buffer)
        self.stream = check_name("stream", stream)
        self._transport, self._run, self._detail = transport, run, detail
        self._new_sender = functools.partial(Sender, transport, path, run, self.stream, buffer, on_answer)
        self._sender = self._new_sender()
        self._watch_for_forks()
        call_at_exit(self.close)
        self._sender.start()

    def push(
        self,
        next_obs: Obs,
        *,
        obs: Obs | None = None,
        action: Any = None,
        behavior_prob: float | None = None,
        reward: float | None = None,
        terminated: bool = False,
        truncated: bool = False,
        future: Future | None = None,
        stream: str | None = None,
        learn: bool = True,
        detail: bool = False,
    ) -> None:
        """Queue a copy of one transition, and return at once. The arguments are those of `step`."""
        stream = self.stream if stream is None else check_name("stream", stream)
        transition = {"obs": obs, "action": action, "behavior_prob": behavior_prob, "reward": reward}
        transition |= {"next_obs": next_obs, "terminated": terminated, "truncated": truncated}
        if future is not None:
            transition["future"] = future
        self._sender.push(stream, transition, Options(bool(learn), bool(detail or self._detail)))

    def skip(self, stream: str | None = None) -> None:
        """Say that readings were missed, so that the horde does not take the next push to follow the last one."""
        self._run.miss(self.stream if stream is None else check_name("stream", stream))

    @property
    def latest(self) -> dict[str, Any] | None:
        """The newest predictions for this feed's own stream, or None before the first answer."""
        return None if (answer := self._sender.answer) is None else answer.predictions

    @property
    def age(self) -> float:
        """How many seconds ago the reading behind `latest` was pushed. It is infinite before the first answer."""
        return math.inf if (answer := self._sender.answer) is None else time.monotonic() - answer.pushed_at

    @property
    def error(self) -> GvfError | None:
        """The error that is keeping some or all streams from being sent, or None if sending works."""
        return self._sender.error

    @property
    def refusal(self) -> GvfError | None:
        """What was wrong with the last transition that was refused."""
        return self._sender.refusal

    @property
    def pushed(self) -> int:
        """How many pushes there have been."""
        return self._sender.backlog.pushed

    @property
    def acknowledged(self) -> int:
        """How many pushes the server has taken."""
        return self._sender.backlog.acknowledged

    @property
    def dropped(self) -> int:
        """How many pushes were lost, because the buffer was full or the feed gave up on them, as when it closed."""
        return self._sender.backlog.dropped

    @property
    def refused(self) -> int:
        """How many pushes were refused as invalid."""
        return self._sender.backlog.refused

    @property
    def pending(self) -> int:
        """How many pushes are still waiting to be sent or answered."""
        return self._sender.backlog.pending

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until no push is pending, and return True. Return False if `timeout` seconds pass first.

        By default, `timeout` is the client's. An error that waiting will not mend, such as `Unauthorized`, is raised.
        """
        return self._sender.flush(self._transport.timeout if timeout is None else check_seconds("timeout", timeout))

    def close(self, timeout: float = STALL_SECONDS) -> None:
        """Send the pending pushes, and stop. If the server takes none for `timeout` seconds, the rest are dropped."""
        self._sender.close(timeout)
        cancel_at_exit(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _after_fork(self) -> None:
        parents, self._sender = self._sender, self._new_sender()
        self._sender.closing_since = parents.closing_since  # A closed feed stays closed.
        parents.abandon()
