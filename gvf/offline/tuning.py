"""A grid of learners as one horde: every GVF once for each candidate, all on the same features and rows."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gvf.engine.compiled.spec import CompiledSpec
from gvf.errors import InvalidInput, shown
from gvf.offline.grid import candidates, usual_kinds
from gvf.offline.replay import Replay
from gvf.readers.transitions import Transitions
from gvf.spec.features import Ltu
from gvf.spec.learners import greedy_sources
from gvf.spec.merge import merge
from gvf.spec.models import HordeSpec
from gvf.spec.validation import validate_spec

AS_GIVEN = "as given"


class Tuning:
    """The spec's own learners always compete."""

    def __init__(self, spec: dict[str, Any], kinds: Sequence[str] = (), grid: Sequence[str] = ()) -> None:
        self._spec = spec
        self._gvfs = [
            gvf.model_dump(mode="json", exclude_unset=True, by_alias=True) for gvf in validate_spec(spec).gvfs
        ]
        usual = [usual_kinds(gvf) for gvf in self._compiled(self._gvfs).spec.gvfs]
        tried = list(zip(self._gvfs, [kinds] * len(usual) if kinds else usual, strict=True))
        kinds = list(dict.fromkeys(kind for _, own in tried for kind in own))
        self._candidates = candidates(kinds, grid, len(self._gvfs))
        self._notes: list[str] = []
        suited = {kind: self._suited_to(kind, [gvf for gvf, own in tried if kind in own]) for kind in kinds}
        if not any(suited.values()):
            raise InvalidInput(
                self._notes[0] if self._notes else "gvfs: the spec has none, so there is nothing to tune"
            )

        self._entries = [(gvf["name"], AS_GIVEN) for gvf in self._gvfs]
        gvfs, taken = list(self._gvfs), {gvf["name"] for gvf in self._gvfs}
        free_names = (name for k in itertools.count() if (name := f"candidate {k}") not in taken)
        for label, learner in self._candidates.items():
            for gvf in suited[learner["kind"]]:
                self._entries.append((gvf["name"], label))
                gvfs.append(gvf | {"name": next(free_names), "learner": learner})
        self.horde = Replay(spec | {"gvfs": gvfs})

    def run(self, transitions: Transitions) -> dict[str, Any]:
        # Naive forecasts rank no candidate, and the seasonal ones would keep every candidate's answers on disk.
        result = self.horde.run(transitions, keep="none")
        scores: dict[str, dict[str, Any]] = {gvf["name"]: {} for gvf in self._gvfs}
        for (name, label), score in zip(self._entries, result["gvfs"], strict=True):
            scores[name][label] = score
        winners = [self._winner(gvf, scores[gvf["name"]]) for gvf in self._gvfs]
        gvfs = [
            gvf if winner["winner"] == AS_GIVEN else gvf | {"learner": dict(winner["learner"])}
            for gvf, winner in zip(self._gvfs, winners, strict=True)
        ]
        return {
            "scored_from_row": result["scored_from_row"],
            "ranking": self._ranking(scores, winners),
            "gvfs": winners,
            "notes": [*result["notes"], *self._notes, *_caveats(self.horde.spec)],
            "spec": self._spec | {"gvfs": gvfs},
        }

    def _compiled(self, gvfs: list[dict[str, Any]]) -> CompiledSpec:
        return CompiledSpec(merge(None, validate_spec(self._spec | {"gvfs": gvfs})))

    def _suited_to(self, kind: str, wanted: list[dict[str, Any]]) -> list[dict[str, Any]]:
        def refusal(gvfs: list[dict[str, Any]]) -> str | None:
            try:
                names = {gvf["name"] for gvf in gvfs}
                # The others stay, since a greedy policy may name one.
                self._compiled(
                    [gvf | {"learner": {"kind": kind}} if gvf["name"] in names else gvf for gvf in self._gvfs]
                )
            except InvalidInput as error:
                return str(error)
            return None

        if refusal(wanted) is None:
            return wanted
        refusals = [refusal([gvf]) for gvf in wanted]
        self._notes += [f"{kind} was not tried: {reason}" for reason in refusals if reason]
        return [gvf for gvf, reason in zip(wanted, refusals, strict=True) if not reason]

    def _winner(self, gvf: dict[str, Any], scores: Mapping[str, Any]) -> dict[str, Any]:
        given = scores[AS_GIVEN]
        errors = {label: score["error"] for label, score in scores.items()}
        ranked = [label for label, score in scores.items() if score["relative_error"] is not None]
        # Where the spec's own learner could not be measured, nothing is known to beat it.
        is_open = ranked and (AS_GIVEN in ranked or given["status"] == "diverged")
        label = min(ranked, key=errors.__getitem__) if is_open else AS_GIVEN
        return {
            "name": gvf["name"],
            "winner": label,
            "learner": self._candidates.get(label, gvf.get("learner")),
            "relative_error": scores[label]["relative_error"],
            "given_relative_error": given["relative_error"],
            "ratio_to_naive": scores[label]["ratio_to_naive"],
            "errors": errors,
            "note": scores[label]["note"],
        }

    def _ranking(self, scores: Mapping[str, Any], winners: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """By the geometric mean of the error over each GVF's best, so that a hard GVF counts as an easy one does."""
        best = {w["name"]: w["errors"][w["winner"]] for w in winners if w["relative_error"]}
        wins = Counter(winner["winner"] for winner in winners if winner["name"] in best)
        ranking = []
        for label in (AS_GIVEN, *self._candidates):
            own = {name: by_label[label] for name, by_label in scores.items() if label in by_label}
            ratios = [own[name]["error"] / least for name, least in best.items() if own.get(name, {}).get("error")]
            entry: dict[str, Any] = {"candidate": label, "learner": self._candidates.get(label), "wins": wins[label]}
            entry |= {"ratio_to_best": statistics.geometric_mean(ratios) if ratios else None, "scored": len(ratios)}
            if own:
                ranking.append(entry | {"diverged": sum(score["status"] == "diverged" for score in own.values())})
        return sorted(ranking, key=lambda entry: (entry["diverged"], entry["ratio_to_best"] or math.inf))


def searches_features(spec: HordeSpec) -> bool:
    return any(isinstance(block, Ltu) and block.search for block in spec.features or ())


def _caveats(spec: HordeSpec) -> Iterator[str]:
    """Where a winner, on its own, will not give the error that it was ranked by."""
    if searches_features(spec):
        yield "All the candidates voted in one feature search. Alone, the winners will keep other units."
    for name in greedy_sources(spec):
        yield (
            f"Every candidate followed the policy that is greedy in {shown(name)} as given. "
            "Another learner there changes that policy, and a lower error need not mean a better one."
        )
