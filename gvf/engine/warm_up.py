"""Loads kernels, and has them compiled if need be, so that no robot's step waits for either."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gvf.engine import needs
from gvf.errors import Unavailable
from gvf.learners.compiling import workers
from gvf.learners.compiling.workers import Job
from gvf.learners.kinds import DELAYED, LEARNERS

_rehearsed: set[Job] = set()
_local = threading.local()


class NotWarm(Unavailable):
    """To be tried again after `rehearse`."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        super().__init__("the learners that this spec needs are not loaded yet")
        self.jobs = jobs


def warm_up() -> None:
    """Every kernel, in float64."""
    layout = {"model": {}, "alarms": {}, "features": [{"kind": "ltu"}]}
    rehearse([*needs.COMMON, *needs.of_spec(layout, [*LEARNERS, DELAYED, needs.WAITS])])


def warm_up_common() -> None:
    rehearse(needs.COMMON)


def warm_up_for(layout: Mapping[str, Any], kinds: Iterable[str]) -> None:
    rehearse(needs.of_spec(layout, kinds))


def warm_up_learner(kind: str, precision: str) -> None:
    rehearse([needs.learner(kind, precision)] if kind in LEARNERS else [])


def rehearse(jobs: Iterable[Job]) -> None:
    new = [job for job in dict.fromkeys(jobs) if job not in _rehearsed]
    if new and getattr(_local, "never_waits", False):
        raise NotWarm(new)
    workers.expect(new)
    for job in new:
        job.run()
        workers.withdraw(job)
        _rehearsed.add(job)


@contextmanager
def never_waiting() -> Iterator[None]:
    """For a thread that steps wait for. In it, warming up raises `NotWarm` if there is anything to do."""
    _local.never_waits = True
    try:
        yield
    finally:
        _local.never_waits = False
