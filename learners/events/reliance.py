"""Whether an answer rests on a signal that is at fault: would the forest answer otherwise, had that read otherwise?"""

import math

from gvf.learners.chunk import DOUBT
from gvf.learners.events import constants
from gvf.learners.events.forest import ask_forest
from gvf.learners.events.inputs import SIGNALS, TRENDS
from gvf.learners.events.reservoir import sample_count
from gvf.learners.events.tables import GvfState, History, Reservoir, Sources
from gvf.learners.kernel import Floats, part
from gvf.learners.records import Records
from gvf.learners.scoring.doubts import NO_ANSWER
from gvf.learners.scoring.trust import is_faulty


@part
def heed_doubts(
    answer: Floats,
    gvf: GvfState,
    reservoir: Reservoir,
    trees: Records,
    inputs: Floats,
    history: History,
    doubts: Floats,
    state: int,
    sources: Sources,
) -> None:
    """`doubts` are a chunk's. The answer gets the worst of those that it relies on in this state."""
    worst = 0.0
    for k in range(len(sources.columns) if len(doubts) and gvf.trees_grown else 0):
        doubt = doubts[state, sources.columns[k]]
        if worst < doubt < NO_ANSWER and _relies_on(k, gvf, reservoir, trees, inputs):
            worst = doubt
    history.is_blind = is_faulty(worst)
    if worst:
        answer[DOUBT] = worst


@part
def _relies_on(signal: int, gvf: GvfState, reservoir: Reservoir, trees: Records, inputs: Floats) -> bool:
    level = SIGNALS + signal
    trend = TRENDS + signal if signal < constants.MOST_TRENDS else level
    kept = inputs[level], inputs[trend]
    given, spread = ask_forest(trees, inputs, False)
    squares = 0.0
    for probe in range(constants.PROBES):
        sample = probe * sample_count(gvf) // constants.PROBES
        inputs[level], inputs[trend] = reservoir.inputs[level, sample], reservoir.inputs[trend, sample]
        squares += (ask_forest(trees, inputs, False)[0] - given) ** 2
    inputs[level], inputs[trend] = kept
    return math.sqrt(squares / constants.PROBES) > constants.RELIED_ON * spread
