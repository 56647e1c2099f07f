"""The report of `gvf replay`, in a browser of a laptop's size and of a phone's."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import write_log

# A canvas keeps no text, so this notes the labels of each one's vertical axis as they are drawn.
NOTE_TICKS = """
const { clearRect, fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.clearRect = function (...box) {
  this.canvas.ticks = [];
  clearRect.apply(this, box);
};
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  if (this.textAlign === "right") this.canvas.ticks.push({ text, left: x - this.measureText(text).width });
  fillText.call(this, text, x, y);
};
"""


@pytest.fixture(params=[(1366, 850), (390, 844)], ids=["laptop", "phone"])
def replayed(request, page, cli):
    """Replays log.csv, opens its report, and gives its JSON."""
    page.set_viewport_size(dict(zip(("width", "height"), request.param, strict=True)))
    page.add_init_script(NOTE_TICKS)
    page.route("http://127.0.0.1:8888/**", lambda route: route.fulfill(path=Path("report.html").absolute()))

    def replay(*flags):
        result = cli.json("replay", "log.csv", *flags, "--report", "report.html")
        page.goto("http://127.0.0.1:8888/report")
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param[0]
        return result

    return replay


@pytest.mark.parametrize(("level", "swing"), [(53.52731, 1e-5), (-113.52731, 2e-7), (5_931_234.5, 0.02), (0, 1e-9)])
def test_each_tick_has_a_whole_label_of_its_own(page, replayed, level, swing):
    wave = np.sin(np.arange(900) / 5) + np.random.default_rng(0).normal(0, 0.02, 900)
    write_log(Path("log.csv"), position=level + swing * (wave + 4 * (np.arange(900) > 800)))
    replayed("--in", "4", "--alarms")
    assert min(page.locator(f".{kind} canvas").count() for kind in ("plot", "alarm")) > 0
    for ticks in page.eval_on_selector_all("canvas", "all => all.map((canvas) => canvas.ticks)"):
        values = np.array([float(tick["text"]) for tick in ticks])
        assert len(values) >= 3
        assert np.diff(values) == pytest.approx(np.full(len(values) - 1, np.ptp(values) / (len(values) - 1)), 1e-3, 0)
        assert swing < np.ptp(values) < 20 * swing
        assert min(tick["left"] for tick in ticks) >= 0


def test_zeros_before_a_first_fix_do_not_round_the_track_away(page, replayed):
    track = np.where(np.arange(900) < 20, 0, 53.52731 + 1e-5 * np.sin(np.arange(900) / 5))
    write_log(Path("log.csv"), latitude=track)
    replayed("--in", "4")
    np.testing.assert_allclose(page.evaluate("plots[0].return")[100:-4], track[104:], rtol=0, atol=1e-8)
