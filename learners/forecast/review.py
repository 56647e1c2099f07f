"""Every so many steps: start afresh where a quantity's scale has shrunk by far, and end the trials that are due.

A fit remembers sums of squares. After a sensor changes from millimetres to metres, those from before would outweigh
all that follows for tens of thousands of steps.
"""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.forecast import constants
from gvf.learners.forecast.channels import Scale
from gvf.learners.forecast.covariates import end_trial_if_due, forget_covariate
from gvf.learners.kernel import Floats, in_place_kernel, part
from gvf.learners.records import Records

Flags = NDArray[np.bool_]


@in_place_kernel
def review(profiles: Records, fits: Records, moments: Floats, signals: int, diverged: Flags, shrunk: Flags) -> None:
    """Of the GVFs that are due. Flags those whose θ has diverged, and those whose subject's scale has shrunk."""
    for g in range(len(profiles)):
        profile = profiles[g]
        if profile.steps % constants.REVIEW_STEPS:
            continue
        diverged[g] = fits[g].has_diverged != 0
        fits[g].has_diverged = False
        if _has_shrunk(profile.scale):
            shrunk[g] = True
            profile.scale.since = profile.trial_since = profile.steps
        for k in range(min(constants.COVARIATES, signals)):
            if _has_shrunk(profile.covariate_scales[k]):
                forget_covariate(profile, fits[g], moments[g], k, signals)
        if signals > constants.COVARIATES:
            end_trial_if_due(profile, fits[g], moments[g], signals)


@part
def _has_shrunk(scale: Scale) -> bool:
    """Takes the largest jump since the last review. True once it has been quiet for longer than it was loud."""
    jumps = scale.jumps
    peak = jumps.peak
    jumps.peak = 0.0
    if not peak:  # A signal at rest shows no scale.
        return False
    jumps.largest = max(constants.LARGEST_JUMP_KEPT * jumps.largest, peak)
    if peak * constants.QUIET_RATIO >= scale.loud:
        is_far_louder = peak > constants.QUIET_RATIO * scale.loud
        scale.longest_rest = max(scale.longest_rest, scale.rest) if is_far_louder else scale.longest_rest
        scale.rest = scale.rest + 1 if scale.rest and not is_far_louder else 0
        scale.loud_reviews = 1 if is_far_louder else min(scale.loud_reviews + 1, constants.MOST_LOUD_REVIEWS)
        scale.loud = max(constants.LOUD_KEPT * scale.loud, peak)
        scale.quiet_reviews = 0
        return False

    scale.quiet_reviews += 1
    is_silent = peak * constants.SILENT_RATIO < scale.loud
    patience = 1.0 if is_silent else scale.loud_reviews * 2.0 ** min(scale.restarts, constants.MOST_DOUBLINGS)
    if scale.quiet_reviews <= max(patience, constants.AWAITED_RESTS * scale.longest_rest):
        return False
    scale.restarts += 1
    scale.rest = scale.quiet_reviews
    scale.loud = jumps.largest = peak
    scale.loud_reviews = 1
    scale.quiet_reviews = scale.mean_count = 0
    jumps.largest_shift = jumps.leap = 0.0
    return True


@in_place_kernel
def report_accuracy(fits: Records, scores: Records) -> None:
    """At a hard horizon, scoring keeps no running errors of its own."""
    for g in range(len(fits)):
        accuracy, own = fits[g].accuracy, scores[g]
        own.count = own.rho_sum = own.rho_squares = accuracy.count
        own.error_squares = accuracy.error_squares
        own.return_squares = accuracy.outcome_squares
        own.td_squares = np.nan
