"""Carries what a stream has learned over to another set of signals."""

import numpy as np

from gvf.learners.alarms import relations
from gvf.learners.alarms.constants import LAGS
from gvf.learners.alarms.tables import GAP, Relations, Shape, relations_in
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

    before, after = relations_in(old), relations_in(new)
    moved = np.vectorize(lambda member: place_of.get(member, -1))(before.members)
    _keep_together(after.members, moved, shape)
    for g, members in enumerate(after.members):
        were = moved[g].tolist() if g < len(moved) else []
        kept = {m: were.index(member) for m, member in enumerate(members.tolist()) if member >= 0 and member in were}
        if kept:
            _copy_group(before, after, g, kept)
        if not kept or len(kept) < (before.members[g] >= 0).sum():
            relations.recalibrate(after, new["normals"], g)


def _copy_group(before: Relations, after: Relations, g: int, kept: dict[int, int]) -> None:
    """`kept` has each member's old slot, by its new one."""
    slots, were = np.array(list(kept)), np.array(list(kept.values()))
    to, of = ((LAGS * some[:, None] + np.arange(LAGS)).ravel() for some in (slots, were))
    after.groups[g], after.means[g, to] = before.groups[g], before.means[g, of]
    after.blocks[g, slots], after.places[g, slots] = before.blocks[g, were], before.places[g, were]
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
