"""Carries a model's stored steps and its streams' pasts over to a new spec, by what each value means."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import past
from gvf.learners.model.rows import Rows, copy_ring
from gvf.learners.model.spec import ModelSpec
from gvf.learners.state import StateArrays, copy_rows


def carry_over(old: StateArrays, was: ModelSpec, new: StateArrays, now: ModelSpec, stored: int) -> None:
    """A reading that is new is unknown in what was stored."""
    sources = _matching(was.source.keys, now.source.keys)
    filled = Rows(*(old.shared[name][:stored] for name in Rows._fields))
    extras = _picked(filled.extras, _matching(was.source.extra_keys, now.source.extra_keys))
    for name, ring in filled._replace(values=_values(filled.values, sources, now), extras=extras)._asdict().items():
        copy_ring(ring, new.shared[name], stored)

    for name in ("slots", "known streams", "recalls"):
        new.shared[name][:] = old.shared[name]
    in_ring = np.append(sources, np.arange(was.layout.values, past.ring_width(was.layout)))
    recalled = new.shared["recalls"]["column"]
    recalled[:] = _matching(in_ring.tolist(), recalled.tolist())

    columns = matching_columns(was, now)[: now.layout.width]
    for stream, history in old.histories.items():
        own = new.history(stream)
        copy_rows(history["state"], own["state"], columns)
        own["latest row"][:], own["watch"][:] = history["latest row"], history["watch"]
        own["state"][: now.layout.values] = _values(history["state"][None], sources, now)[0]
        ring = np.hstack([_values(history["past"], sources, now), history["past"][:, was.layout.values :]])
        copy_ring(ring, own["past"], max(own["watch"][0].rows, 0))


def matching_columns(old: ModelSpec, new: ModelSpec) -> Indices:
    """Where each column of a new state is in an old one, or −1."""
    return _matching(old.layout.keys(old.source.keys), new.layout.keys(new.source.keys))


def _matching(old: Sequence[Hashable], new: Sequence[Hashable]) -> Indices:
    places = {key: k for k, key in enumerate(old)}
    return np.array([places.get(key, -1) for key in new], np.int64)


def _values(table: Floats, sources: Indices, spec: ModelSpec) -> Floats:
    """A new derived value is computed from the readings, unless it needs the step before."""
    values = _picked(table, sources)
    derived = values.copy()
    spec.derive(np.full_like(values, math.nan), derived)
    return np.where(sources < 0, derived, values)


def _picked(table: Floats, columns: Indices) -> Floats:
    """These columns, and NaN for each that is −1."""
    picked = np.full((len(table), len(columns)), math.nan)
    copy_rows(table.T, picked.T, columns)
    return picked
