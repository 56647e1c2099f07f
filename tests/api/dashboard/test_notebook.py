"""`gvf.replay` in a real Jupyter kernel, and its report in a browser."""

import nbformat
from nbclient import NotebookClient
from playwright.sync_api import expect

CELLS = [
    """
import numpy as np, pandas as pd, gvf
frame = pd.DataFrame({"<i>x</i>": np.sin(np.arange(300) / 5)}, pd.date_range("2026-01-01", periods=300, freq="h"))
result = gvf.replay(frame, ahead="6h")
result
""",
    "result.plot()",
    "figure = result.plot()",
]


def test_a_notebook_shows_the_report_and_each_plot_once(page, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    NotebookClient(notebook, kernel_name="python3", timeout=200).execute()
    (report,), (returned,), (kept,) = (cell.outputs for cell in notebook.cells)
    assert "image/png" in returned.data.keys() & kept.data.keys()

    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{report.data["text/html"]}', encoding="utf-8")
    page.route("http://127.0.0.1:8888/**", lambda route: route.fulfill(path=tmp_path / "notebook.html"))
    page.goto("http://127.0.0.1:8888/notebook")
    inside = page.frame_locator("iframe")
    inside.get_by_role("link", name="<i>x</i> in 6h").click()
    expect(inside.locator("#plot-1 canvas")).to_be_in_viewport()
