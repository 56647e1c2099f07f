"""The `gvf` command, and the files that it reads and writes."""

import csv
import json

import numpy as np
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


def write_log(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def read_out(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array([[float(cell or "nan") for cell in row] for row in rows]).T, strict=True))
