import re
import subprocess
import sys

import pytest

import gvf
from tests.support import ROOT
from tests.support.processes import GVF, clean_environment


def test_the_client_loads_neither_the_compiler_nor_the_web_framework():
    program = "import sys, gvf, gvf.spec; gvf.connect(); print(sorted({'numba', 'fastapi'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_both_hordes_have_the_same_methods():
    local, remote = ({name for name in dir(kind) if name[0] != "_"} for kind in (gvf.Horde, gvf.RemoteHorde))
    assert local - remote == {"load"}
    assert remote - local == {"feed", "subscribe", "subscribe_alarms"}


def test_every_export_exists_and_is_documented():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("python.md", "reference.md"))
    assert [name for name in gvf.__all__ if not getattr(gvf, name) or name not in manual] == []


def test_the_lock_files_pin_the_same_versions_and_name_no_address():
    running, tested = ((ROOT / f"requirements{end}.lock").read_text().splitlines() for end in ("", "-dev"))
    assert {line.split()[0] for line in running} < {line.split()[0] for line in tested}
    lines = running + tested
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)] == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["--store", "postgres://db"], {}, "sqlite:///FILE"),
        ([], {"GVF_STORE": "sqlite:///notes.txt"}, "not a database"),
        (["--port", "70000"], {}, "--port"),
    ],
)
def test_a_server_that_cannot_start_says_why(tmp_path, flags, variables, words):
    (tmp_path / "notes.txt").write_text("not a database, and not to be overwritten\n" * 20)
    environment = clean_environment(GVF_PORT="0", **variables)
    ended = subprocess.run(
        [GVF, "serve", *flags], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, words in ended.stderr, "Traceback" in ended.stderr) == (2, True, False), ended.stderr
