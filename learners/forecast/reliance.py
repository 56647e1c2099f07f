"""Whether an answer rests on a signal that is at fault. If it does, it is weak, and comes from the subject's own past.

The full regression shows how much each covariate adds. The weights on the features do not show which signal they draw
on. Where they matter and no covariate explains that, any signal may be the one, until they have had time to adapt.
"""

from gvf.learners.forecast import constants, vectors
from gvf.learners.forecast.covariates import signal_at
from gvf.learners.forecast.tables import Gvf, Signals
from gvf.learners.kernel import Floats, part
from gvf.learners.outcomes import EVENT_BY_THEN
from gvf.learners.scoring.doubts import INPUT_LONG_FAULTY, INPUT_SUSPECT, NO_ANSWER
from gvf.learners.scoring.trust import is_faulty


@part
def newest_doubt(doubts: Floats, signals: Signals) -> float:
    """The worst among the signals that have not been at fault for long. `doubts` are a state's, or are empty."""
    worst = 0.0
    for column in signals.columns[: len(doubts)]:
        if doubts[column] < NO_ANSWER and int(doubts[column]) != INPUT_LONG_FAULTY:
            worst = max(worst, doubts[column])
    return worst


@part
def doubt_from_inputs(gvf: Gvf, doubts: Floats, signals: Signals, newest: float) -> float:
    """Also notes whether the coming forecast is blind."""
    gvf.history.latest.is_blind = False
    if not len(doubts):
        return 0.0
    fits, count = gvf.fits, len(signals.columns)
    share = fits.mixture.weights[vectors.FULL_FIT] + fits.mixture.weights[vectors.FEATURES]
    worst, has_a_lead = 0.0, False
    for k in range(min(constants.COVARIATES, count)):
        signal = signal_at(gvf.history.subject, k + gvf.profile.covariate_offsets[k], count)
        doubt = doubts[signals.columns[signal]]
        if share * share * fits.covariate_parts[k] > constants.RELIED_ON:
            has_a_lead |= signal != gvf.history.subject.place
            worst = max(worst, doubt if doubt < NO_ANSWER else 0.0)
    gvf.history.latest.is_blind = is_faulty(worst)
    if worst or has_a_lead or not _do_features_matter(gvf):
        return worst
    return INPUT_SUSPECT + newest % 1.0 if is_faulty(newest) else newest  # It is still learned from, and scored.


@part
def _do_features_matter(gvf: Gvf) -> bool:
    fits = gvf.fits
    if gvf.kind == EVENT_BY_THEN and fits.chance_mixture.weights[vectors.BY_FEATURES] > 0.5:
        return True
    squares = fits.mixture.products
    with_them = min(squares[vectors.FEATURES, vectors.FEATURES], squares[vectors.FULL_FIT, vectors.FULL_FIT])
    without = min(squares[vectors.OWN_FIT, vectors.OWN_FIT], squares[vectors.SMALL_FIT, vectors.SMALL_FIT])
    return bool(without > (1.0 + constants.RELIED_ON) * with_them)
