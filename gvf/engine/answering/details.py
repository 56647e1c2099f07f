"""What `detail` adds to an answer in words: why it is in doubt, and its unit."""

from collections.abc import Iterable

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.scoring.marks import signal_in
from gvf.errors import shown
from gvf.learners.chunk import DOUBT
from gvf.learners.kernel import Floats
from gvf.learners.scoring import doubts
from gvf.replies import Legend

_RELIES_ON_A_FAULT = "It may rely on {signal}, whose readings are at fault; check the sensor, or see the GVF's `hint`."
REASONS: dict[float, str] = {
    doubts.LITTLE_EVIDENCE: "Too few of its outcomes have been seen yet; keep sending transitions.",
    doubts.FEW_EVENTS: "The event has been seen fewer than ten times; it needs more of them to learn from.",
    doubts.NO_BETTER_THAN_CONSTANT: (
        "Lately it has done no better than a constant; add a signal that foretells it, or ask about a nearer horizon."
    ),
    doubts.WORSE_THAN_NAIVE: (
        "Lately a naive forecast has done clearly better, such as the present value, or that of the same time a day "
        "or a week before; let it learn how things are now."
    ),
    doubts.RESET_DUE: "This counter is due to be reset, which is not forecast; wait for that, or ask about less time.",
    doubts.UNHEARD_OF_FUTURE: "Its `future` is unlike those that it has learned from; let it see such readings.",
    doubts.NEVER_READ_THEN: "It asks about a time of day when this stream is not read; send readings then too.",
    doubts.CLOCK_STOPPED: "This stream's time has stood still for several readings; check its clock.",
    doubts.LACKS_RHYTHM: (
        "It relies on a rhythm that this stream has yet to show; keep sending transitions, with their times if any."
    ),
    doubts.RATIOS_TOO_UNEVEN: (
        "The behaviour has too seldom followed this policy for as long as the question looks ahead; "
        "follow it more often, or ask about a nearer horizon."
    ),
    doubts.SKIPPING: "It has skipped most of this stream's last steps; mend what its `skip_reason` names.",
    doubts.STEP_WITHOUT_ACTION: "This step came without its `action`, which it needs; send the action of every step.",
    doubts.STEP_WITHOUT_PROBABILITY: (
        "This step came without its `behavior_prob`, which it needs; send that, or give the spec a `behavior`."
    ),
    doubts.NO_ACTIONS: "It cannot learn from steps that have no `action`; send the action of every step.",
    doubts.NO_PROBABILITIES: (
        "It cannot learn from steps that have no `behavior_prob`; send that, or give the spec a `behavior`."
    ),
    doubts.UNFAMILIAR_FEATURES: "This state is unlike those that it has learned from; let it learn in such states.",
    doubts.READING_REPLACED: "A reading of {signal} was not believed, so the last good one stands in; check it.",
    doubts.SIGNAL_ALARMED: "At this reading an alarm blamed {signal}; check the sensor, and see the alarms.",
    doubts.INPUT_ALARMED: "It may rely on {signal}, which an alarm blamed at this reading; check the sensor.",
    doubts.FEW_ENDINGS: "Too few endings have been seen; it needs more of them to learn from.",
    doubts.OVERDUE: "The wait is already longer than those that it has learned from; let it see such waits end.",
    doubts.INPUT_UNAVAILABLE: "It may rely on {signal}, which has lately had no reading; check the sensor.",
    doubts.READING_HELD: "No reading of {signal} came, so the last one stands in; send one with each step.",
    doubts.STALE_SIGNAL: "The last reading of {signal} is unusually old; check the sensor, or see the GVF's `hint`.",
    doubts.FROZEN_SIGNAL: "The reading of {signal} seems to have frozen; check the sensor, or see the GVF's `hint`.",
    doubts.TAKEN_AS_SENT: (
        "The reading of {signal} seems faulty, and this learner takes it as sent; check the sensor, "
        "or send the spec with `screen: true`."
    ),
    doubts.INPUT_REPLACED: "It may rely on {signal}, whose latest reading was missing or not believed; check it.",
    doubts.INPUT_FAULTY: _RELIES_ON_A_FAULT,
    doubts.INPUT_LONG_FAULTY: _RELIES_ON_A_FAULT,
    doubts.INPUT_SUSPECT: _RELIES_ON_A_FAULT,
    doubts.LEAPT: "What it asks about has just leapt, which may be a glitch; the next reading will tell.",
    doubts.SHIFTED: "What it asks about has only just come to its present level; keep sending transitions.",
    doubts.OUT_OF_TIME: "The last reading's time was out of order, so this is the answer before it; check the clock.",
    doubts.MISSED_LATELY: "This stream's latest outcomes were not as it had said; let it learn how things are now.",
    doubts.OFF_COURSE: "This wait is not going as it said that it would; let it see such waits end.",
    doubts.ERRATIC: (
        "Its answer has leapt far out of its interval, or beyond what its cumulant could sum to; "
        "if that goes on, give its learner a smaller step size."
    ),
    doubts.POOR_MODEL: "Its model misses what really followed; add a signal that shows the hidden cause.",
    doubts.SELDOM_TRIED: (
        "The data cannot tell what these actions do here, since models that fit them equally well disagree; "
        "try such actions, each varied on its own."
    ),
    doubts.BEYOND_TRIED: (
        "Its plan takes actions beyond those that have been tried, or tried together; try them, or offer other plans."
    ),
    doubts.UNKNOWN_STREAM: "Its streams are unlike each other, and it has not learned from this one; let it do so.",
    doubts.EFFECT_UNKNOWN: "Most of the stored steps lack {signal}, so its effect is not known; keep sending it.",
    doubts.SELDOM_READ: "Too many of the stored steps lack {signal}; send it with each, or leave it out of `signals`.",
    doubts.SHORT_PAST: "It depends on more of this stream's past than has been sent; send more of its steps first.",
    doubts.TOO_FAR_AHEAD: "Outcomes take longer than its model can look ahead; send more, or ask about less time.",
    doubts.UNFAMILIAR_STATE: "This state is unlike those that it has learned from; let it learn in such states.",
    doubts.PLANT_CHANGED: "The plant no longer behaves as its model does; keep sending transitions for a new one.",
    doubts.IGNORES_FUTURE: "Its `future` would change this answer, and a what-if cannot use one; `simulate` a plan.",
    doubts.FIT_IGNORES_SEAM: "Its stored fit ignores the seam of its angle; keep sending transitions for a new one.",
    doubts.NOT_FITTED: "No model has been fitted for it yet; keep sending transitions with their actions.",
    doubts.NEVER_TRIED: "It takes an action that has never been tried; try it a few dozen times.",
    doubts.NOT_COMPUTABLE: "Its question or its policy gives no valid number in the states that follow; check them.",
    doubts.NO_VALID_COST: "`minimize` or `keep` gives no valid number in the states that follow; check them.",
    doubts.NO_REWARD: "No stored step has a `reward`; send one with each step, or write the cost in terms of signals.",
    doubts.FAULTY_SIGNAL: "The readings of {signal} are not believed; check the sensor, or see the GVF's `hint`.",
    doubts.UNAVAILABLE_SIGNAL: "There is no reading of {signal}; check the sensor.",
    doubts.NOT_BEGUN: "This stream has sent no observation yet; send one.",
    doubts.NOT_ASKED: "This stream has sent nothing since the question was added or reset; send a transition.",
    doubts.DIVERGED: "Its learner has diverged; follow the GVF's `hint`.",
    doubts.WORKER_LOST: "The worker that held it was lost, and it is not yet rebuilt; add a worker.",
    doubts.MISSING_READING: "A reading that it needs is missing or is not a finite number; send a good one.",
}


def legend(compiled: CompiledSpec, answers: Iterable[Floats | None], updated_at: float | None = None) -> Legend:
    """For these answers, each [DETAIL_ROWS, GVFs]."""
    codes = np.unique([rows[DOUBT] for rows in answers if rows is not None]).tolist()
    return Legend({code: reason(compiled, code) for code in codes if code != doubts.NONE}, compiled.units, updated_at)


def reason(compiled: CompiledSpec, code: float) -> str:
    signal = signal_in(compiled, code)
    return REASONS[code // 1].replace("{signal}", "a signal" if signal is None else shown(signal))
