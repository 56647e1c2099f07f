"""A call of `refit`, as short turns on the horde's thread with waits between them.

A refit begins only while no fit is awaited, so it never throws away one that another caller waits for. A caller is
content with the first that begins after its call, whoever began it, so callers that come together share one.
"""

from gvf.engine.engine import AnyEngine
from gvf.errors import expected


class Refit:
    def __init__(self, ticket: str | None = None) -> None:
        """With the `ticket` of an earlier one, it goes on from where that was."""
        self._engine_id, self._number = "", 0
        if ticket is not None:
            self._engine_id, _, number = ticket.partition("-")
            if not (number.isascii() and number.isdigit() and len(number) < 20):
                raise expected("ticket", "the one that an earlier reply gave", ticket)
            self._number = int(number)

    @property
    def ticket(self) -> str:
        return f"{self._engine_id}-{self._number}"

    def advance(self, engine: AnyEngine) -> bool:
        """Does what can be done without waiting, and says whether the fit is in use."""
        if engine.state.compiled.model is None or not engine.state.counts.steps:
            return True
        # The horde may have been recovered or replaced since the last turn, and then counts its refits anew.
        if self._engine_id != engine.id or self._number > engine.refits + 1:
            self._engine_id, self._number = engine.id, engine.refits + 1
        if engine.refits > self._number:
            return True
        if not engine.serve_awaited():
            return False
        if engine.refits == self._number:
            return True
        engine.begin_refit()
        return False
