"""Carries what a stream has learned over to another set of signals."""

import numpy as np

from gvf.learners.alarms import relations
from gvf.learners.alarms.constants import LAGS
from gvf.learners.alarms.tables import GAP, Relations, Shape
from gvf.learners.kernel import Indices
from gvf.learners.state import Arrays, copy_rows


def carry_over(old: Arrays, new: Arrays, shape: Shape, sources: Indices) -> None:
    """Signal k was signal `sources[k]`, or is new where that is -1. `new` has the arrays as they start."""
    new["watch"][:] = old["watch"]
    copy_rows(old["normals"], new["normals"], sources)
    new["rows"][:, :, GAP] = np.inf
    copy_rows(old["rows"].swapaxes(0, 1), new["rows"].swapaxes(0, 1), sources)
    if old["sketches"].size and new["sketches"].size:
        copy_rows(old["sketches"], new["sketches"], sources)
    watch, place_of = new["watch"][0], {source: k for k, source in enumerate(sources.tolist()) if source >= 0}
    watch.finding.sensor = place_of.get(int(watch.finding.sensor), -1)
    if watch.finding.sensor < 0:
        watch.on = 0.0

    before, after = (Relations(*(arrays[name] for name in Relations._fields)) for arrays in (old, new))
    moved = np.vectorize(lambda member: place_of.get(member, -1))(before.members)
    _keep_together(after.members, moved, shape)
    for g, members in enumerate(after.members):
        if g >= len(moved) or set(members[members >= 0].tolist()) != set(moved[g, before.members[g] >= 0].tolist()):
            # Without a partner, or with a new one, a sensor's joint residual is another quantity.
            relations.start_over(after, new["normals"], np.array([g]))
            continue
        slots = np.flatnonzero(members >= 0)
        were = np.array([moved[g].tolist().index(member) for member in members[slots].tolist()], np.int64)
        to, of = ((LAGS * some[:, None] + np.arange(LAGS)).ravel() for some in (slots, were))
        after.groups[g], after.means[g, to], after.blocks[g, slots] = (
            before.groups[g],
            before.means[g, of],
            before.blocks[g, were],
        )
        for target, source in ((after.covariances, before.covariances), (after.precisions, before.precisions)):
            target[g][np.ix_(to, to)] = source[g][np.ix_(of, of)]


def _keep_together(members: Indices, moved: Indices, shape: Shape) -> None:
    """Rewrites the sensors' places, so that each stays in its group where that has room."""
    places = members[:, : shape.sensors_each]
    places[:] = -1
    for own, were in zip(places, moved, strict=False):
        kept = were[(were >= 0) & (were < shape.sensors)][: len(own)]
        own[: len(kept)] = kept
    lacking = np.setdiff1d(np.arange(shape.sensors), places)
    groups, slots = np.nonzero(places < 0)
    places[groups[::-1][: len(lacking)], slots[::-1][: len(lacking)]] = lacking
    for own, were in zip(members[:, shape.sensors_each :], moved, strict=False):
        kept = were[were >= shape.sensors]
        own[:] = np.r_[kept, np.setdiff1d(own, kept)][: len(own)]
