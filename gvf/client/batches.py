"""A feed's batch as a request, and the reply as the answers to its pushes."""

import time
from typing import Any, NamedTuple

import msgpack

from gvf import wire
from gvf.client.backlog import BATCH_TRANSITIONS, Batch
from gvf.client.channel import Channel

_STALE_SECONDS = 5.0
"""Of older pushes only a stream's newest is answered, or the end of an outage would bring a flood of old answers."""
_REPLY_PREDICTIONS = 2**18
"""With more in one reply, a horde of many GVFs would pass the server's limit on `"reply": "each"`."""


class Answer(NamedTuple):
    stream: str
    predictions: dict[str, Any]
    pushed_at: float
    """On the monotonic clock."""


class Courier:
    """Delivers batches. A push is of `stream` unless it names another, and only `stream` is answered unless all are."""

    def __init__(self, channel: Channel, stream: str, answers_all: bool) -> None:
        self._channel, self._stream, self._answers_all = channel, stream, answers_all
        self.most_transitions = BATCH_TRANSITIONS

    def deliver(self, batch: Batch, run: str, deadline: float) -> list[Answer]:
        # With the feed's own stream last, the plain reply has its answer.
        batch = sorted(batch, key=lambda push: push.stream == self._stream)
        options, last = batch[0].options, len(batch) - 1
        request = {"run": run, "precision": "float64", "learn": options.learn}
        request |= {"detail": True} if options.detail else {}
        newest = {push.stream: k for k, push in enumerate(batch)}
        wanted, fresh_from = [last], time.monotonic() - _STALE_SECONDS
        if self._answers_all:
            wanted = [k for k, push in enumerate(batch) if push.time > fresh_from or k == newest[push.stream]]
        opening = request | {"stream": self._stream, "reply": "each" if len(wanted) > 1 else "last"}
        reply = self._channel.exchange(_frame(opening, batch), deadline)
        if self._answers_all:
            self.most_transitions = max(_REPLY_PREDICTIONS // max(len(reply.names), 1), 1)

        answers = []
        for k in wanted:
            push, source = batch[k], reply
            values = reply.each[k] if reply.each and k != last else reply.values
            if values is None and k == newest[push.stream]:  # It was a duplicate, because an earlier reply was lost.
                source = self._channel.exchange(_frame(request | {"stream": push.stream}, []), deadline)
                values = source.values
            if values is not None:
                answers.append(Answer(push.stream, source.named(values, source.legend), push.time))
        return answers


def _frame(request: dict[str, Any], batch: Batch) -> bytes:
    """The transitions are packed already, so the feed's thread barely takes the interpreter from the control loop."""
    opening = wire.pack(request | {"transitions": []})[:-1] + msgpack.Packer().pack_array_header(len(batch))
    return b"".join([opening, *(push.packed for push in batch)])
