"""A horde that learns from a log, and is scored as it goes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from gvf.engine.batch import WATCHED, Wanted
from gvf.engine.parse import parse
from gvf.engine.reports import finite_or_none
from gvf.errors import InvalidInput, TooLarge
from gvf.horde import Horde
from gvf.interface import BaseHorde
from gvf.learners.kernel import Floats
from gvf.offline.horizons import HorizonScore
from gvf.offline.recent import Recent
from gvf.offline.scores import Scores, Steps
from gvf.readers.chunks import batched
from gvf.readers.transitions import Step, Transitions
from gvf.spec.learners import has_hard_horizon
from gvf.spec.models import HordeSpec
from gvf.spec.source import SpecSource

STREAM = "replay"
ERRORS = ("error", "last_reading_error", "running_average_error")
_BATCH_VALUES = 50_000
_BATCH_ROWS = 200
_INPUTS = ("cumulant", "gamma_next", "rho", "live", "level", "duration")


class Replay(Horde):
    def __init__(self, spec: SpecSource) -> None:
        super().__init__(spec)
        self.spec: HordeSpec = self._engine.state.plan.spec
        self.names = self._engine.state.plan.names
        if not self.names:
            raise InvalidInput("gvfs: the spec has none, so there is nothing to predict")
        needed, free = self._engine.bytes_needed(), psutil.virtual_memory().available
        if needed > free:
            raise TooLarge(f"{len(self.names):,} GVFs need {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free")
        self._recent = Recent(len(self.names))
        self._horizons: dict[int, HorizonScore] = {}

    def run(self, transitions: Transitions, write: Callable[[Floats], None] | None = None) -> dict[str, Any]:
        """Learns from the whole log, and returns the scores. `write` gets each batch of rows' predictions."""
        scores = Scores(len(self.names), transitions.log.rows)
        for k, gvf in enumerate(self.spec.gvfs):
            if gvf.ask and has_hard_horizon(gvf):
                self._horizons[k] = HorizonScore(gvf.ask, scores.first_row)
        for batch in _batches(transitions, len(self.names)):
            rows = np.array([step.row for step in batch])
            is_last = np.array([step.is_last for step in batch])
            steps = self._learn(transitions, batch)
            self._recent.take(steps, rows, scores.take(steps, rows, is_last))
            for column, horizon in self._horizons.items():
                horizon.take(steps, column, rows.tolist())
            if write:
                write(steps.predictions[[step.is_new_row for step in batch]])
        # A robot that goes on from here must not have its first reading joined to the log's last.
        self.drop_stream(STREAM)
        return self._result(scores)

    def last_rows(self) -> tuple[NDArray[np.int64], dict[str, Floats]]:
        """What the plots show."""
        return self._recent.series({column: horizon.recent for column, horizon in self._horizons.items()})

    def _learn(self, transitions: Transitions, batch: Sequence[Step]) -> Steps:
        state = self._engine.state
        try:
            request = parse(
                {"stream": STREAM, "transitions": [s.transition for s in batch]}, state.plan, state.streams, False
            )
        except InvalidInput as error:
            raise transitions.located(error, batch) from None
        watched = state.step(request.batch, Wanted(watched=self.names)).watched
        return Steps(*(watched[:, WATCHED[row]] for row in ("value", *_INPUTS)))

    def _result(self, scores: Scores) -> dict[str, Any]:
        measured = scores.summary(off_policy=np.array([gvf.policy is not None for gvf in self.spec.gvfs]))
        for column, horizon in self._horizons.items():
            for key, value in horizon.summary().items():
                measured[key][column] = value
        gvfs: list[dict[str, Any]] = []
        for k, gvf in enumerate(self.gvfs()):
            score = {"name": gvf["name"], "status": gvf["status"]}
            has_diverged = gvf["status"] == "diverged"
            score |= {key: None if has_diverged else finite_or_none(values[k]) for key, values in measured.items()}
            score["scored_rows"] = int(measured["scored_rows"][k])
            for key in ERRORS:
                score[f"relative_{key}"] = _ratio(score[key], score["return_std"])
            naive = min((score[key] for key in ERRORS[1:] if score[key] is not None), default=None)
            score["ratio_to_naive"] = _ratio(score["error"], naive) if score["return_std"] else None
            gvfs.append(score | {"note": _note(gvf, score)})
        ratios = [gvf["ratio_to_naive"] for gvf in gvfs if gvf["ratio_to_naive"] is not None]
        summary: dict[str, Any] = {"compared": len(ratios), "better_than_naive": sum(ratio < 1 for ratio in ratios)}
        for key in (*(f"relative_{key}" for key in ERRORS), "ratio_to_naive"):
            known = [gvf[key] for gvf in gvfs if gvf[key] is not None]
            summary[f"median_{key}"] = float(np.median(known)) if known else None
        return {"scored_from_row": scores.first_row, "summary": summary, "gvfs": gvfs}


def feed(horde: BaseHorde, transitions: Transitions) -> None:
    """Teaches the log to another horde, on a stream that no robot uses."""
    for batch in _batches(transitions, 1):
        horde.send([step.transition for step in batch], stream=STREAM, reply="none")
    horde.drop_stream(STREAM)


def _batches(transitions: Transitions, gvfs: int) -> Iterator[list[Step]]:
    width = max(gvfs, len(transitions.log.columns))
    return batched(transitions.steps(), min(max(_BATCH_VALUES // width, 1), _BATCH_ROWS))


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def _note(gvf: dict[str, Any], score: dict[str, Any]) -> str | None:
    stats = gvf["stats"]
    if gvf["status"] == "diverged":
        return f"Diverged. {gvf['hint']}"
    notes = [f"Skipped {stats['skipped']:,} step(s): {stats['skip_reason']}."] if stats["skipped"] else []
    if score["error"] is None and gvf["spec"].get("policy") and score["scored_rows"]:
        notes.append("Not scored: the log follows the target policy too seldom to estimate the error.")
    elif score["error"] is None:
        notes.append("Not scored: the log's last third holds too few whole returns.")
    elif score["return_std"] == 0:
        notes.append("The return is constant over the scored rows.")
    return " ".join(notes) or None
