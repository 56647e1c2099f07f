"""Records that would fill the memory, kept in a temporary file and read back for one GVF at a time."""

import tempfile
import weakref

import numpy as np

from gvf.learners.kernel import Floats


class Spill:
    def __init__(self, gvfs: int, most_records: int, width: int) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._most, self._width, self._counts = most_records, width, [0] * gvfs

    def append(self, gvf: int, records: Floats) -> None:
        self._seek(gvf, self._counts[gvf])
        rest = records.tobytes()
        while rest:  # A disk that fills takes a part, and says why only at the next write.
            rest = rest[self._file.write(rest) :]
        self._counts[gvf] += len(records)

    def read(self, gvf: int, start: int = 0, stop: int | None = None) -> Floats:
        """[records, width]."""
        self._seek(gvf, start)
        count = (self._counts[gvf] if stop is None else stop) - start
        return np.fromfile(self._file, np.float64, count * self._width).reshape(-1, self._width)

    def _seek(self, gvf: int, record: int) -> None:
        self._file.seek(8 * self._width * (gvf * self._most + record))
