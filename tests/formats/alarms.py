"""Writes a snapshot of a horde amid an alarm: `python -m tests.formats.alarms NAME`.

It uses the public interface alone, so that any release can run it. Released files are never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import gvf
from tests.engine.alarms.plant import eventful

(SPEC, MOVES), STORED = eventful(4), 1250

if __name__ == "__main__":
    taught = gvf.Horde(SPEC)
    taught.send(MOVES[:STORED])
    with tempfile.TemporaryDirectory() as folder:
        taught.save(Path(folder, "alarms.gvf"))
        Path(folder, "expected.json").write_text(json.dumps(taught.alarms(), allow_nan=False))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", folder)
