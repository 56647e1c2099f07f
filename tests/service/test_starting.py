import subprocess
import sys

from tests.support.processes import clean_environment

_BROKEN_SERVER = """
import gvf.service.supervisor
from gvf.api.cli.main import app

gvf.service.supervisor.warm_up_common = lambda: 1 / 0
app(["serve", "--port", "0"])
"""


def test_a_server_that_cannot_load_its_learners_exits(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-c", _BROKEN_SERVER],
        cwd=tmp_path,
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ended.returncode == 2
    assert "gvf: the learners could not be loaded (ZeroDivisionError" in ended.stderr
