import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from gvf.api.cli.main import app


class Gvf:
    """The command, run in this process and in a folder of its own."""

    def __call__(self, *words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def refusal(self, *words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 2, result.output
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Gvf()


def write_log(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def read_out(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array([[float(cell or "nan") for cell in row] for row in rows]).T, strict=True))


@pytest.fixture
def waves(tmp_path):
    """Writes log.csv, and gives its sensors."""
    steps = np.arange(600)
    sensors = {"x": np.sin(steps / 5), "y": np.cos(steps / 5) + 0.1 * np.random.default_rng(0).normal(size=600)}
    write_log(tmp_path / "log.csv", time=steps / 10, **sensors)
    return sensors
