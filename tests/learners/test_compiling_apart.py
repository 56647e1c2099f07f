"""A small package beside a copy of the compiling modules stands in for an installed gvf."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from gvf.learners import kernel
from tests.support.processes import clean_environment, wait_for

pytestmark = pytest.mark.long  # Each test compiles, in a process of its own.

KERNELS = """
import os, time
from pathlib import Path

from numba.extending import overload

from gvf.learners.kernel import kernel

def meet(name): ...

@overload(meet, prefer_literal=True)
def _while_compiling(name):
    "Lets neither kernel be compiled until the other's compiling has begun."
    Path(name.literal_value).touch()
    while not (Path("doubled").exists() and Path("halved").exists()):
        time.sleep(0.01)
    return lambda name: None

@kernel
def doubled(x):
    meet("doubled")
    return 2 * x

@kernel
def halved(x):
    meet("halved")
    return x / 2

@kernel
def negated(x):
    return -x

def job():
    return halved(doubled(3))
"""
PROGRAM = """
import sys
from gvf.learners import toys
from gvf.learners.compiling import workers

workers.worker_count = lambda: 2
workers.expect([workers.Job("gvf.learners.toys:job")])
{}
print({}, sum(len(one.stats.cache_misses) for one in (toys.doubled, toys.halved, toys.negated)))
"""
SERVING = "workers.is_serving = lambda: True"


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "gvf/learners"
    shutil.copytree(
        Path(kernel.__file__).with_name("compiling"), folder / "compiling", ignore=lambda *_: ["__pycache__"]
    )
    shutil.copy(kernel.__file__, folder)
    for path, text in {"../__init__.py": "", "__init__.py": "", "toys.py": KERNELS}.items():
        (folder / path).write_text(text)
    (tmp_path / "temporary").mkdir()
    return tmp_path


def start(root, first, call, **variables):
    """It prints the call's result, and how many kernels it has compiled itself. It has no `__main__` guard."""
    (root / "program.py").write_text(PROGRAM.format(first, call))
    environment = clean_environment(NUMBA_CACHE_DIR="", TMPDIR=str(root / "temporary"), **variables)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, "program.py"], cwd=root, env=environment, text=True, **pipes)


def printed(process):
    try:
        return process.communicate(timeout=120)[0]
    finally:
        process.kill()


def test_two_workers_compile_at_once_although_one_kernel_takes_the_others_result(root):
    assert printed(start(root, "", "toys.job()")) == "3.0 0\n"
    assert not list((root / "temporary").iterdir())


def test_a_server_compiles_nothing_itself_even_with_no_folder_to_write_and_a_kernel_that_no_job_reaches(root):
    # Files stand where the folders would be made, which stops root too.
    for folder in ("gvf/learners", "gvf/learners/compiling"):
        (root / folder / "__pycache__").touch()
    server = start(root, SERVING, "toys.negated(toys.job())", XDG_CACHE_HOME=str(root / "gvf/learners/__pycache__"))
    assert printed(server) == "-3.0 0\n"


def test_where_workers_fail_the_process_compiles_for_itself(root):
    (root / "gvf/learners/compiling/worker.py").write_text("raise MemoryError")
    assert printed(start(root, "", "toys.negated(1)")) == "-1 1\n"


def test_workers_end_with_a_parent_that_is_killed(root):
    with start(root, SERVING + "; workers.worker_count = lambda: 1", "toys.job()") as parent:
        try:
            wait_for((root / "doubled").exists, "the worker to compile")
            [worker] = psutil.Process(parent.pid).children()
        finally:
            parent.kill()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended, "the worker to end")
    assert not list((root / "temporary").iterdir())
