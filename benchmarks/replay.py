"""`gvf replay` on a table and on a recording, and on each ten times as long: CPU time and peak memory."""

import math
import os
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.harness import GVF, section, table

_ROWS = 20_000
_RATE = 100


def readings(rows: int) -> Iterator[list[float]]:
    noise = random.Random(0)
    return ([round(math.sin(k / (5 + 3 * s)) + noise.random() / 10, 6) for s in range(6)] for k in range(rows))


def write_table(folder: Path, rows: int) -> Path:
    with (path := folder / "log.csv").open("w") as file:
        file.write("time,a,b,c,d,e,f\n")
        file.writelines(",".join(map(str, [k / _RATE, *row])) + "\n" for k, row in enumerate(readings(rows)))
    return path


def write_bag(folder: Path, rows: int) -> Path:
    store, kind = get_typestore(Stores.ROS2_HUMBLE), "geometry_msgs/msg/Wrench"
    wrench: Any = store.types[kind]
    vector: Any = store.types["geometry_msgs/msg/Vector3"]
    with Writer(path := folder / "bag", version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        connection = writer.add_connection("/wrist", kind, typestore=store)
        for k, row in enumerate(readings(rows), 1):
            message = wrench(vector(*row[:3]), vector(*row[3:]))
            writer.write(connection, k * 10**9 // _RATE, store.serialize_cdr(message, kind))
    return path


def replay(write: Callable[[Path, int], Path], rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [*GVF, "replay", str(write(Path(folder), rows)), "--out", "out.csv", "--report", "report.html"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("gvf replay failed")
    return [f"{rows:,}", f"{usage.ru_utime + usage.ru_stime:.1f} s", f"{usage.ru_maxrss / 1e3:.0f} MB"]


def measure(data: Path | None) -> str:
    replay(write_table, 1000)  # It compiles the kernels.
    logs = {"CSV": write_table, "ROS 2 bag, MCAP": write_bag}
    rows = [[name, *replay(write, rows)] for name, write in logs.items() for rows in (_ROWS, 10 * _ROWS)]
    method = """[`gvf replay`](logs.md) learns from a log of six simulated sensors, with its default questions. It
        writes both the predictions (`--out`) and the report (`--report`). The figures are for the whole command,
        including its start, once its code has been compiled."""
    return section("Replay", method, table(["Log", "Rows", "CPU time", "Peak memory"], rows))
