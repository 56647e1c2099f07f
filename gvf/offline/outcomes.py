"""Each state's outcome, and when that became known. A sum's are found from the steps that it was scored on."""

import numpy as np

from gvf.learners.kernel import Floats, kernel

# The columns of an outcome's record. Rows count from 1, and the step that ends an episode is half a row after its last.
ROW, KNOWN_AT, OUTCOME, GIVEN, PRESENT, TARGET, WIDTH = range(7)
"""`OUTCOME` is as it was known then, `GIVEN` is the state's answer, and `PRESENT` is the last reading's.
`TARGET` is what answers are scored against, or NaN where the state is not scored."""

# A step's record is as wide. It has the `ROW`, `GIVEN` and `PRESENT` of the state that it leads to, and these.
CUMULANT, GAMMA, FLAGS = KNOWN_AT, OUTCOME, TARGET
IS_STEP, IS_STALE, IS_SCORED = 1, 2, 4
"""A stale step is far into a run of held readings. It is the state before a step that is scored."""

MOST_CUT = 0.01
"""A return is whole once less than this share of it is still to come."""


def outcomes_of_sum(steps: Floats) -> tuple[Floats, Floats]:
    """`steps` has each stream's in turn. Also returns each known outcome in full, as the rest of the log shows it."""
    flags, gamma, rows = steps[:, FLAGS].astype(np.int64), steps[:, GAMMA], steps[:, ROW]
    is_sound = flags & (IS_STEP | IS_STALE) == IS_STEP
    # A step that ends a return, or breaks it off, takes its discount below the cut at once.
    fading = -np.log(np.maximum(gamma * is_sound, MOST_CUT**2)).cumsum()
    ends = np.searchsorted(fading, fading - np.log(MOST_CUT))
    is_known = np.append(is_sound, False)[ends]
    ends = ends.clip(max=len(steps) - 1)
    left = np.where(gamma[ends] > MOST_CUT**2, np.exp(fading - fading[ends]), 0.0)
    seen, completed, whole = _returns(steps)
    outcomes = steps.copy()
    outcomes[:, KNOWN_AT] = rows[ends] + 0.5 * (rows[ends] == rows[ends - 1])
    # The little that is left is taken to go on as the last reading, so that nothing later is used.
    outcomes[:, OUTCOME] = np.where(is_known, seen + left * (steps[ends, PRESENT] - seen[ends]), np.nan)
    outcomes[:, TARGET] = np.where(np.append(flags[1:] & IS_SCORED, 0), completed, np.nan)
    return outcomes, np.where(is_known, whole, np.nan)


@kernel
def _returns(steps: Floats) -> tuple[Floats, Floats, Floats]:
    """Each state's, up to where the stream breaks off. The rest is nothing, the answer there, or the reading there."""
    seen, completed, whole = np.zeros(len(steps)), np.zeros(len(steps)), np.zeros(len(steps))
    for t in range(len(steps) - 1, -1, -1):
        flags = int(steps[t + 1, FLAGS]) if t + 1 < len(steps) else 0
        completed[t], whole[t] = steps[t, GIVEN], steps[t, PRESENT]
        if flags & IS_STEP:
            cumulant, gamma = steps[t + 1, CUMULANT], steps[t + 1, GAMMA]
            seen[t] = cumulant + (gamma * seen[t + 1] if gamma > MOST_CUT**2 else 0.0)
            completed[t] = cumulant + gamma * (steps[t + 1, GIVEN] if flags & IS_STALE else completed[t + 1])
            whole[t] = cumulant + gamma * (steps[t + 1, PRESENT] if flags & IS_STALE else whole[t + 1])
    return seen, completed, whole
