"""A stream's own rhythm: the waits that followed the same time on earlier days, as an answer and as a yardstick.

Each *rule* takes the median over some of those days, and the one that has lately erred least gives the *expected* wait.
That is an input of the trees. But their answer comes in steps, and is the same for all streams, so the expected wait
also takes a share of the answer itself. The share is learned for each way in which the two can differ: the timetable
may be the better at the very minute, while only the readings tell that today is a holiday.

A stream has a timetable only from the step at which it `wants_timetable`, so a robot, or one with no stamps, has none.
"""

import math

from gvf.learners.chunk import DOUBT, HIGH, LOW
from gvf.learners.events import constants
from gvf.learners.events.constants import DAY_PARTS, DISAGREEMENTS, RULES, SHARES
from gvf.learners.events.diary import note, wait_days_ago
from gvf.learners.events.forest import ask_forest
from gvf.learners.events.inputs import BY_RULE, EXPECTED, TIME_OF_DAY, TIME_OF_WEEK, UNTIMED, WAITED
from gvf.learners.events.losses import deviance, relative_error
from gvf.learners.events.phases import add_wait, is_weekly
from gvf.learners.events.tables import GvfState, History, Pending, Prediction, Queue, Sources
from gvf.learners.events.timetable_tables import RuleRecord, Timetable
from gvf.learners.kernel import Floats, flushed, part
from gvf.learners.local_time import DAY, WEEK, WORKING_DAYS, local_time
from gvf.learners.records import Records
from gvf.learners.scoring import doubts
from gvf.learners.scoring.intervals import calibrate_tails, reach_of_tails

_NAIVE_RULES = 2
"""The first rules, which are yesterday's wait and last week's."""
_AGREEING = len(DISAGREEMENTS) // 2


@part
def wants_timetable(history: History, gvf: GvfState, time: float, gamma: float) -> bool:
    """For a step to a state with this time. It changes nothing, so the step can wait for the array to be made."""
    is_long = history.has_state and time - history.wait_began >= constants.SHORTEST_TIMED_WAIT
    is_of_use = (is_long and not 0.0 < gamma < 1.0) or _relies_on_rhythms(gvf)
    return bool(history.keeps_timetable or (is_of_use and abs(time) < constants.LATEST_TIME))


@part
def time_wait(history: History, time: float, gamma: float) -> None:
    """Takes a step, before the stream has moved."""
    if gamma != 1.0 or not history.has_state:
        history.wait_began = constants.HUGE
    if abs(time) < constants.LATEST_TIME:
        history.wait_began = min(history.wait_began, time)


@part
def keep_pace(table: Timetable, gvf: GvfState, time: float, cumulant: float, gamma: float) -> None:
    """Takes a step from the diary's latest state."""
    gvf.latest_time = time if abs(time) < constants.LATEST_TIME else gvf.latest_time
    if 0.0 < gamma < 1.0:
        table.pace = 0.0  # A discounted wait is no time that the diary could tell.
    elif gamma == 1.0 and time > table.diary.latest:
        table.pace = min(cumulant / (time - table.diary.latest), constants.HUGE)
    gvf.pace = table.pace


@part
def do_trees_see_clock(gvf: GvfState, has_own_rhythm: bool) -> bool:
    return bool(has_own_rhythm or gvf.phases.has_rhythm) and _is_day_remembered(gvf)


@part
def read_clock(gvf: GvfState, trees: Records, inputs: Floats, time: float, sources: Sources) -> None:
    """Gives a state the inputs that come from the clock, as they are with no timetable."""
    added = inputs[sources.added :]
    for k in range(EXPECTED, UNTIMED + 1):
        added[k] = 0.0
    if abs(time) < constants.LATEST_TIME:
        added[TIME_OF_WEEK] = (local_time(sources.offsets, time) + gvf.wall_shift) % WEEK
        added[TIME_OF_DAY] = added[TIME_OF_WEEK] % DAY
    if gvf.trees_grown and _is_day_remembered(gvf):
        # At 0, a new stream would seem to the trees to be just before its event.
        added[EXPECTED], _ = ask_forest(trees, inputs, is_memoryless=True)


@part
def consult(table: Timetable, gvf: GvfState, inputs: Floats, signals: Floats, sources: Sources, gamma: float) -> None:
    """Adds a state to the diary, and gives it the waits of the rules."""
    added = inputs[sources.added :]
    time, usual_step = signals[sources.clock], signals[sources.usual_step]
    if not abs(time) < constants.LATEST_TIME:
        return
    note(table.diary, sources.offsets, time, usual_step, gamma == 0.0)
    today = int(local_time(sources.offsets, time) // DAY)
    if _are_waits_long(gvf, table, inputs[WAITED]):
        for rule in range(len(RULES)):
            added[BY_RULE + rule] = table.pace * _by_rule(table, sources.offsets, rule, today, usual_step)
    rule = _best_rule(table, added)
    if rule >= 0:
        added[EXPECTED] = added[BY_RULE + rule]


@part
def follow_timetable(table: Timetable, gvf: GvfState, added: Floats, prediction: Prediction) -> None:
    """Gives the expected wait the share of the answer that has lately done best."""
    own = added[UNTIMED] = prediction.value
    rule = _best_rule(table, added)
    if rule < 0 or not (own > 0.0 and _is_credible(gvf, table, rule)):
        return
    expected = added[BY_RULE + rule]
    way = _disagreement(own, expected)
    own_loss = _loss_of_share(table, rule, way, 0)
    share, least = 0.0, constants.CLEAR_GAIN * own_loss
    for k in range(1, len(SHARES)):
        loss = _loss_of_share(table, rule, way, k)
        if loss < least:
            share, least = SHARES[k], loss
    if share:
        prediction.value = own + share * (expected - own)
        spread = prediction.spread * max(prediction.value / own, 1.0) * least / own_loss
        prediction.spread = spread + constants.LEAST_SPREAD * prediction.value


@part
def amend_answer(answer: Floats, table: Timetable, gvf: GvfState, added: Floats, prediction: Prediction) -> None:
    """Fits the interval to the time of day, and doubts an answer after far misses, or beside a better naive one."""
    if not math.isnan(answer[LOW]) and (_is_timed(added, prediction) or _has_rhythm(gvf, table)):
        below, above = _reach(table, gvf, added, prediction)
        answer[LOW], answer[HIGH] = max(prediction.value - below, 0.0), prediction.value + above
    if table.missed > constants.MISSED_SHARE and not answer[DOUBT] > 0.0:
        answer[DOUBT] = doubts.MISSED_LATELY
    for rule in range(_NAIVE_RULES):
        naive = added[BY_RULE + rule]
        departs = naive > 0.0 and relative_error(naive, prediction.value) > constants.NEGLIGIBLE_MISS
        is_better = departs and _is_clearly_better(table.records[rule]) and _is_credible(gvf, table, rule)
        if is_better and not answer[DOUBT] > 0.0:
            answer[DOUBT] = doubts.WORSE_THAN_NAIVE


@part
def heed_lack_of_rhythm(answer: Floats, gvf: GvfState, span: float, time: float) -> None:
    """Doubts an answer with no time, or whose stream's diary spans too few seconds, where the others rest on theirs."""
    needed = WEEK if is_weekly(gvf.phases) else constants.FEWEST_DAYS * DAY
    is_lacking = span < needed or not abs(time) < constants.LATEST_TIME
    if is_lacking and _relies_on_rhythms(gvf) and not answer[DOUBT] > 0.0:
        answer[DOUBT] = doubts.LACKS_RHYTHM


@part
def score_timetable(table: Timetable, gvf: GvfState, queue: Queue, length: int, first_added: int) -> None:
    """Takes the states of a wait that has just ended. Each counts by the days that it stands for."""
    days_per_step = gvf.step_time / (DAY * table.pace)
    if not (_are_waits_long(gvf, table, queue.states[0].so_far) and 0.0 < days_per_step < constants.HUGE):
        return
    steps = 0
    for slot in range(length):
        steps += queue.states[slot].steps
    _fade(table, math.exp(-steps * days_per_step / constants.TIMETABLE_DAYS))
    for rule in range(len(RULES)):
        record = table.records[rule]
        gains = record.answer_error - record.error
        for slot in range(length):
            state, added = queue.states[slot], queue.added[slot]
            if added[BY_RULE + rule] > 0.0 and added[UNTIMED] > 0.0:
                _score_rule(table, rule, state, added, state.steps * days_per_step)
        record.squared_gains += (record.answer_error - record.error - gains) ** 2
    # A state from before the timetable was kept may have no added inputs.
    for slot in range(length):
        state, added = queue.states[slot], queue.added[slot]
        if added[UNTIMED] > 0.0:
            _note_miss(table, gvf, state, added, state.steps * days_per_step)
    for slot in range(length):
        state, added = queue.states[slot], queue.added[slot]
        if added[UNTIMED] > 0.0:
            _calibrate(table, gvf, state, added, state.steps * days_per_step)
    add_wait(table.phases, queue, length, first_added, days_per_step)
    add_wait(gvf.phases, queue, length, first_added, days_per_step)


@part
def _reach(table: Timetable, gvf: GvfState, added: Floats, prediction: Prediction) -> tuple[float, float]:
    if _is_timed(added, prediction):
        return reach_of_tails(table.tails[_part_of_day(added)], prediction.spread)
    below, above = reach_of_tails(table.untimed_tails[_part_of_day(added)], prediction.spread)
    return below * math.exp(gvf.tails.log_below), above * math.exp(gvf.tails.log_above)


@part
def _note_miss(table: Timetable, gvf: GvfState, state: Pending, added: Floats, days: float) -> None:
    prediction = state.prediction
    is_timed = _is_timed(added, prediction)
    below, above = _reach(table, gvf, added, prediction)
    error = state.so_far - prediction.value
    is_far = (
        abs(error) > constants.FAR_MISS * (above if error > 0.0 else below) + constants.NEGLIGIBLE_MISS * state.so_far
    )
    is_missed = 1.0 if is_far and prediction.spread > 0.0 and (is_timed or _has_rhythm(gvf, table)) else 0.0
    table.missed = flushed(is_missed + (table.missed - is_missed) * math.exp(-days / constants.MISSED_DAYS))
    relied = 1.0 if is_timed or table.phases.has_rhythm else 0.0
    gvf.timed_share = flushed(relied + (gvf.timed_share - relied) * math.exp(-days / constants.TIMETABLE_DAYS))


@part
def _calibrate(table: Timetable, gvf: GvfState, state: Pending, added: Floats, days: float) -> None:
    prediction, day_part = state.prediction, _part_of_day(added)
    error, rate = state.so_far - prediction.value, constants.DAY_PART_CALIBRATION * min(days * DAY_PARTS, 1.0)
    if _is_timed(added, prediction):
        calibrate_tails(table.tails[day_part], prediction.spread, error, rate)
        # This keeps it out of the GVF's tails. A narrow interval's misses would widen all of the trees' as well.
        prediction.spread = 0.0
    elif prediction.spread and _has_rhythm(gvf, table):
        error /= math.exp(gvf.tails.log_above if error > 0.0 else gvf.tails.log_below)
        calibrate_tails(table.untimed_tails[day_part], prediction.spread, error, rate)


@part
def _is_timed(added: Floats, prediction: Prediction) -> bool:
    """A state that was stored before the horde had timetables has 0 for all that is added."""
    return bool(0.0 < added[UNTIMED] != prediction.value)


@part
def _relies_on_rhythms(gvf: GvfState) -> bool:
    return bool(gvf.phases.has_rhythm or gvf.timed_share > constants.RELIED_SHARE)


@part
def _is_day_remembered(gvf: GvfState) -> bool:
    """Among samples that span less than a day, the clock would only tell one wait from another."""
    return bool(gvf.memory * gvf.step_time >= DAY * gvf.pace > 0.0)


@part
def _has_rhythm(gvf: GvfState, table: Timetable) -> bool:
    return bool(table.phases.has_rhythm or gvf.phases.has_rhythm)


@part
def _is_credible(gvf: GvfState, table: Timetable, rule: int) -> bool:
    """Whether there is more than luck to a rule's having done better."""
    record = table.records[rule]
    is_plain = record.days >= constants.FEWEST_DAYS and record.loss < constants.PLAIN_GAIN * record.untimed_loss
    return is_plain or _has_rhythm(gvf, table)


@part
def _are_waits_long(gvf: GvfState, table: Timetable, waited: float) -> bool:
    return bool(max(gvf.longest_wait, waited) >= constants.SHORTEST_TIMED_WAIT * table.pace > 0.0)


@part
def _by_rule(table: Timetable, offsets: Floats, rule: int, today: int, usual_step: float) -> float:
    """In seconds, or 0 where none of its days has a wait."""
    spacing, most, is_by_kind = RULES[rule]
    found, count, taken = table.found, 0, 0
    for days in range(spacing, constants.DIARY_DAYS + 1, spacing):
        if taken < most and not (is_by_kind and _kind_of(today - days) != _kind_of(today)):
            taken += 1
            found[count] = wait_days_ago(table.diary, offsets, days, usual_step)
            count += found[count] > 0.0
    # The oldest of an even number is left out. Halfway between today and tomorrow is a time when nothing happens.
    count -= 1 - count % 2
    for k in range(count):
        shorter = longer = 0
        for j in range(count):
            shorter += found[j] < found[k]
            longer += found[j] > found[k]
        if 2 * max(shorter, longer) < count:
            return float(found[k])
    return 0.0


@part
def _kind_of(day: int) -> int:
    """Whether it is a working day, and whether the next is, since a wait may run through the night."""
    return 2 * (day % 7 < WORKING_DAYS) + ((day + 1) % 7 < WORKING_DAYS)


@part
def _best_rule(table: Timetable, added: Floats) -> int:
    """Of those that have a wait for this state, or -1."""
    best, least = -1, math.inf
    for rule in range(len(RULES)):
        record = table.records[rule]
        loss = record.loss / record.days if record.days > 0.0 else 1.0
        if added[BY_RULE + rule] > 0.0 and loss <= least:
            best, least = rule, loss
    return best


@part
def _loss_of_share(table: Timetable, rule: int, way: int, k: int) -> float:
    record = table.records[rule]
    overall = record.untimed_loss + SHARES[k] * (record.loss - record.untimed_loss)
    prior = constants.PRIOR_DAYS * overall / max(record.days, constants.FEWEST_DAYS)
    return float(table.share_losses[rule, way, k] + prior)


@part
def _is_clearly_better(record: RuleRecord) -> bool:
    """Than the answer has been."""
    gain = record.answer_error - record.error
    is_large = record.error < constants.CLEARLY_BETTER * record.answer_error
    is_steady = gain * gain > constants.STEADILY_BETTER**2 * record.squared_gains
    is_felt = gain > constants.NEGLIGIBLE_MISS * record.outcome
    return bool(record.days >= constants.FEWEST_DAYS and is_large and is_steady and is_felt)


@part
def _disagreement(own: float, expected: float) -> int:
    count = 0
    for ratio in DISAGREEMENTS:
        count += expected > ratio * own
    return count


@part
def _part_of_day(added: Floats) -> int:
    parts = added[TIME_OF_DAY] / DAY * DAY_PARTS
    return int(parts) if 0.0 <= parts < DAY_PARTS else 0


@part
def _score_rule(table: Timetable, rule: int, state: Pending, added: Floats, days: float) -> None:
    outcome, own, expected = min(state.so_far, constants.HUGE), added[UNTIMED], added[BY_RULE + rule]
    record = table.records[rule]
    record.days += days
    record.loss += days * relative_error(outcome, expected)
    record.untimed_loss += days * relative_error(outcome, own)
    record.outcome += days * outcome
    record.error += days * abs(outcome - expected)
    record.answer_error += days * abs(outcome - state.prediction.value)
    way = _disagreement(own, expected)
    for k in range(len(SHARES)):
        blend = own + SHARES[k] * (expected - own)
        # Where the two are far apart, only the deviance keeps the answer a mean. Where they are close, it would go
        # by the few days on which both were far out.
        loss = relative_error(outcome, blend) if way == _AGREEING else deviance(outcome, blend)
        table.share_losses[rule, way, k] += days * loss


@part
def _fade(table: Timetable, keep: float) -> None:
    for rule in range(len(RULES)):
        record = table.records[rule]
        record.days = flushed(keep * record.days)
        record.loss = flushed(keep * record.loss)
        record.untimed_loss = flushed(keep * record.untimed_loss)
        record.outcome = flushed(keep * record.outcome)
        record.error = flushed(keep * record.error)
        record.answer_error = flushed(keep * record.answer_error)
        record.squared_gains = flushed(keep * keep * record.squared_gains)
        for way in range(len(DISAGREEMENTS) + 1):
            for k in range(len(SHARES)):
                table.share_losses[rule, way, k] = flushed(keep * table.share_losses[rule, way, k])
