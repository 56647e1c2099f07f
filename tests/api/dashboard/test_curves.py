"""The dashboard's curves into the future: a signal's horizons, and a plan."""

import numpy as np
import pytest
from playwright.sync_api import expect

import gvf
from tests.api.dashboard.pages import fits_the_screen, go_to, lines, visit
from tests.support.hordes import feed

TANK = {
    "signals": {"level": {"unit": "m"}},
    "actions": {"valve": {"range": [0, 1]}},
    "time": {"rate": 0.1},
    "model": {},
}


def fill(horde, steps=1500):
    """The valve is only ever opened between 20 and 60%. Returns the last level and the last opening."""
    rng, level, transitions = np.random.default_rng(0), 0.8, []
    for valve in rng.uniform(0.2, 0.6, steps // 5).repeat(5).tolist():
        level = 0.9 * level + 0.2 * valve + rng.normal(0, 0.005)
        transitions.append({"action": [valve], "next_obs": {"level": level, "inflow": rng.random()}})
    horde.send(transitions)
    horde.refit()
    return level, valve


def simulated(horde, plan, start, **options):
    """The value and the band's edges, by seconds from now."""
    [answer] = horde.simulate([plan], **options)
    course = answer["signals"]["level"]
    return [{0: start} | {10 * (k + 1): y for k, y in enumerate(course[key])} for key in ("value", "high", "low")]


def test_horizons_are_drawn_as_one_curve_that_leads_on_from_the_readings(screen, server, client, name):
    page, wave = screen, np.sin(np.arange(620) / 5).tolist()
    asks = {"far": "4s", "near": 1, "middle": "2s"}
    gvfs = [{"name": key, "ask": {"value": "x", "in": span}} for key, span in asks.items()]
    gvfs.append({"name": "other", "ask": {"value": "2 * x", "in": 3}})
    horde = client.horde(name, {"signals": {"x": {"unit": "m"}}, "time": {"rate": 2}, "gvfs": gvfs})
    horde.send(feed(*wave[:600]))
    visit(page, server, horde=name, gvf="middle")
    horde.send(feed(*wave[600:]))
    expect(page.locator("#nexting")).to_have_attribute("data-steps", "20")

    readings, *curve = lines(page, "ahead")
    assert readings == dict(zip([-2, -1.5, -1, -0.5, 0], wave[-5:], strict=True))
    answers = horde.predictions(detail=True)
    for line, key in zip(curve, ("value", "high", "low"), strict=True):
        assert line == {0: wave[-1], 0.5: answers["near"][key], 2: answers["middle"][key], 4: answers["far"][key]}
    expect(page.locator("#ahead")).to_be_visible()
    assert fits_the_screen(page)
    page.get_by_role("button", name="So far").click()
    expect(page.locator("#nexting canvas")).to_be_visible()
    page.get_by_role("button", name="Ahead").click()
    page.get_by_role("button", name="other").click()
    expect(page.locator("#views")).to_be_hidden()
    expect(page.locator("#nexting")).to_be_visible()


def test_a_plan_is_drawn_beside_going_on_as_usual_with_the_step_at_which_trust_ends(screen, server, client, name):
    page, horde = screen, client.horde(name, TANK)
    level, valve = fill(horde)
    go_to(page, server, horde=name)
    expect(page.locator("#plan-trust")).to_have_text("good")
    page.fill("#stages [name=valve]", "0.3")
    page.fill("#stages [data-field=span]", "2m")
    page.click("#add-stage")
    page.fill("#stages li:nth-child(2) [name=valve]", "1")
    page.fill("#stages li:nth-child(2) [data-field=span]", "18")
    expect(page.locator("#plan-trust")).to_have_text("weak")
    expect(page.locator("#plan-plot")).to_be_visible()

    plan = [[0.3]] * 12 + [[1]] * 18
    [answer] = horde.simulate([plan])
    trusted = answer["trust"].index("weak")
    assert trusted >= 12
    expect(page.locator("#plan-reason")).to_contain_text(f"Trust ends after step {trusted} (")
    expect(page.locator("#plan-reason")).to_contain_text(answer["reason"].replace("`", ""))
    notes = page.evaluate("plots['plan-plot'].notes")
    assert [rule["at"] for rule in notes["rules"]] == [120, 10 * trusted]
    want = simulated(horde, plan, level) + simulated(horde, [[valve]] * 30, level)
    assert lines(page, "plan-plot") == [pytest.approx(line) for line in want]
    expect(page.locator("#plan-plot .u-legend")).to_contain_text("Last action held")
    assert fits_the_screen(page)

    page.click("#ask")
    page.fill("[name=subject]", "level")
    page.fill("[name=span]", "1m, 18, 1h")
    page.click("dialog .primary")
    expect(page.locator("#ahead-caption")).to_have_text("The curve is drawn once there are answers.")
    level, _ = fill(horde, 500)
    page.wait_for_function("level => plots['plan-plot'].data[1][0] === level", arg=level)
    expect(page.locator("#plan-plot .u-legend")).to_contain_text("As usual")
    answers = horde.predictions()
    assert lines(page, "plan-plot")[3] == {0: level, 60: answers["level in 1m"], 180: answers["level in 18"]}


def test_a_plan_that_cannot_be_followed_says_why_and_shows_no_curve(screen, own_server):
    page, server = screen, own_server("--token", "writer", "--read-token", "reader")
    with gvf.connect(server.url, token="writer") as client:
        horde = client.horde("tank", TANK | {"signals": TANK["signals"] | {"inflow": {"known_ahead": True}}})
        horde.update({"gvfs": [{"name": "soon", "ask": {"value": "level", "in": 2}}]})
        level, valve = fill(horde)
        go_to(page, server)
        page.fill("#token", "reader")
        page.press("#token", "Enter")
        page.click("#freeze")
        page.click("#planning summary")
        expect(page.locator("#plan-refused")).to_contain_text("Too little is known of 'inflow' ahead")
        page.fill("#assumed input", "0.5")
        for opening, span, refusal in [("2", "5", "valve: "), ("0.4", "soon", "How long: "), ("0.4", "9d", "the most")]:
            page.fill("#stages [name=valve]", opening)
            page.fill("#stages [data-field=span]", span)
            expect(page.locator("#plan-refused")).to_contain_text(refusal)
            expect(page.locator("#plan-plot")).to_be_hidden()
        page.fill("#stages [data-field=span]", "5")
        expect(page.locator("#plan-plot")).to_be_visible()
        want = [simulated(horde, [[opening]] * 5, level, future={"inflow": [0.5] * 5}) for opening in (0.4, valve)]
        assert lines(page, "plan-plot") == [pytest.approx(line) for line in want[0] + want[1]]


def test_a_slow_clock_that_is_known_ahead_and_a_little_short(server, client, name):
    spec = TANK | {"signals": {"level": {}, "t": {"known_ahead": True}}, "time": "t"}
    horde = client.horde(name, spec | {"gvfs": [{"name": "hour", "ask": {"value": "level", "in": "1h"}}]})
    horde.send([{"action": [k % 2], "next_obs": {"level": k % 2, "t": 3599.9 * k}} for k in range(300)])
    horde.update({"gvfs": [{"name": "unanswered", "ask": {"value": "level", "in": "30m"}}]})
    request = {"stages": [{"action": [1], "span": "1h"}]}
    tried = server.http.post("/dashboard/plan", params={"horde": name}, json=request).json()
    assert (tried["known_ahead"], tried["lengths"]) == ([], [1])
    assert tried["usual"]["value"] == [horde.predictions()["hour"]]
    live = server.http.get("/dashboard/live", params={"horde": name}).json()
    assert (live["curve"]["ahead"], live["silent_after"]) == ([3600], pytest.approx(3 * 3599.9))
