"""Measures the product, and writes docs/performance.md.

    python -m benchmarks [SECTION ...] [--data FOLDER] [--cache FOLDER]

A section is a module of this package with `measure(data: Path | None) -> str`, which returns Markdown under a `##`
heading. Each runs in a process of its own. Sections that are not named, or that fail, keep the text that they had.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import CACHE_VARIABLE, machine

# In the order of the page.
TOPICS = {
    "The quality of the answers": [
        "defaults",
        "seasons",
        "what_if",
        "plans",
        "choices",
        "time_until",
        "alarms",
        "policy_search",
    ],
    "Speed in process": [
        "steps",
        "defaults_cost",
        "curves",
        "kernels",
        "thesis_learners",
        "growth",
        "adding",
        "discovery",
    ],
    "The server": [
        "speed",
        "what_if_speed",
        "start",
        "checkpoint",
        "wear",
        "takeover",
        "soak",
        "neighbours",
        "analysis",
        "cluster",
        "control_loop",
    ],
    "Logs and the dashboard": ["replay", "watching"],
}
SECTIONS = [name for names in TOPICS.values() for name in names]
# These time nothing by the clock, and so run side by side. The others have the machine to themselves.
_UNTIMED = {"what_if", "defaults", "seasons", "time_until", "soak", "replay"}

_ROOT = Path(__file__).parents[1]
_MARKER = re.compile(r"^<!-- section: (\w+) -->\n", re.MULTILINE)
_MOST_SECONDS = 1800
_CHILD = """
import importlib, pathlib, sys
name, out, *data = sys.argv[1:]
text = importlib.import_module(f"benchmarks.{name}").measure(pathlib.Path(data[0]) if data else None)
pathlib.Path(out).write_text(text, "utf-8")
"""
_INTRODUCTION = """\
# Performance

This page shows how accurate the answers are, and what they cost in time and memory.
`python -m benchmarks --data FOLDER` writes it, from simulations and from [public logs](../benchmarks/README.md).
It was measured on {machine}.

| Topic | Sections |
|---|---|
{contents}

## How to read the figures

**The defaults were developed on the logs and simulations that are scored here.** No accuracy figure comes from data
that was held back during development, so expect less on your own data. The other methods got far less tuning.
`gvf replay` scores the defaults on a log of your own.

Times vary from run to run, and a server shares the machine's cores with its clients. Trust a ratio more than a time.

- A **GVF** is one question, and a **horde** is a set of GVFs that learn from the same signals.
  [Concepts](concepts.md) explains both.
- The **default** is the learner that a GVF gets when its spec names none.
- **RMSE** is the root mean squared error.
- **In process** means that the horde is a `gvf.Horde` in the calling program, with no server.
- **CPU time** is the time for which a processor was busy. It leaves out waiting.
- A **round trip** is the time from sending a request to having read its reply.
- The **reference horde** is a large horde for timings. It has 2,160 GVFs, which predict 540 sensors at four discounts
  and learn by TD(λ) with λ = 0.9. Of its 6,065 binary features, 457 are active, and a tenth of those change at each
  step.
"""


def measured(name: str, data: Path | None) -> tuple[str, str | None]:
    """The name, and the section's text, or None if it failed."""
    with tempfile.TemporaryDirectory() as folder:
        out, started = Path(folder) / "section.md", time.monotonic()
        command = [sys.executable, "-c", _CHILD, name, str(out), *([str(data.resolve())] if data else [])]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        try:
            subprocess.run(command, cwd=_ROOT, env=environment, check=True, timeout=_MOST_SECONDS)
        except subprocess.SubprocessError:
            return name, None
        text = out.read_text("utf-8").strip()
    print(f"{text}\n\n({name} took {time.monotonic() - started:.0f} s)\n", flush=True)
    return name, text


def all_measured(names: Sequence[str], data: Path | None) -> Iterator[tuple[str, str | None]]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda name: measured(name, data), [name for name in names if name in _UNTIMED])
    yield from (measured(name, data) for name in names if name not in _UNTIMED)


def rewritten(page: str, new: Mapping[str, str]) -> str:
    _, *parts = _MARKER.split(page)
    texts = dict(zip(parts[::2], parts[1::2], strict=True)) | dict(new)
    sections = [f"<!-- section: {name} -->\n{texts[name].strip()}\n" for name in SECTIONS if name in texts]
    links = {topic: [_link(texts[name]) for name in names if name in texts] for topic, names in TOPICS.items()}
    contents = "\n".join(f"| {topic} | {', '.join(own)} |" for topic, own in links.items())
    return "\n".join([_INTRODUCTION.format(machine=machine(), contents=contents), *sections])


def _link(text: str) -> str:
    heading = text.strip().partition("\n")[0].removeprefix("## ")
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{heading}](#{anchor})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"by default all: {', '.join(SECTIONS)}")
    parser.add_argument("--data", type=Path, help="the folder of public logs")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the forecasts of the peers in `seasons`")
    parser.add_argument("--out", type=Path, default=_ROOT / "docs/performance.md", help="the page to write")
    arguments, failed = parser.parse_args(), []
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is called {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data: {arguments.data} is not a folder")
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
        os.environ[CACHE_VARIABLE] = str(arguments.cache.resolve())
    for name, text in all_measured(arguments.sections or SECTIONS, arguments.data):
        if text is None:
            failed.append(name)
        else:
            page = arguments.out.read_text("utf-8") if arguments.out.exists() else ""
            arguments.out.write_text(rewritten(page, {name: text}), "utf-8")
    if failed:
        sys.exit(f"These sections failed, and keep their earlier text: {', '.join(failed)}")


if __name__ == "__main__":
    main()
