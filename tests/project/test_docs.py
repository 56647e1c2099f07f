"""The examples in the README and the docs run as written."""

import re
import subprocess
import sys

import numpy as np
import pytest

import gvf
from tests.support import ROOT
from tests.support.processes import require

ADDRESS = "http://127.0.0.1:8000"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True, timeout=120)


def test_the_readme_example_prints_what_it_says(server, tmp_path):
    printed = run(sys.executable, "-c", blocks("README.md", "python")[0].replace(ADDRESS, server.url), cwd=tmp_path)
    assert printed == blocks("README.md", "text")[0]


def test_the_alarms_example_prints_what_it_says(capsys):
    exec(blocks("docs/alarms.md", "python")[0], {})
    assert capsys.readouterr().out == blocks("docs/alarms.md", "text")[0]


def test_the_page_on_choosing(capsys):
    names = {}
    exec("\n".join(blocks("docs/choose.md", "python")), names)
    assert capsys.readouterr().out.endswith("Feasible: True. Trust: good.\n")
    assert 0.5 < names["next_action"](names["level"])["pump"] < 1
    assert names["answer"]["action"]["pump"] >= 0.6


def test_the_python_page(server, tmp_path):
    program = "\n".join(blocks("docs/python.md", "python")).replace(ADDRESS, server.url)
    assert "front_soon" in run(sys.executable, "-c", program, cwd=tmp_path)


def test_the_protocol_page(server, tmp_path):
    require("curl")
    script = blocks("docs/protocol.md", "sh")[0].replace(ADDRESS, server.url)
    assert '"learned":1' in run("bash", "-ec", script, cwd=tmp_path)


@pytest.mark.parametrize("page", ["spec", "concepts", "what-if", "predictions-as-inputs"])
def test_the_first_spec_of_a_page(page, tmp_path):
    (tmp_path / "spec.yaml").write_text(blocks(f"docs/{page}.md", "yaml")[0])
    assert len(gvf.Horde(tmp_path / "spec.yaml").gvfs()) > 1


def test_the_reference_is_that_of_the_docstrings():
    assert run(sys.executable, "docs/reference.py", cwd=ROOT) == (ROOT / "docs/reference.md").read_text()


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor and target.exists() else ()
        anchors = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
        return target.exists() and anchor in ("", *anchors)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_wall_following_example_learns_a_predictable_log(server, tmp_path):
    sonars = 2.5 + 2 * np.sin(np.arange(1500)[:, None] / 8 + np.arange(24))
    rows = [",".join([*(f"{value:.3f}" for value in row), "Move-Forward"]) for row in sonars]
    (tmp_path / "log.csv").write_text("\n".join(["header", *rows]))
    printed = run(
        sys.executable, str(ROOT / "examples/wall_following.py"), "log.csv", "--url", server.url, cwd=tmp_path
    )
    errors = [float(line.split()[-1]) for line in printed.splitlines()]
    assert len(errors) == 2
    assert max(errors) < 0.2
