"""What a stream keeps for its `timetable`."""

from collections.abc import Sequence

from gvf.learners.events import constants
from gvf.learners.events.constants import RULES
from gvf.learners.events.tables import Phases
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Record, array
from gvf.learners.scoring.intervals import Tails


class Diary(Record):
    """When the event has held. Its times are Unix times."""

    has_begun: bool
    latest: float
    span: float
    """The time of its last reading, and how many seconds it reaches back from that."""
    hours: Indices = array(constants.DIARY_HOURS)
    """A ring, with a bit for each minute."""


class RuleRecord(Record):
    """Fading sums over the states for which one of `RULES` had a wait, each weighed by the days that it stands for."""

    days: float
    loss: float
    untimed_loss: float
    """Of the rule's relative error, and that of the answer before the timetable had its share."""
    outcome: float
    error: float
    answer_error: float
    """Of the rule's absolute error, and the answer's."""
    squared_gains: float
    """Of the square of each wait's part in the difference of those two."""


class Timetable(Record):
    """For one GVF and one stream, once that has a time and long waits."""

    diary: Diary
    pace: float = 1.0
    """How much of the cumulant comes in a second, or 0 where waits are discounted."""
    phases: Phases
    records: Sequence[RuleRecord] = array(len(RULES))
    share_losses: Floats = array(len(RULES), len(constants.DISAGREEMENTS) + 1, len(constants.SHARES))
    """Likewise, the loss of the answer had each rule had each share, for each way in which the two differed."""
    tails: Sequence[Tails] = array(constants.DAY_PARTS)
    untimed_tails: Sequence[Tails] = array(constants.DAY_PARTS)
    """For each part of the day: of the answers that it had a share in, and on top of the GVF's for the others."""
    missed: float
    """The share of the latest answers that were far outside their intervals."""
    found: Floats = array(max(most for _, most, _ in RULES))
    """Room to find a median in."""
