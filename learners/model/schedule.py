"""When the model is fitted. All times are counts of stored rows, so that answers depend on the data alone.

The fit that starts when n rows have been stored is served from row n + span, where the next one starts. The step that
gets there waits for it if need be. A fit's work is in proportion to its span, so it costs about the same at each step.
"""

from gvf.learners.kernel import in_place_kernel, part
from gvf.learners.model import constants
from gvf.learners.records import Record, Records


class Turn(Record):
    """A fit, by when it started. A span of 0 stands for none."""

    started: int
    span: int


class Schedule(Record):
    stored: int
    """How many rows have been stored, in all."""
    offered: int
    """How many steps all streams have sent to be learned from, whether they were stored or not."""
    fits: int
    """How many have been served."""
    coming: Turn
    """The fit that is to be served next."""
    finished: Turn
    """The one whose results are kept. They count only while it is the `coming` one."""
    finished_window: int
    served: Turn
    window: int
    """For how many rows the served fit found the plant to be as it is now, or 0 if it saw no change."""
    alarm: int
    """When the monitor last found a stream that is learned from to be unlike the served fit, or 0."""
    is_awaited: bool
    """Someone waits for the coming fit, so it may be served as soon as it has finished, by an entry of the journal."""


def longest_service() -> int:
    """The most rows that can come between a fit's start and the end of its use.

    They are its own span, the next fit's, and those of hurried fits, of which each is shorter than the last by a third.
    A step may also store one row more than was due, for which the least span is room enough.
    """
    return 4 * constants.MOST_SPAN + constants.LEAST_SPAN


@part
def due_at(schedule: Schedule) -> int:
    coming = schedule.coming
    return coming.started + coming.span if coming.span else constants.FIRST_ROWS


def has_finished(schedule: Schedule) -> bool:
    coming, finished = schedule.coming, schedule.finished
    return finished.started == coming.started and 0 < finished.span == coming.span


def effort(turn: Turn) -> int:
    """For how many steps a fit may work."""
    return min(_usual_span(turn.started), constants.MOST_EFFORT * turn.span)


def start_next(schedule: Schedule, extra_span: int) -> None:
    """While the plant keeps changing, fits come sooner. `extra_span` is what the model's clients need."""
    trusted_rows = 0 if schedule.alarm else schedule.window or schedule.stored
    span = min(
        _usual_span(schedule.stored),
        max(_usual_span(trusted_rows), constants.MOST_SPAN // constants.HURRY),
        constants.SPAN_GROWTH * schedule.coming.span or constants.LEAST_SPAN,
    )
    schedule.coming.started = schedule.stored
    schedule.coming.span = _with_extra(span, extra_span, schedule.stored)
    schedule.is_awaited = False


def start_now(schedule: Schedule, extra_span: int) -> None:
    """Replaces the coming fit by one to all the rows so far, which is awaited."""
    span = _with_extra(_usual_span(schedule.stored), extra_span, schedule.stored)
    if schedule.served.span:  # The rows of the fit in use must outlast it.
        span = min(span, schedule.served.started + longest_service() - constants.LEAST_SPAN - schedule.stored)
    schedule.coming.started = schedule.stored
    schedule.coming.span = max(span, 1)
    schedule.is_awaited = True


def hurry(schedule: Schedule, extra_span: int) -> bool:
    """Replaces the coming fit by one that is served sooner, and says if it did. Hurrying again does not put it off."""
    span = max(_usual_span(schedule.stored) // constants.HURRY, constants.LEAST_SPAN)
    span = _with_extra(span, extra_span, schedule.stored)
    if schedule.coming.span <= constants.WORTH_HURRYING * span:
        return False
    schedule.coming.started = schedule.stored
    schedule.coming.span = span
    return True


@in_place_kernel
def bound(schedules: Records, most_span: int) -> None:
    """Changes only a schedule from a damaged snapshot, under which fits could start without end, or never."""
    schedule = schedules[0]
    schedule.stored = min(max(schedule.stored, 0), constants.MOST_STORED)
    schedule.alarm = min(max(schedule.alarm, 0), schedule.stored)
    _bound_turn(schedule.coming, schedule.stored, most_span)
    _bound_turn(schedule.served, schedule.stored, most_span)


@part
def _bound_turn(turn: Turn, stored: int, most_span: int) -> None:
    turn.started = min(max(turn.started, 0), stored)
    turn.span = min(max(turn.span, 0), most_span)


def _with_extra(span: int, extra_span: int, rows: int) -> int:
    """Early on there is less to spare, or a horde with many policies would have no answer for long."""
    return int(min(span + min(extra_span, rows // constants.EARLY_ROWS_PER_SPAN), constants.MOST_SPAN))


def _usual_span(rows: int) -> int:
    early = min(rows // constants.EARLY_ROWS_PER_SPAN, constants.EARLY_SPAN)
    span = max(rows // constants.ROWS_PER_SPAN, early, constants.LEAST_SPAN)
    return int(min(span, constants.MOST_SPAN))
