"""A stream's outlook, which stays on the shard that has the model while the server asks it about plans."""

import uuid
import weakref
from collections.abc import Callable
from typing import TypeVar

from gvf.learners.model.outlook import Outlook
from gvf.service.cluster.placement import MODEL
from gvf.service.cluster.shard import Shard
from gvf.service.cluster.shard_group import ShardGroup

_T = TypeVar("_T")


class HeldOutlook:
    """A `Consult`. If its shard is lost or moved, a call raises `WorkerLost`, and the request can be sent again."""

    def __init__(self, group: ShardGroup, stream: str) -> None:
        self._group, self._shard, self._key = group, group.shard_of(MODEL), uuid.uuid4().hex
        weakref.finalize(self, group.each, Shard.release_outlook, {self._shard: (self._key,)}).atexit = False
        group.each(Shard.hold_outlook, {self._shard: (self._key, stream)}).result()

    def __call__(self, question: Callable[[Outlook], _T]) -> _T:
        answer: _T = self._group.each(Shard.consult, {self._shard: (self._key, question)}).result()[0]
        return answer
