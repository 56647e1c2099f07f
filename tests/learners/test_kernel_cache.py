"""A small package beside a copy of the cache's module stands in for an installed gvf."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gvf.learners import kernel
from tests.support.processes import clean_environment

pytestmark = pytest.mark.long  # Each test compiles, in a process of its own.

CALLER = """
from gvf.learners.constants import SCALE
from gvf.learners.kernel import kernel

@kernel
def scaled(x):
    return SCALE * x
"""
PROGRAM = "from gvf.learners.caller import scaled; print(scaled(2), len(scaled.stats.cache_hits))"

# There is room for numba's index, and none for the code.
NEARLY_FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)); "
# Permissions do not stop root, so the files by which numba tries a folder are refused here.
READ_ONLY_ROOT = """
import errno, tempfile
def refuse(**_): raise OSError(errno.EROFS, "Read-only file system")
tempfile.TemporaryFile = refuse
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "gvf/learners"
    folder.mkdir(parents=True)
    shutil.copy(kernel.__file__, folder)
    shutil.copytree(Path(kernel.__file__).with_name("compiling"), folder / "compiling")
    for path, text in {
        "../__init__.py": "",
        "__init__.py": "",
        "constants.py": "SCALE = 3",
        "caller.py": CALLER,
    }.items():
        (folder / path).write_text(text)
    return folder


def result_and_hits(package, first="", **variables):
    environment = clean_environment(**{"NUMBA_CACHE_DIR": ""} | variables)
    command = [sys.executable, "-B", "-c", first + PROGRAM]
    return subprocess.check_output(command, cwd=package.parents[1], env=environment, text=True).split()


def test_a_kernel_is_compiled_again_when_what_it_imports_changes_or_its_cache_is_damaged(package):
    assert result_and_hits(package) == ["6", "0"]
    (package / "constants.py").write_text("SCALE = 4")
    assert result_and_hits(package) == ["8", "0"]
    for file in package.glob("__pycache__/*.nbi"):
        file.write_bytes(b"")
    assert result_and_hits(package) == ["8", "0"]
    assert result_and_hits(package) == ["8", "1"]


def test_kernels_run_where_no_folder_is_writable(package):
    # Files stand where the folders would be made, which stops root too.
    (package / "__pycache__").touch()
    assert result_and_hits(package, XDG_CACHE_HOME=str(package / "__pycache__")) == ["6", "0"]


def test_a_failed_write_does_not_bring_back_the_last_releases_code(package):
    assert result_and_hits(package) == ["6", "0"]
    (package / "constants.py").write_text("SCALE = 4")
    assert result_and_hits(package, NEARLY_FULL_DISK) == ["8", "0"]
    assert result_and_hits(package) == ["8", "0"]


@pytest.mark.parametrize("is_named", [False, True], ids=["beside the source", "in NUMBA_CACHE_DIR"])
def test_kernels_that_came_with_a_read_only_image_are_used(package, tmp_path, is_named):
    folder = str(tmp_path / "kernels") * is_named
    assert result_and_hits(package, NUMBA_CACHE_DIR=folder) == ["6", "0"]
    assert result_and_hits(package, READ_ONLY_ROOT, NUMBA_CACHE_DIR=folder) == ["6", "1"]


def test_the_whole_package_imports_where_no_folder_is_writable():
    program = READ_ONLY_ROOT + "import gvf.engine.warm_up, gvf.api.cli.main, gvf.analysis, gvf.supervised"
    subprocess.run([sys.executable, "-c", program], env=clean_environment(), check=True)
