"""What `gvf.replay` returns."""

import html
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gvf.api.cli.replaying import Replayed
from gvf.api.notebook import frames
from gvf.api.notebook.keywords import with_keywords
from gvf.api.rendering import html_report, tables
from gvf.api.rendering.text import account_lines, printable
from gvf.horde import Horde
from gvf.learners.chunk import HIGH, LOW, VALUE
from gvf.offline.hindsight import FOLLOWED, TRUSTS, trusts_of
from gvf.readers.frames import Frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIRST_SCORES = ("name", "typical_error", "typical_naive_error", "unit", "best_naive", "coverage", "good", "verdict")
_TEXT_SCORES = ("name", "unit", "best_naive", "verdict", "status", "note")


class ReplayResult:
    """`gvf.replay` returns this result, which a notebook shows as the whole report.

    Its tables are pandas or polars frames, whichever you passed. If you passed a path, they are dicts of numpy arrays.
    """

    def __init__(self, replayed: Replayed, frame: Frame | None) -> None:
        self._log, self._learner, self._result = replayed
        self._frame = frame

    @cached_property
    def predictions(self) -> Any:
        """A table of the answers at each row of the log.

        Each prediction has the columns `NAME`, `NAME:low`, `NAME:high` and `NAME:trust`. `NAME:outcome` is what really
        followed.
        """
        columns: dict[str, Any] = {}
        for k, gvf in enumerate(self._learner.spec.gvfs):
            answers = self._learner.hindsight.read(k)
            columns |= {
                gvf.name: answers[:, VALUE],
                f"{gvf.name}:low": answers[:, LOW],
                f"{gvf.name}:high": answers[:, HIGH],
                f"{gvf.name}:trust": np.array(TRUSTS, object)[trusts_of(answers)],
                f"{gvf.name}:outcome": answers[:, FOLLOWED],
            }
        return frames.by_row(columns, self._log, self._frame, self._zone)

    @cached_property
    def scores(self) -> Any:
        """A table with a row for each prediction.

        It has the prediction's error, the naive predictors' errors, the `coverage` of its intervals, the share of its
        answers that were `good`, and a `verdict`.
        """
        gvfs: Sequence[Mapping[str, Any]] = self._result["gvfs"]
        keys = dict.fromkeys([*_FIRST_SCORES, *(key for gvf in gvfs[:1] for key in gvf if key != "streams")])
        kinds = {key: object if key in _TEXT_SCORES else int if key.endswith("rows") else float for key in keys}
        return frames.by_name({key: np.array([gvf[key] for gvf in gvfs], kinds[key]) for key in keys}, self._frame)

    @property
    def horde(self) -> Horde:
        """The horde that learned the log. Step it with the rows that follow the log to go on live."""
        return self._learner

    @property
    def alarms(self) -> list[dict[str, Any]] | None:
        """A list of the log's alarms. It is None unless you gave `alarms=True`, or the spec has `alarms`."""
        return self._result.get("alarms")

    @property
    def notes(self) -> list[str]:
        """How the log was read, and what was left out."""
        return list(map(with_keywords, [*account_lines(self._result["log"]), *map(printable, self._result["notes"])]))

    def plot(self, names: str | Sequence[str] | None = None, *, rows: int = 500) -> "Figure":
        """Plot the last `rows` of the named predictions, with their intervals and what really followed.

        Without `names`, it plots the first six predictions. It needs matplotlib, and returns the figure.
        """
        from gvf.api.notebook.plot import plot

        return plot(self._learner, self._log, self._zone, names, rows)

    def __repr__(self) -> str:
        return "\n".join([*self.notes, tables.verdict(self._result)])

    def _repr_html_(self) -> str:
        # In a frame of its own, the report's styles and scripts cannot touch the notebook's.
        page = html_report.render(self._result, self._learner, self._log)
        # Without a base, its links to its own plots would lead to the notebook's page.
        page = html.escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width:100%;height:720px;border:0"></iframe>'

    @property
    def _zone(self) -> str | None:
        """None where the log has the times on some wall, and nobody has said whose."""
        is_wall = self._log.clock is not None and np.all(self._log.clock.is_wall)
        return self._log.time_zone or self._learner.spec.time_zone or (None if is_wall else "UTC")
