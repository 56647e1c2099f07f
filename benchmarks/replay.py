"""`gvf replay --out --report` on a log, and on one ten times as long: its time and its peak memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.harness import report

_SENSORS = 6


def write_log(path: Path, rows: int) -> None:
    sensors = ", ".join(f"round(sin(k / {5 + 3 * s}) + random() / 10, 6) AS sensor{s}" for s in range(_SENSORS))
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY (SELECT k / 100 AS time, {sensors} FROM range({rows}) AS steps(k)) TO '{path}'")


def replay(log: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    outputs = ["--out", str(log.with_name("out.csv")), "--report", str(log.with_name("report.html"))]
    started = time.perf_counter()
    with subprocess.Popen(
        [Path(sys.executable).with_name("gvf"), "replay", log, *outputs], stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("gvf replay failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--format", choices=["csv", "jsonl", "parquet"], default="csv")
    arguments = parser.parse_args()

    measured = []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / f"log.{arguments.format}"
        # The first run compiles the kernels, and the second measures starting up.
        for rows in (100, 100, arguments.rows, 10 * arguments.rows):
            write_log(log, rows)
            measured.append(replay(log))
    (start, _), (short, small), (long, large) = measured[1:]
    times, memory = (long - start) / (short - start), large / small
    print(f"Starting takes {start:.1f} s; then {10 * arguments.rows / (long - start):,.0f} rows a second.")
    met = [
        report(
            "Time, ten times the rows",
            f"{short:.1f} s, {long:.1f} s: {times:.1f}× after starting",
            "≤ 12×",
            times <= 12,
        ),
        report(
            "Peak memory, ten times the rows", f"{small:.0f} MB, {large:.0f} MB: {memory:.2f}×", "≤ 1.1×", memory <= 1.1
        ),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
