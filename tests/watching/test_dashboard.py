"""The dashboard, in a real browser."""

import re
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

import gvf
from tests.policy_search.balls import BALL, practise
from tests.support.hordes import counter, feed
from tests.watching.specs import many, with_a_runaway

# Keeps the data that the nexting chart and a policy's were last given.
SPY = """addEventListener("DOMContentLoaded", () => {
  const Real = uPlot;
  window.uPlot = function (options, data, element) {
    const plot = new Real(options, data, element);
    if (element.id === "nexting") window.nextingPlot = plot;
    if (element.closest(".policy")) window.policyPlot = plot;
    return plot;
  };
})"""


def visit(page, server, **choice):
    page.add_init_script(SPY)
    page.goto(f"{server.url}/#{urlencode(choice)}")
    expect(page.locator("#question")).not_to_be_empty()


def plotted(page, steps):
    """The signal, the return and the prediction, once the chart has this many steps."""
    expect(page.locator("#nexting")).to_have_attribute("data-steps", str(steps))
    return page.evaluate("nextingPlot.data")[1:]


def names(page):
    return page.locator("tbody [data-field=name]")


def test_the_chart_shows_the_signal_the_predictions_and_the_returns(page, server, client, name):
    horde, xs = client.horde(name, counter(gamma=0.5)), np.random.default_rng(0).random(60).tolist()
    horde.step({"x": 0})
    visit(page, server, horde=name)
    expect(page.locator("#waiting")).to_be_visible()
    replies = horde.send(feed(*xs[:30]), reply="each")["each"]
    plotted(page, 30)
    replies += horde.send(feed(*xs[30:]), reply="each")["each"]
    signal, returns, predictions = plotted(page, 60)

    assert (signal, predictions) == (xs, [reply["y"] for reply in replies])
    followed = [
        sum(0.5**k * x for k, x in enumerate(xs[t + 1 :])) + 0.5 ** (59 - t) * predictions[-1] for t in range(54)
    ]
    assert returns[:54] == pytest.approx(followed)
    assert returns[54:] == [None] * 6
    expect(page.locator("#question")).to_contain_text("“x” add up to over about the next 2 steps")

    page.click("#freeze")
    horde.send(feed(1, 2))
    expect(page.locator(".horde", has_text=name)).to_contain_text("62 steps")
    plotted(page, 60)
    page.click("#freeze")
    plotted(page, 62)


def test_a_searched_policy_has_its_return_by_version(page, server, client, name):
    horde = client.horde(name, BALL.spec(std=0.5))
    for seed in range(2):
        practise(horde, seed=seed)
        horde.improve("control")
    page.add_init_script(SPY)
    page.goto(f"{server.url}/#horde={name}")
    expect(page.locator(".policy")).to_contain_text(re.compile(r"control\s+version 2\s+10 episodes kept"))
    versions = horde.policy("control")["versions"]
    earned, estimated = [v["return"]["mean"] for v in versions], [v["estimated_return"] for v in versions]
    assert page.evaluate("policyPlot.data") == [[0, 1, 2], earned, estimated]
    expect(page.locator("#panels")).to_be_hidden()


def test_a_return_does_not_cross_a_break_or_an_action_outside_the_policy(page, server, client, name):
    spec = counter(cumulant=1, gamma="0 if x else 1", policy="go")
    spec |= {"actions": ["go", "stop"], "policies": {"go": {"kind": "when", "condition": "action == 'go'"}}}
    horde = client.horde(name, spec)
    visit(page, server, horde=name)
    horde.send(feed(0, 0, 0, 1, 0, action="go") + feed(0, action="stop") + feed(1, action="go"))
    horde.send(feed(0, action="go", truncated=True) + feed(0, 0, 1, action="go"))
    endings, returns, _ = plotted(page, 9)
    assert endings == [0, 0, 1, 0, 0, 1, 0, 0, 1]
    assert returns == [2, 1, None, None, 1, None, None, 1, None]


@pytest.mark.parametrize(
    ("ask", "followed"),
    [
        ({"value": "x", "in": "1s"}, [0, 4, 0, 0, 0, None, None]),
        ({"chance": "x > 0", "within": 2}, [0, 1, 1, 0, 0, None, None]),
        ({"time_until": "x > 0"}, [1.5, 1, 0.5, None, None, None, None]),
        ({"average": "x", "over": 1}, [0, 0, 4, 0, 0, 0, None]),
    ],
)
def test_an_ask_is_drawn_in_its_own_units(page, server, client, name, ask, followed):
    horde = client.horde(name, counter() | {"time": {"rate": 2}, "gvfs": [{"name": "y", "ask": ask}]})
    visit(page, server, horde=name)
    horde.send(feed(0, 0, 0, 0, 4, 0, 0, 0))
    signal, drawn, _ = plotted(page, 7)
    assert (signal[3], drawn) == (4 if "x" in ask.values() else 1, followed)


def test_ten_thousand_gvfs_are_searched_sorted_and_paged(page, server, client, name):
    horde = client.horde(name, with_a_runaway(many(10_000)))
    horde.send(feed(*[1, 2] * 30))
    visit(page, server, horde=name)
    expect(page.locator("#count")).to_have_text("1–50 of 10,001")
    expect(names(page).first).to_have_text("runaway")
    page.click("th[data-order=name]")
    expect(names(page).nth(2)).to_have_text("g10")
    page.click("#next")
    expect(names(page).first).to_have_text(sorted(f"g{k}" for k in range(10_000))[50])
    page.fill("#search", " G999")
    expect(names(page)).to_have_text(["g999", *(f"g999{k}" for k in range(10))])
    names(page).last.click()
    expect(page.locator("#gvf-name")).to_have_text("g9999")
    page.fill("#search", "nothing")
    expect(page.locator("#count")).to_have_text("No GVF's name has those words.")
    client.delete(name)


def test_a_diverged_gvf_says_how_to_cure_it_and_a_removed_one_makes_way(page, server, client, name):
    horde = client.horde(name, with_a_runaway(counter()))
    visit(page, server, horde=name, gvf="runaway")
    horde.send(feed(*[1, 2] * 30))
    expect(page.locator("#gvf-note")).to_have_text(re.compile("has diverged.*`alpha`"))
    expect(page.locator(".horde", has_text=name)).to_contain_text("1 diverged")
    horde.reset_gvf("runaway")
    expect(page.locator("#gvf-note")).to_be_hidden()
    horde.remove_gvf("runaway")
    expect(page.locator("#gvf-name")).to_have_text("y")


def test_names_stay_text_and_fit_a_phone(page, server, client):
    odd = '<i id="made">&amp; a/b?#%20+"' + "w" * 120
    horde = client.horde(odd, counter(name=odd))
    horde.send(feed(1, 2), stream="other")
    horde.send(feed(1, 2), stream=odd)
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, server, horde=odd, gvf=odd)
    page.select_option("#stream", "other")
    page.wait_for_event("response", lambda response: "stream=other" in response.url)
    horde.send(feed(7, 8), stream="other")
    assert plotted(page, 2)[0] == [7, 8]
    for element in (page.locator("#gvf-name"), names(page), page.locator("#stream option").first):
        expect(element).to_have_text(odd)
    assert page.locator("#made").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    client.delete(odd)


def test_the_theme_follows_the_system_until_one_is_chosen(page, server):
    page.emulate_media(color_scheme="dark")
    page.goto(server.url)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.click("#theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_locked_then_empty_then_live_then_disconnected_then_live(page, own_server):
    server = own_server("--token", "writer", "--read-token", "reader")
    page.goto(server.url)
    page.fill("#token", "wrong")
    page.press("#token", "Enter")
    expect(page.locator("#refused")).to_be_visible()
    page.fill("#token", "reader ")
    page.press("#token", "Enter")
    expect(page.locator("#empty")).to_contain_text(f"gvf demo --url {server.url}")
    with gvf.connect(server.url, token="writer") as client:
        horde = client.horde("robot", counter())
        expect(page.locator("#gvf-name")).to_have_text("y")
        server.kill()
        expect(page.locator("#connection")).to_have_text("disconnected")
        expect(page.locator("#trouble")).to_be_visible()
        server.start()
        page.wait_for_event("response", lambda response: "dashboard/live" in response.url and response.ok)
        horde.send(feed(1, 2, 3))
        expect(page.locator("#nexting")).to_have_attribute("data-steps", "2")
        expect(page.locator("#trouble")).to_be_hidden()
    for route in ("hordes", "gvfs?horde=robot", "live?horde=robot"):
        assert server.http.get(f"/dashboard/{route}").status_code == 401


def test_the_api_docs_work_offline(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator(".opblock-summary-path").first).to_contain_text("/v1/hordes")
