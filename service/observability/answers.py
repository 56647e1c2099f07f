"""A stream's latest answers as the dashboard shows them: what `GET …/predictions?detail=true` gives, with words.

They are read beside the horde's writer, and never through its queue.
"""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gvf.engine.answering.details import legend
from gvf.engine.learning.learning import no_answers
from gvf.engine.protocols import HordeState, LearningView
from gvf.engine.scoring.faults import describe_faults
from gvf.learners.chunk import DOUBT, VALUE
from gvf.learners.kernel import Floats, Indices
from gvf.learners.scoring import doubts
from gvf.learners.scoring.errors import summarise
from gvf.questions import form_of
from gvf.questions.words import condition_in_words, question_in_words
from gvf.replies import in_detail
from gvf.service.observability import recorder
from gvf.service.observability.catalogue import catalogue_of
from gvf.service.observability.curves import curve_through
from gvf.service.observability.pace import silent_after
from gvf.spec.asks import Ask

Order = Literal["spec", "name", "value", "trust", "relative_error"]
MOST_SIDE_BY_SIDE = 6
_TRUSTS = ("good", "weak", "none")


class Listing(NamedTuple):
    """Which GVFs a table wants."""

    search: str = ""
    order: Order = "spec"
    descending: bool = False
    offset: int = 0
    limit: int = 50
    held: Sequence[int] = ()
    """The places in the spec of the rows on show, where they must not move."""


def gvf_page(state: HordeState, stream: str, listing: Listing) -> dict[str, Any]:
    """The GVFs whose names hold every word of the search. Those with no figure to be sorted by come last."""
    learning = state.learning
    names, answers = learning.compiled.names, _latest(learning, stream)
    found = catalogue_of(learning.compiled).watched_first
    for word in dict.fromkeys(listing.search.casefold().split()):
        found = [k for k in found if word in names[k].casefold()]
    if listing.held:
        places = np.array([k for k in listing.held if 0 <= k < len(names)], np.int64)
    else:
        places = _sorted(learning, answers, found, listing)[listing.offset : listing.offset + listing.limit]
    trusts = dict(zip(_TRUSTS, np.bincount(_trust_ranks(answers), minlength=3).tolist(), strict=True))
    rows = _rows(learning, answers, places)
    return {"total": len(names), "found": len(found), "trusts": trusts, "gvfs": rows, **_times(state, stream)}


def live(
    state: HordeState, recordings: recorder.Recorder, gvf: str | None, stream: str, recording_id: str, after: int
) -> dict[str, Any] | None:
    """One GVF beside the others that ask its question, and the steps that its reader does not have yet.

    Left out, it is the first that is marked `watch`.
    """
    learning = state.learning
    compiled, catalogue = learning.compiled, catalogue_of(learning.compiled)
    if gvf is None:
        if not compiled.names:
            return None
        gvf = compiled.names[catalogue.watched_first[0]]
    [place] = compiled.places_of([gvf]).tolist()
    spec, sender = compiled.spec.gvfs[place], state.streams.get(stream)
    cases, answers = catalogue.cases(spec), _latest(learning, stream).copy()
    first = cases.index(place) // MOST_SIDE_BY_SIDE * MOST_SIDE_BY_SIDE
    following = first + MOST_SIDE_BY_SIDE
    recording = recordings.record(gvf, stream, (catalogue.question(spec), spec.policy))
    return {
        "name": gvf,
        "spec": spec.plain(),
        "question": form_of(spec).words(spec),
        "answers": _rows(learning, answers, np.array(cases[first:following])),
        "cases": {
            "first": first,
            "total": len(cases),
            "next": compiled.names[cases[following if following < len(cases) else 0]],
        },
        "curve": curve_through(compiled, answers, place, sender),
        "faults": describe_faults(compiled, {stream: sender}).get(stream) if sender else None,
        **_times(state, stream),
        "recording": recording.id,
        "fields": recorder.FIELDS,
        "rows": recording.rows_after(after if recording_id == recording.id else 0),
    }


def asked_already(state: HordeState, ask: Ask) -> dict[str, Any]:
    """The GVFs that ask this, each with its policy; and its horizon, in a form that does not depend on the spelling."""
    compiled = state.compiled
    catalogue = catalogue_of(compiled)
    gvfs = [compiled.spec.gvfs[place] for place in catalogue.asking(ask)]
    return {"gvfs": [{"name": gvf.name, "policy": gvf.policy} for gvf in gvfs], "horizon": str(catalogue.span(ask))}


def _latest(learning: LearningView, stream: str) -> Floats:
    try:
        return learning.latest(stream)
    except KeyError:  # It has not begun, or the writer has just dropped it.
        return no_answers(len(learning.compiled.names))


def _times(state: HordeState, stream: str) -> dict[str, float | None]:
    sender = state.streams.get(stream)
    return {
        "now": time.time(),
        "updated_at": sender.updated_at if sender else None,
        "silent_after": silent_after(state.compiled, sender),
    }


def _rows(learning: LearningView, answers: Floats, places: Indices) -> list[dict[str, Any]]:
    compiled, answers = learning.compiled, answers[:, places]
    gvfs, table = [compiled.spec.gvfs[k] for k in places], learning.table[compiled.columns[places]]
    words = legend(compiled, [answers])._replace(units=[compiled.units[k] for k in places])
    detailed, measured = in_detail([gvf.name for gvf in gvfs], answers, words), summarise(table)
    return [
        {
            "name": gvf.name,
            "place": int(places[k]),
            "question": question_in_words(gvf, compiled.spec),
            "condition": condition_in_words(gvf, compiled.spec),
            **detailed[gvf.name],
            "diverged": bool(table[k].diverged),
            "steps": int(table[k].steps),
            **{key: float(measured[key][k]) for key in ("relative_error", "trace_norm", "coverage")},
        }
        for k, gvf in enumerate(gvfs)
    ]


def _sorted(learning: LearningView, answers: Floats, found: list[int], listing: Listing) -> Indices:
    compiled = learning.compiled
    if listing.order == "name":
        found = sorted(found, key=compiled.names.__getitem__)
    places = np.array(found, np.int64)
    if listing.order in ("spec", "name"):
        return places[::-1] if listing.descending else places
    has_diverged = answers[DOUBT] == doubts.DIVERGED
    if listing.order == "value":
        key = answers[VALUE]
    elif listing.order == "trust":
        key = _trust_ranks(answers) + has_diverged
    else:
        key = np.where(has_diverged, np.inf, summarise(learning.table)["relative_error"][compiled.columns])
    return places[np.argsort(-key[places] if listing.descending else key[places], kind="stable")]


def _trust_ranks(answers: Floats) -> Indices:
    return np.where(np.isnan(answers[VALUE]), 2, answers[DOUBT] != doubts.NONE)
