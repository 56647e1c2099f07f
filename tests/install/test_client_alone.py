"""The client alone, installed with pip as on ROS 2 Humble: Python 3.10 and numpy 1.21. These download packages."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.processes import clean_environment, require


def run(*command, cwd=None):
    environment = clean_environment(PYTHONPATH="", PIP_DISABLE_PIP_VERSION_CHECK="1")
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=environment, text=True, timeout=240)


def new_environment(python, folder):
    run(python, "-m", "venv", folder)
    return folder / "bin/python", next(folder.glob("lib/*/site-packages"))


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it is now, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("api", "client", "gvf", "learners", "service"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in (".gitignore", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    git = [require("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--no-gpg-sign", "--message", "All"]):
        run(*git, *command)
    return folder


def test_it_is_small_and_runs_on_python_3_10(repository, server, name, tmp_path):
    python, packages = new_environment(
        os.environ.get("GVF_TEST_PYTHON_3_10") or require("python3.10"), tmp_path / "robot"
    )
    run(python, "-m", "pip", "install", "--quiet", "numpy==1.21.*")
    before = megabytes(packages)
    run(python, "-m", "pip", "install", "--quiet", f"git+{repository.as_uri()}#subdirectory=client")
    assert megabytes(packages) - before < 30
    printed = run(python, Path(__file__).with_name("robot.py"), server.url, name, cwd=tmp_path)
    assert printed.startswith("(3, 10) 1.21.")
    assert "pip install" in printed


def test_a_clone_without_links_gives_the_same_files(repository, tmp_path):
    run("git", "clone", "--quiet", "-c", "core.symlinks=false", repository, tmp_path / "clone")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=tmp_path / "clone/client")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        sources = [name for name in wheel.namelist() if name.startswith("gvf/")]
        assert "gvf/client/feed.py" in sources
        assert [name for name in sources if wheel.read(name) != (ROOT / name).read_bytes()] == []


@pytest.mark.parametrize("flags", [[], ["--editable"]])
def test_the_whole_project_installs_over_it(repository, tmp_path, flags):
    python, _ = new_environment(sys.executable, tmp_path / "laptop")
    install = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    run(*install, repository / "client")
    run(*install, *flags, repository)
    program = "import importlib.util as u; print(all(u.find_spec(f'gvf.{name}') for name in ('horde', 'api')))"
    assert run(python, "-c", program, cwd=tmp_path) == "True\n"
    assert run(python, "-m", "pip", "list", "--format=freeze").count("gvf") == 1
    assert (python.parent / "gvf").exists()
