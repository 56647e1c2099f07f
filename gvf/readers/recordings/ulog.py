"""PX4's ULog, through pyulog, which holds the file in memory."""

import contextlib
import heapq
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from gvf.errors import InvalidInput
from gvf.readers.recordings.source import Message, Topic

_ROWS = 1024


class FlightLog:
    clock = "the flight controller's clock"

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its warnings.
                    log = ULog(file)
            except Exception as error:  # It has no one error for a damaged file.
                raise InvalidInput(f"{path}: cannot be read as a ULog: {error}") from None
        self.notes = ["Parts of the file are damaged, and are passed over."] if log.file_corruption else []
        self._data = {f"{d.name}/{d.multi_id}" if d.multi_id else d.name: d.data for d in log.data_list}
        self.topics = {name: Topic(name.partition("/")[0], len(data["timestamp"])) for name, data in self._data.items()}

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        return heapq.merge(*map(self._messages, topics), key=lambda message: message.time)

    def _messages(self, topic: str) -> Iterator[Message]:
        data = self._data[topic]
        columns: dict[str, list[str]] = {}
        for name in data:  # pyulog gives an array as `q[0]`, `q[1]`, ….
            columns.setdefault(name if "." in name else re.sub(r"\[\d+\]$", "", name), []).append(name)
        order = np.argsort(data["timestamp"], kind="stable")
        for start in range(0, len(order), _ROWS):
            rows = order[start : start + _ROWS]
            values: list[Any] = [
                data[name][rows] if parts == [name] else np.column_stack([data[part][rows] for part in parts])
                for name, parts in columns.items()
            ]
            for row in zip(*(column.tolist() for column in values), strict=True):
                content = dict(zip(columns, row, strict=True))
                yield Message(topic, content["timestamp"] / 1e6, content)
