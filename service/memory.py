"""The memory budget that all of a server's hordes share."""

import threading
from typing import Protocol

from pydantic import ByteSize

from gvf.errors import TooLarge


class Budget(Protocol):
    @property
    def total(self) -> int: ...

    @property
    def free(self) -> float: ...

    def reserve(self, holder: object, size: int) -> None:
        """Sets what one holder takes, or raises `TooLarge`. Shrinking always succeeds."""

    def transfer(self, holder: object, successor: object) -> None: ...

    def release(self, holder: object) -> None: ...


class MemoryBudget(Budget):
    def __init__(self, total: int) -> None:
        self._total = total
        self._reserved: dict[object, int] = {}
        self._lock = threading.Lock()

    @property
    def total(self) -> int:
        return self._total

    @property
    def free(self) -> int:
        with self._lock:
            return self.total - sum(self._reserved.values())

    def reserve(self, holder: object, size: int) -> None:
        with self._lock:
            held = self._reserved.get(holder, 0)
            free = self.total - sum(self._reserved.values()) + held
            if size > max(free, held):
                raise TooLarge(
                    f"memory: the horde would need an estimated {readable(size)} ({size:,} bytes), and the budget "
                    f"of {readable(self.total)} leaves it {readable(free)}. Use fewer GVFs, features or streams, "
                    "or raise --memory"
                )
            self._reserved[holder] = size

    def transfer(self, holder: object, successor: object) -> None:
        with self._lock:
            self._reserved[successor] = self._reserved.pop(holder)

    def release(self, holder: object) -> None:
        with self._lock:
            self._reserved.pop(holder, None)


def readable(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
