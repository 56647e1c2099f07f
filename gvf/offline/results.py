"""A replay's errors as plain data, with a verdict on each GVF."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gvf.engine.answering.reports import finite_or_none
from gvf.errors import shown
from gvf.learners.kinds import DYNA
from gvf.offline.luck import Evidence
from gvf.offline.seasonal import SEASONS
from gvf.offline.units import Shown, shown_as
from gvf.spec.models import HordeSpec

ERRORS = ("error", "last_reading_error", "running_average_error", *(f"{season}_error" for season in SEASONS))
PREDICTABLE, NAIVE, CONSTANT = "predictable", "no better than naive", "no better than a constant"
NOT_PROVEN = "not proven"
# A good learner ties with the constant on noise, and with the last reading on a random walk. Over a long log a
# trifling lead can be real, and is still nothing to act on.
_BELOW_NAIVE = 0.95
_BADLY_SERVED = 2.0
_FAULTY_SIGNALS_NAMED = 5
# Beyond this share, the score may say little of the rest, as of the evenings in a log of office hours.
_NOTABLY_UNSCORED = 0.25


def judged(
    described: Sequence[Mapping[str, Any]],
    spec: HordeSpec,
    measured: Sequence[tuple[Mapping[str, float], Evidence]],
    streams: Mapping[str, str],
) -> dict[str, Any]:
    """`streams` has the log's own name for each of the horde's, where it has several."""
    gvfs = [
        _score(gvf, shown_as(asked, spec), figures, evidence, streams)
        for gvf, asked, (figures, evidence) in zip(described, spec.gvfs, measured, strict=True)
    ]
    verdicts = Counter(gvf["verdict"] for gvf in gvfs)
    summary: dict[str, Any] = {
        "compared": len(gvfs) - verdicts[None],
        "better_than_naive": verdicts[PREDICTABLE],
        "not_proven": verdicts[NOT_PROVEN],
        "no_better_than_constant": verdicts[CONSTANT],
    }
    for key in (*(f"relative_{key}" for key in ERRORS), "ratio_to_naive", "ratio_to_best_naive"):
        known = [gvf[key] for gvf in gvfs if gvf[key] is not None]
        summary[f"median_{key}"] = float(np.median(known)) if known else None
    return {"summary": summary, "gvfs": gvfs}


def _score(
    gvf: Mapping[str, Any], units: Shown, measured: Mapping[str, float], evidence: Evidence, streams: Mapping[str, str]
) -> dict[str, Any]:
    score = {"name": gvf["name"], "status": gvf["status"]}
    score |= {key: None if gvf["status"] == "diverged" else finite_or_none(value) for key, value in measured.items()}
    score |= {key: int(measured[key]) for key in ("scored_rows", "held_rows", *(f"{s}_rows" for s in SEASONS))}
    for key in ERRORS:
        score[f"relative_{key}"] = _ratio(score[key], score["return_std"])
    ratios = _ratios_to_naive(score)
    ratio = max(ratios.values(), default=None)
    ratios |= {"constant": score["relative_error"]} if ratios else {}
    # Of forecasts that are the same but for rounding, the simplest is named.
    best = next((name for name in ratios if ratios[name] >= (1 - 1e-9) * max(ratios.values())), None)
    score["ratio_to_naive"] = None if ratio is None else finite_or_none(ratio)
    score["best_naive"], score["ratio_to_best_naive"] = best, best and finite_or_none(max(ratios.values()))
    naive = score["return_std" if best == "constant" else f"{best}_error"] if best else None
    for key, error in (("typical_error", score["error"]), ("typical_naive_error", naive)):
        score[key] = None if error is None else error * units.scale
    score["unit"] = units.unit
    if gvf["spec"].get("policy") or gvf["stats"]["coverage"] is None:  # Only the horde can weigh such outcomes.
        score["coverage"] = gvf["stats"]["coverage"]
    if streams:
        score["streams"] = {streams[name]: errors for name, errors in gvf["streams"].items()}
    score["verdict"] = _verdict(ratios, evidence)
    return score | {"note": _note(gvf, score)}


def _verdict(ratios: Mapping[str, float], evidence: Evidence) -> str | None:
    if not ratios:
        return None
    if ratios["constant"] >= _BELOW_NAIVE:
        return CONSTANT
    if max(ratios.values()) >= _BELOW_NAIVE:
        return NAIVE
    return NOT_PROVEN if any(map(evidence.could_be_luck, ratios)) else PREDICTABLE


def _ratios_to_naive(score: Mapping[str, Any]) -> dict[str, float]:
    """The learned error over each naive forecast's, on the rows that have both. It is infinite if that one is exact."""
    if score["error"] is None or not score["return_std"]:
        return {}
    pairs = {name: (score["error"], score[f"{name}_error"]) for name in ("last_reading", "running_average")}
    pairs |= {name: (score[f"{name}_learned_error"], score[f"{name}_error"]) for name in SEASONS}
    return {
        name: learned / naive if naive else math.inf if learned else 1.0
        for name, (learned, naive) in pairs.items()
        if learned is not None and naive is not None
    }


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def _note(gvf: Mapping[str, Any], score: Mapping[str, Any]) -> str | None:
    stats = gvf["stats"]
    if gvf["status"] == "diverged":
        return f"Diverged. {gvf['hint']}"
    notes = [f"Skipped {stats['skipped']:,} step(s): {stats['skip_reason']}."] if stats["skipped"] else []
    if score["error"] is None and gvf["spec"]["learner"]["kind"] == DYNA:
        notes.append("Not scored: the log cannot show what this policy would have led to.")
        if stats["prediction_error"] is not None:
            error, spread = stats["prediction_error"], stats["return_std"]
            notes.append(f"Its model puts its error at {error:.2g}, where answers have a spread of {spread:.2g}.")
    elif score["error"] is None and gvf["spec"].get("policy") and score["scored_rows"]:
        notes.append("Not scored: the log follows the target policy too seldom to estimate the error.")
    elif score["error"] is None and gvf["faults"] and gvf["hint"] and stats["skipped"]:
        notes.append("Not scored: the log ends with its readings missing or at fault.")
    elif score["error"] is None and score["held_rows"] > max(9 * score["scored_rows"], 9):
        notes.append("Not scored: in the log's last third, new readings are too far apart for this horizon.")
    elif score["error"] is None:
        notes.append("Not scored: the log's last third holds too few whole returns.")
    elif score["return_std"] == 0:
        notes.append("The return is constant over the scored rows.")
    elif score["held_rows"] > _NOTABLY_UNSCORED * (rows := score["held_rows"] + score["scored_rows"]):
        notes.append(f"{score['held_rows'] / rows:.0%} of its answers have no new reading to be checked against.")
    if score["verdict"] == NOT_PROVEN:
        notes.append("Its lead over the naive predictors could be luck; a longer log would tell.")
    if gvf["hint"]:
        notes.append(gvf["hint"])
    errors = {name: own["prediction_error"] for name, own in score.get("streams", {}).items()}  # The worst is first.
    if len(errors) > 1:
        worst, *others = errors
        if errors[worst] > _BADLY_SERVED * np.median([errors[name] for name in others]) > 0:
            notes.append(f"The stream {shown(worst)} has lately had over twice the others' error.")
    return " ".join(notes) or None


def fault_notes(faults: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """What the horde made of the rows that it was given, from its `faults`."""
    counts, notes = sum((Counter(own["readings"]) for own in faults.values()), Counter[str]()), []
    if counts:
        worst = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_FAULTY_SIGNALS_NAMED))
        notes.append(
            f"{counts.total():,} reading(s) were missing, frozen or far from the rest, and are not scored: {worst}. "
            "If a signal really behaves so, give a spec in which it has `screen: false`."
        )
    if jumps := sum(own["clock_jumps"] for own in faults.values()):
        notes.append(f"The spec's clock jumped {jumps:,} time(s), and no step was learned across that.")
    return notes
