"""What a horde remembers of one sender."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from gvf.engine.observations import Observation, Observer
from gvf.engine.readings import Reading

_RUNS_REMEMBERED = 64


class Message(NamedTuple):
    """One checked transition. The journal stores these fields in this order."""

    seq: int | None
    after_gap: bool
    obs: Reading | None
    action: list[float]
    behavior_prob: float
    reward: float
    next_obs: Reading
    terminated: bool
    truncated: bool


class Move(NamedTuple):
    before: Observation
    after: Observation
    message: Message


@dataclass
class Stream:
    seq: int | None = None
    run: str | None = None
    superseded: list[str] = field(default_factory=list)
    latest: Observation | None = None
    """The last `next_obs`, from which missing readings are held."""
    continuing: bool = False
    """Whether the next transition can start from `latest`."""
    has_traces: bool = False
    updated_at: float | None = None

    def begin_run(self, run: str) -> None:
        if self.run is not None:
            self.superseded = [*self.superseded, self.run][-_RUNS_REMEMBERED:]
        self.run, self.seq, self.latest, self.continuing = run, None, None, False

    def move(self, message: Message, observer: Observer) -> tuple[Observation | None, Observation, bool]:
        """Take a message. Gives its two states, the first being None at a start, and whether traces carry on."""
        before = self.latest if self.continuing and not message.after_gap else None
        if message.obs is not None and not (before and observer.matches(message.obs, before)):
            before = observer.observe(message.obs, self.latest, continuing=False)
        after = observer.observe(message.next_obs, before or self.latest, continuing=before is not None)
        is_unbroken = before is not None and before is self.latest
        # Whatever follows an ending starts afresh, and so clears the traces.
        self.latest, self.continuing = after, not (message.terminated or message.truncated)
        if message.seq is not None:
            self.seq = message.seq
        return before, after, is_unbroken

    def store(self, observer: Observer) -> dict[str, Any]:
        return vars(self) | {"latest": self.latest and observer.store(self.latest)}

    @classmethod
    def restore(cls, stored: Any, observer: Observer) -> Self:
        fields = _StoredStream.model_validate(stored).model_dump()
        fields["latest"] = fields["latest"] and observer.restore(fields["latest"])
        return cls(**fields)


class _StoredObservation(BaseModel):
    numbers: dict[str, list[float]]
    active: dict[str, list[int]]
    memory: dict[str, float]


class _StoredStream(BaseModel):
    seq: int | None
    run: str | None
    superseded: list[str]
    latest: _StoredObservation | None
    continuing: bool
    has_traces: bool
    updated_at: float | None
