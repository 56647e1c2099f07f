"""Acknowledged changes that raised an error when they were replayed. A horde keeps them as part of its state."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgpack
from pydantic import BaseModel

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry, TransitionBatch
from gvf.engine.observing.streams import Stream
from gvf.errors import Unavailable, shown

# They travel in a snapshot's first chunk, which holds no more than this beside searched policies' episodes.
MOST_BYTES = 15 * 2**20
UPKEEP = ("settle", "expire", "apply set aside", "serve")
"""The server's own entries, which it makes again when they are due. No reply promised them, so they are not kept."""


class SetAside(BaseModel, strict=True):
    format: int
    """That of the journal, for a later release to read the entry by."""
    packed: bytes
    change: str
    """What it is, in words."""
    error: str
    layout: bytes | None = None
    """For steps that are still wanted: which signal or action each of their numbers is."""
    streams: dict[str, Any] = {}
    """For steps: where their streams stood, without which the first of each would be only a start."""

    @classmethod
    def of(cls, format: int, entry: Entry, error: str, compiled: CompiledSpec, streams: Mapping[str, Stream]) -> Self:
        kept = cls(format=format, packed=msgpack.packb(entry), change=_in_words(entry), error=error)
        if entry["op"] == "batch":
            kept.layout = _layout(compiled)
            for name in {segment.stream for segment in kept.batch().segments} & streams.keys():
                unneeded = {"has_traces": False, "fingerprints": b"", "future": {}}
                kept.streams[name] = streams[name].store(compiled.observer) | unneeded
        return kept

    def batch(self) -> TransitionBatch:
        return TransitionBatch.from_entry(msgpack.unpackb(self.packed))

    def can_be_learned_under(self, compiled: CompiledSpec) -> bool:
        """Only steps can. A reset or a pause that came weeks late would undo what its sender has done since."""
        return self.layout == _layout(compiled)


def check_room(kept: Iterable[SetAside]) -> None:
    if sum(len(one.packed) for one in kept) > MOST_BYTES:
        raise Unavailable(f"its journal has changes that raise errors, over the {MOST_BYTES:,} bytes to be set aside")


def describe(kept: Mapping[str, SetAside]) -> list[dict[str, str]]:
    return [{"change": one.change, "error": one.error} for one in kept.values()]


def _layout(compiled: CompiledSpec) -> bytes:
    reader, actions = compiled.observer.reader, compiled.actions
    sizes = {name: len(columns) for name, columns in reader.columns.items()}
    return bytes(msgpack.packb([sizes, reader.index_sizes, actions.names, actions.size]))


def _in_words(entry: Entry) -> str:
    match entry["op"]:
        case "batch":
            return f"learn {entry['count']:,} transition(s)"
        case "spec":
            return f"change the spec, and with it the GVFs {shown([g['name'] for g in entry['put']] + entry['remove'])}"
        case "reset":
            return f"reset the GVF {shown(entry['gvf'])}"
        case "improve":
            return f"improve the policy {shown(entry['policy'])}"
        case "rollback":
            return f"roll the policy {shown(entry['policy'])} back to version {entry['version']}"
        case "refit":
            return "refit the model"
        case "acknowledge":
            return f"acknowledge the alarm {entry['id']}"
        case "pause":
            return "pause" if entry["paused"] else "resume"
        case "drop":
            return f"drop the streams {shown(entry['streams'])}"
        case other:
            return str(other)
