"""Each tutorial runs as written, top to bottom, in one shell in an empty folder. `make tutorials` runs these.

A block with `title="FILE"` is saved as that file, and an `sh` block is run. A comment `<!-- check: COMMAND -->` is
run too; `$PRINTED` is the file that holds all that the tutorial has printed so far.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.processes import clean_environment, free_port

PAGES = sorted((ROOT / "docs/tutorials").glob("*.md"))
PARTS = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```|<!-- check: (.*?) -->', re.DOTALL | re.MULTILINE)
PORTS = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=--port ))\d{4}\b")


def commands(text):
    for language, file, body, check in PARTS.findall(text):
        if file:
            yield f"printf %s {shlex.quote(body)} > {shlex.quote(file)}"
        elif check or language == "sh":
            yield check or body


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_tutorial(page, tmp_path):
    text, printed = page.read_text(), tmp_path / "printed.txt"
    assert "<!-- check:" in text
    ports = {port: str(free_port()) for port in PORTS.findall(text)}
    script = "\n".join(["trap 'echo \"failed: $BASH_COMMAND\"' ERR", *commands(PORTS.sub(lambda m: ports[m[0]], text))])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (folder := tmp_path / "work").mkdir()
    with printed.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=clean_environment(PATH=path, PRINTED=str(printed)),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(270) == 0, printed.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
