"""Opening the dashboard, and reading what it shows."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

# Keeps each chart by its element's id, so that a test can read the data that it was last given.
SPY = """addEventListener("DOMContentLoaded", () => {
  const Real = uPlot;
  window.uPlot = function (options, data, element) {
    const plot = new Real(options, data, element);
    (window.plots ??= {})[element.id || "policy"] = plot;
    return plot;
  };
})"""


def go_to(page, server, **choice):
    page.add_init_script(SPY)
    page.goto(f"{server.url}/#{urlencode(choice)}")


def visit(page, server, **choice):
    go_to(page, server, **choice)
    expect(page.locator("#question")).not_to_be_empty()


def plotted(page, steps):
    """The signal, the return, the answer and its band's two edges, once the chart has this many steps."""
    expect(page.locator("#nexting")).to_have_attribute("data-steps", str(steps))
    return page.evaluate("plots.nexting.data")[1:]


def names(page):
    return page.locator("tbody [data-field=name]")


def agrees(page, horde, name="y", stream="default"):
    """Waits until the tile and the table both give the API's answer, and returns that answer."""
    want = horde.predictions(stream, detail=True)[name]
    tile, row = page.locator(".answer[aria-current=true]"), page.locator("tbody tr[aria-current=true]")
    for place in (tile, row):
        expect(place.locator("[data-field=name]")).to_have_text(name)
        expect(place.locator("data")).to_be_visible()
        expect(place.locator("data")).to_have_js_property("value", page.evaluate("v => `${v ?? ''}`", want["value"]))
        expect(place.locator(".badge")).to_have_text(re.compile(want["trust"].replace("none", "no answer|diverged")))
        text = " ".join(part.split(":")[-1] for part in place.locator("data, [data-field=interval]").all_inner_texts())
        written = re.findall(r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?", text.replace("−", "-"))
        numbers = [want[key] for key in ("value", "low", "high") if want[key] is not None]
        assert [float(number.replace(",", "")) for number in written] == pytest.approx(numbers, abs=0.005)
    if want["reason"]:
        expect(page.locator("#reason")).to_have_text(want["reason"].replace("`", ""))
    return want


def lines(page, chart):
    """Each line of a chart, as its points by their place on the x axis."""
    places, *values = page.evaluate("id => plots[id].data", chart)
    return [{x: y for x, y in zip(places, line, strict=True) if y is not None} for line in values]


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def agreeing(page, selector):
    """Clicks, and says yes to the question that follows."""
    page.once("dialog", lambda dialog: dialog.accept())
    page.click(selector)
