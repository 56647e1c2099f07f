"""What earlier releases stored still opens, holds the same, and goes on learning the same."""

import json
import shutil
from pathlib import Path

import pytest

import gvf
from tests.formats.answers import assert_alike
from tests.formats.generate import observed
from tests.support.processes import Redis
from tests.support.stores import hosting, local_horde, raw_store

NEW_SINCE_IDLE = {"on", "extra"}
# Their kernels are not compiled ahead of time.
WITH_FLOAT32 = [pytest.param(name, marks=pytest.mark.long) for name in ("1-search", "3-learners.tar.xz")]


@pytest.fixture(params=["1", "2.tar.xz", "3.tar.xz", *WITH_FLOAT32], ids="format-{}".format)
def folder(request, tmp_path):
    stored = Path(__file__).with_name(request.param)
    (shutil.copytree if stored.is_dir() else shutil.unpack_archive)(stored, tmp_path / "stored")
    return tmp_path / "stored"


def assert_as_expected(folder, open_horde):
    expected = json.loads((folder / "expected.json").read_text())
    for name, wanted in expected["hordes"].items():
        found = observed(open_horde(name), expected["going_on"])
        assert (found["steps"], found["seqs"]) == (wanted["steps"], wanted["seqs"])
        tolerance = 1e-5 if name == "float32" else 1e-9
        assert found["set_aside"] == wanted.get("set_aside", [])
        for part in wanted.keys() & {"weights", "predictions", "going_on", "in_detail"}:
            assert found[part].keys() == wanted[part].keys()
            for key, values in wanted[part].items():
                if (part, key) == ("predictions", "idle"):  # Formats 1 and 2 have 0 for an answer never given.
                    values = values | dict.fromkeys(values.keys() & NEW_SINCE_IDLE)
                assert_alike(found[part][key], values, tolerance, (name, part, key))


def test_a_snapshot(folder):
    assert_as_expected(folder, lambda name: gvf.Horde.load(folder / f"{name}.gvf"))


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_store(folder, kind, owned):
    url = owned(Redis(folder, "--appendonly", "no")).start().url if kind == "redis" else f"sqlite:///{folder}/store.db"
    with hosting(url) as registry:
        for runner in registry.hordes():
            # Were a checkpoint no longer readable, the journal could hide that.
            assert [saved.id for saved in runner.journal.checkpoints] == raw_store(url).checkpoints(runner.name)
        assert_as_expected(folder, lambda name: local_horde(registry, name, folder))
