"""The report of `gvf replay`, in a browser of a laptop's size and of a phone's."""

import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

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


def test_of_too_many_predictions_the_best_are_plotted_first(page, replayed):
    steps, noise = np.arange(450), np.random.default_rng(0).normal(size=(130, 450))
    waves = {f"wave{k}": np.sin(steps / 5 + k) + noise[k] * 0.2 / (1 + k) ** 2 for k in range(10)}
    write_log(Path("log.csv"), **{f"noise{k}": values for k, values in enumerate(noise[10:])}, **waves)
    gvfs = replayed("--in", "4")["gvfs"]
    best = [gvf["name"] for gvf in sorted(gvfs, key=lambda gvf: gvf["ratio_to_best_naive"])]
    assert {name.split()[0] for name in best[:10]} == set(waves)
    expect(page.locator(".plots h3")).to_have_text(best[:100])
    expect(page.locator("#errors tbody a")).to_have_text(best[:100])
    page.get_by_role("link", name=best[0]).click()
    expect(page.locator("#plot-1 canvas")).to_be_in_viewport()
    np.testing.assert_allclose(page.evaluate("plots[0].return")[:-4], waves[best[0].split()[0]][4:], atol=1e-3)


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


def test_a_near_tie_and_a_lead_that_could_be_luck_are_no_wins(page, replayed, cli):
    rng, steps = np.random.default_rng(0), np.arange(6000)
    # A walk that keeps a quarter of its pace can be foreseen, but only 3% better than by its last reading.
    walk = np.convolve(rng.normal(size=6000), 0.25 ** np.arange(20))[:6000].cumsum()
    # Of the scored rows, this moves only in one brief spell.
    spell = np.sin(steps / 3) * ((steps < 3500) | (abs(steps - 5120) < 60))
    spell += rng.normal(0, 0.2, 6000) * (spell != 0)
    write_log(Path("log.csv"), wave=np.sin(steps / 5), walk=walk, spell=spell)
    gvfs = [{"name": x, "ask": {"value": x, "in": ahead}} for x, ahead in (("wave", 4), ("walk", 1), ("spell", 4))]
    Path("spec.json").write_text(
        json.dumps({"signals": {gvf["name"]: {} for gvf in gvfs}, "gvfs": gvfs, "screen": False})
    )
    scores = replayed("--spec", "spec.json")["gvfs"]
    assert max(score["ratio_to_best_naive"] for score in scores) < 1

    verdicts = ["predictable", "no better than naive", "not proven"]
    assert [score["verdict"] for score in scores] == verdicts
    expect(page.locator("#errors tbody td span")).to_have_text(verdicts)
    expect(page.locator("#errors .good, #errors .best")).to_have_count(2)
    headline = page.locator(".headline").inner_text()
    assert headline.startswith("1 of 3 predictions beat both naive predictors and a constant. 1 had a lead that could")
    assert headline in cli("replay", "log.csv", "--spec", "spec.json")
