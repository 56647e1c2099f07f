"""The wheel is whole however the source came, and each rule about imports can fail."""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.processes import require

FOLDERS = ("api", "gvf", "learners", "service")
CONTRACTS = [
    c["name"] for c in tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
]
BREACHES = {
    "Nothing imports the api, which alone knows the web framework": ("service", "fastapi"),
    "Only the api imports the service": ("gvf", "gvf.service.settings"),
    "Learners are numerics only": ("learners", "gvf.limits"),
    "The default learners build on the model, the papers' learners and scoring, and never on each other": (
        "learners/what_if",
        "gvf.learners.forecast.constants",
    ),
}


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.run([require("git"), *settings, *arguments], cwd=folder, check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The source as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in (["init"], ["add", "--all"], ["commit", "--message", "all"]):
        git(folder, *command)
    return folder


def from_a_checkout(repository, _):
    return repository


def from_a_git_url(repository, _):
    return f"git+{repository.as_uri()}"


def from_a_clone_without_links(repository, folder):
    git(folder, "clone", "-c", "core.symlinks=false", repository, "clone")
    assert (folder / "clone/gvf/api").is_file()
    return folder / "clone"


def from_an_sdist(repository, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", folder]
    subprocess.run(command, cwd=repository, check=True, capture_output=True)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert all(member.isfile() for member in archive)
    return sdist


@pytest.mark.long
@pytest.mark.parametrize("source", [from_a_checkout, from_a_git_url, from_a_clone_without_links, from_an_sdist])
def test_the_wheel_has_every_file_and_only_under_gvf(repository, tmp_path, source):
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", *flags, source(repository, tmp_path)], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        built = sorted(name for name in archive.namelist() if ".dist-info/" not in name)
    tracked = git(repository, "ls-files", *FOLDERS).decode().splitlines()
    files = [name for name in tracked if not (repository / name).is_symlink()]
    assert built == sorted(name if name.startswith("gvf/") else f"gvf/{name}" for name in files)


@pytest.mark.parametrize("contract", CONTRACTS)
def test_each_import_contract_can_fail(repository, tmp_path, contract):
    git(tmp_path, "clone", repository, "clone")
    clone, (folder, imported) = tmp_path / "clone", BREACHES[contract]
    (clone / folder / "breach.py").write_text(f"import {imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    ended = subprocess.run(command, cwd=clone, env=os.environ | {"COLUMNS": "200"}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert f"{contract} BROKEN" in ended.stdout
    assert f"breach -> {imported}" in ended.stdout
