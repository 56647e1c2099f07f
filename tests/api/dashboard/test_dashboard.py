"""The dashboard, in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import gvf
from tests.api.dashboard.pages import agreeing, agrees, go_to, names, plotted, visit
from tests.policy_search.balls import BALL, practise
from tests.support.hordes import counter, feed
from tests.support.specs import many, with_a_runaway


def test_the_page_gives_the_answer_of_the_api_in_every_state(screen, server, client, name):
    page, rng = screen, np.random.default_rng(0)
    spec = counter(cumulant="sqrt(x)", learner={"kind": "td", "alpha": 0.5, "lambda": 0})
    horde = client.horde(name, with_a_runaway(spec | {"features": [{"kind": "raw", "signals": ["x"]}]}))
    horde.send(feed(*rng.uniform(0.5, 1, 600)))
    visit(page, server, horde=name)
    seen = [agrees(page, horde)]
    assert seen[0]["low"] is not None
    expect(page.locator(".answer")).to_be_in_viewport(ratio=1)

    horde.send(feed(0.2), learn=False)
    seen.append(agrees(page, horde))
    horde.pause()
    horde.send(feed(0.4))
    seen.append(agrees(page, horde))
    horde.resume()
    horde.send(feed(0.6, terminated=True) + feed(0.9))
    seen.append(agrees(page, horde))
    assert len({answer["value"] for answer in seen}) == 4
    assert plotted(page, 4)[2][-1] == seen[-1]["value"]

    horde.send(feed(*[-1] * 600))
    assert agrees(page, horde)["trust"] == "weak"
    expect(page.locator("#hint")).to_contain_text("skipped 600 steps; the last time, the cumulant was not")
    names(page).last.click()
    assert agrees(page, horde, "runaway")["value"] is None
    expect(page.locator(".answer data")).to_have_text("–")


def test_numbers_keep_their_digits_and_their_units(page, server):
    cases = {
        "1,013.46 hPa": {"value": 1013.46, "unit": "hPa"},
        "1,012.75": {"value": 1012.75, "low": 990, "high": 1040},
        "1,013.4612": {"value": 1013.46123, "low": 1013.46, "high": 1013.463},
        "99.5%": {"value": 0.995, "unit": "probability"},
        "99.998%": {"value": 0.99998, "unit": "probability"},
        "<0.001%": {"value": 1e-9, "unit": "probability"},
        "100%": {"value": 1, "unit": "probability"},
        "12.3 s": {"value": 12.34, "unit": "s"},
        "0.00": {"value": -1e-9, "low": -1, "high": 1},
        "−3.21e-7 A": {"value": -3.21e-7, "unit": "A"},
        "93,000,000": {"value": 9.3e7},
        "5.00000000": {"value": 5, "low": 5 - 1e-15, "high": 5 + 1e-15},
    }
    page.goto(server.url)
    script = "async answers => answers.map((await import('./static/numbers.js')).valueText)"
    assert page.evaluate(script, list(cases.values())) == list(cases)


def test_a_question_is_asked_in_the_form_and_its_what_ifs_stand_side_by_side(screen, server, client, name):
    page, spec = screen, counter() | {"signals": {"x": {"unit": "m"}}, "actions": ["go", "brake"], "time": {"rate": 2}}
    horde = client.horde(name, spec | {"description": "A <b>cart</b>."})
    visit(page, server, horde=name)
    expect(page.locator("#description")).to_have_text("A <b>cart</b>.")
    page.click("#ask")
    page.fill("[name=subject]", "z")
    page.fill("[name=span]", "1s")
    for action in ("go", "brake"):
        page.get_by_label(f"always “{action}”").check()
    page.click("dialog .primary")
    expect(page.locator("#ask-refused")).to_have_text(re.compile(r"^Signal: 'z': unknown signal"))
    page.fill("[name=subject]", "x")
    page.fill("[name=title]", "y")
    page.click("dialog .primary")
    expect(page.locator("#ask-refused")).to_contain_text("Another question has that name")
    assert list(horde.predictions()) == ["y"]
    page.fill("[name=title]", "")
    page.click("dialog .primary")
    expect(page.locator("#question")).to_have_text("What will “x” be in 1s?")
    conditions = ["if things go on as usual", "if the action is always “go”", "if the action is always “brake”"]
    expect(page.locator(".answer [data-field=condition]")).to_have_text(conditions)

    x, rng, transitions = 0.0, np.random.default_rng(0), []
    for action in rng.choice(["go", "brake"], 400).tolist():
        x = 0.5 * x + (action == "go") + rng.normal(0, 0.05)
        transitions += feed(x, action=action, behavior_prob=0.5)
    horde.send(transitions)
    for k, asked in enumerate(["x in 1s", "x in 1s if always go", "x in 1s if always brake"]):
        tile = page.locator(".answer").nth(k)
        expect(tile).to_be_in_viewport()
        tile.click()
        agrees(page, horde, asked)
        expect(tile.locator("data")).to_have_text(re.compile(r"\d m$"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_choice_outlasts_a_reload_and_what_is_deleted_is_said_to_be_gone(screen, server, client, name):
    page, horde = screen, client.horde(name, many(2))
    client.horde(f"{name}-other", counter())
    horde.send([{"next_obs": {"x": k + j}, "stream": f"s{k:03}"} for k in range(150) for j in (0, 1)])
    visit(page, server, horde=name, gvf="g1")
    page.fill("#stream-search", "S12")
    page.select_option("#stream", "s123")
    assert agrees(page, horde, "g1", "s123")["value"] == 124
    page.reload()
    agrees(page, horde, "g1", "s123")

    horde.drop_stream("s123")
    expect(page.locator("#stream-note")).to_contain_text("“s123” has been dropped")
    expect(page.locator(".answer data")).to_have_text("–")
    horde.remove_gvf("g1")
    expect(page.locator("#gone")).to_contain_text("“g1” has been removed")
    expect(page.locator("#detail")).to_be_hidden()
    client.delete(name)
    expect(page.locator("#horde-note")).to_contain_text(f"“{name}” has been deleted")
    page.select_option("#horde", f"{name}-other")
    expect(page.locator("#gvf-name")).to_have_text("y")


def test_a_stream_that_has_stopped_looks_so_beside_one_that_has_not(page, server, client, name):
    def a_minute_later(route):
        view = route.fetch().json()
        view["now"] += 60
        for sender in view.get("streams", ()):
            if sender["name"] == "running":
                sender["updated_at"] += 60
        if "stream=running" in route.request.url and "updated_at" in view:
            view["updated_at"] = view["now"]
        route.fulfill(json=view)

    horde = client.horde(name, counter())
    for stream in ("stopped", "running"):
        horde.send(feed(1, 2), stream=stream)
    page.route(re.compile("dashboard/(live|streams)"), a_minute_later)
    visit(page, server, horde=name)
    expect(page.locator("#stream option")).to_have_text(["running", "stopped (silent)"])
    expect(page.locator(".answer [data-field=age]")).to_have_text("just now")
    page.select_option("#stream", "stopped")
    expect(page.locator(".silent .answer [data-field=age]")).to_have_text(re.compile(r"1(\.\d)? min ago"))
    page.unroute_all(behavior="ignoreErrors")


def test_rows_stay_where_they_are_while_one_has_the_focus(page, server, client, name):
    horde = client.horde(name, many(3))
    horde.send(feed(0, 1))
    visit(page, server, horde=name)
    page.click("th[data-order=value]")
    expect(names(page)).to_have_text(["g2", "g1", "g0"])
    names(page).first.focus()
    horde.send(feed(-1))
    expect(page.locator("tbody data")).to_have_text(["−2.00", "−1.00", "0.00"])
    expect(page.locator(":focus")).to_have_text("g2")
    page.focus("#search")
    expect(names(page)).to_have_text(["g0", "g1", "g2"])


def test_the_chart_widens_to_show_what_followed_a_long_horizon(page, server, client, name):
    horde = client.horde(name, counter(gamma=0.995))
    visit(page, server, horde=name)
    horde.send(feed(*[1] * 200))
    expect(page.locator("#caption")).to_contain_text("looks beyond the 200 steps drawn")
    horde.send(feed(*[1] * 1800))
    assert plotted(page, 2000)[1][1] == pytest.approx(200, rel=0.001)
    expect(page.locator("#nexting .u-legend")).not_to_contain_text(re.compile(r"\d"))


def test_the_chart_shows_the_signal_the_predictions_and_the_returns(page, server, client, name):
    horde, xs = client.horde(name, counter(gamma=0.5)), np.random.default_rng(0).random(60).tolist()
    horde.step({"x": 0})
    visit(page, server, horde=name)
    expect(page.locator("#waiting")).to_be_visible()
    replies = horde.send(feed(*xs[:30]), reply="each", detail=True)["each"]
    plotted(page, 30)
    replies += horde.send(feed(*xs[30:]), reply="each", detail=True)["each"]
    signal, returns, predictions, *band = plotted(page, 60)

    assert signal == xs
    assert [predictions, *band] == [[reply["y"][key] for reply in replies] for key in ("value", "high", "low")]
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
    go_to(page, server, horde=name)
    expect(page.locator(".policy")).to_contain_text(re.compile(r"control\s+version 2\s+10 episodes kept"))
    versions = horde.policy("control")["versions"]
    earned, estimated = [v["return"]["mean"] for v in versions], [v["estimated_return"] for v in versions]
    assert page.evaluate("plots.policy.data") == [[0, 1, 2], earned, estimated]
    expect(page.locator("#panels")).to_be_hidden()


def test_a_return_does_not_cross_a_break_or_an_action_outside_the_policy(page, server, client, name):
    spec = counter(cumulant=1, gamma="0 if x else 1", policy="go")
    spec |= {"actions": ["go", "stop"], "policies": {"go": {"kind": "when", "condition": "action == 'go'"}}}
    horde = client.horde(name, spec)
    visit(page, server, horde=name)
    horde.send(feed(0, 0, 0, 1, 0, action="go") + feed(0, action="stop") + feed(1, action="go"))
    horde.send(feed(0, action="go", truncated=True) + feed(0, 0, 1, action="go"))
    endings, returns, *_ = plotted(page, 11)
    assert endings == [None, 0, 0, 1, 0, 0, 1, 0, None, 0, 1]
    assert returns == [None, 2, 1, None, None, 1, None, None, None, 1, None]


@pytest.mark.parametrize(
    ("ask", "followed"),
    [
        ({"value": "x", "in": "1s"}, [None, 0, 4, 0, 0, 0, None, None]),
        ({"chance": "x > 0", "within": 2}, [None, 0, 1, 1, 0, 0, None, None]),
        ({"time_until": "x > 0"}, [None, 1.5, 1, 0.5, None, None, None, None]),
        ({"average": "x", "over": 1}, [None, 0, 0, 4, 0, 0, 0, None]),
    ],
)
def test_an_ask_is_drawn_in_its_own_units(page, server, client, name, ask, followed):
    horde = client.horde(name, counter() | {"time": {"rate": 2}, "gvfs": [{"name": "y", "ask": ask}]})
    visit(page, server, horde=name)
    horde.send(feed(0, 0, 0, 0, 4, 0, 0, 0))
    signal, drawn, *_ = plotted(page, 8)
    assert (signal[4], drawn) == (4 if "x" in ask.values() else 1, followed)


def test_ten_thousand_gvfs_are_searched_sorted_and_paged(page, server, client, name):
    horde = client.horde(name, with_a_runaway(many(10_000)))
    horde.send(feed(*[1, 2] * 30))
    visit(page, server, horde=name)
    expect(page.locator("#count")).to_have_text("1–50 of 10,001")
    page.click("th[data-order=trust]")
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


@pytest.mark.parametrize("policy", [None, "go"], ids=["smaller steps", "another learner"])
def test_the_badge_leads_to_a_diverged_gvf_and_one_button_cures_it(screen, server, client, name, policy):
    page, spec = screen, with_a_runaway(counter())
    spec["gvfs"][-1]["policy"] = policy
    spec |= {"actions": ["go", "stop"], "policies": {"go": {"kind": "hold", "action": "go"}}}
    horde, steps = client.horde(name, spec), feed(*[1, 2] * 30, action="go", behavior_prob=1)
    horde.send(steps)
    visit(page, server, horde=name)
    page.get_by_role("button", name="1 diverged", exact=True).click()
    expect(page.locator("#gvf-name")).to_have_text("runaway")
    expect(names(page).first).to_have_text("runaway")
    expect(page.locator("#hint")).to_contain_text("To cure it")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.click("#cure")
    assert horde.gvf("runaway")["status"] == "diverged"
    agreeing(page, "#cure")
    expect(page.locator("#diverged")).to_be_hidden()
    expect(page.locator("#cure")).to_be_hidden()
    horde.send(steps * 20)
    assert horde.predictions()["runaway"] == pytest.approx(1.5, abs=0.3)
    assert horde.gvf("y")["stats"]["steps"] == 21 * 60 - 1


def test_names_stay_text_and_fit_a_phone(page, server, client):
    odd = '<i id="made">&amp; a/b?#%20+"' + "w" * 120
    horde = client.horde(odd, counter(name=odd))
    horde.send(feed(1, 2), stream="other")
    horde.send(feed(1, 2), stream=odd)
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, server, horde=odd, gvf=odd)
    page.select_option("#stream", "other")
    page.wait_for_event("response", lambda response: re.search("live.*stream=other", response.url))
    horde.send(feed(7, 8), stream="other")
    assert plotted(page, 2)[0] == [7, 8]
    for element in (page.locator("#gvf-name"), names(page), page.locator("#stream option").first):
        expect(element).to_contain_text(odd)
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


def test_locked_then_empty_then_live_then_disconnected_then_live(screen, own_server):
    page, server = screen, own_server("--token", "writer", "--read-token", "reader")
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
        expect(page.locator("#ask")).to_be_hidden()
        page.click("#unlock")
        for wrong, refusal in (("writter", "refused that token"), ("reader", "can only read")):
            page.fill("#token", wrong)
            page.press("#token", "Enter")
            expect(page.locator("#refused")).to_contain_text(refusal)
        page.click("#stay")
        page.reload()
        expect(page.locator("#gvf-name")).to_be_visible()
        page.click("#unlock")
        page.fill("#token", "writer")
        page.press("#token", "Enter")
        expect(page.locator("#ask")).to_be_visible()
        server.kill()
        expect(page.locator("#connection")).to_have_text("disconnected")
        expect(page.locator("#trouble")).to_be_visible()
        server.start()
        page.wait_for_event("response", lambda response: "dashboard/live" in response.url and response.ok)
        horde.send(feed(1, 2, 3))
        expect(page.locator("#nexting")).to_have_attribute("data-steps", "3")
        expect(page.locator("#trouble")).to_be_hidden()
    for route in ("hordes", "streams?horde=robot", "gvfs?horde=robot", "live?horde=robot", "alarms?horde=robot"):
        assert server.http.get(f"/dashboard/{route}").status_code == 401
    for method, route in (("POST", "cure"), ("PUT", "demo/fault"), ("PUT", "demo/faults")):
        path, reader = f"/dashboard/{route}?horde=robot&gvf=y", {"Authorization": "Bearer reader"}
        assert server.http.request(method, path, headers=reader).status_code == 403


@pytest.mark.parametrize("actions", [["go", "stop"], {"valve": {}}], ids=["discrete", "continuous"])
@pytest.mark.parametrize(
    ("ask", "followed"),
    [
        ({"value": "x", "in": 2}, [None, 0, 4, 0, None, None, 7, None, None]),
        ({"chance": "x > 0", "within": 2}, [None, 0, 1, 1, None, None, 1, None, None]),
    ],
    ids=["value", "chance"],
)
def test_what_followed_a_what_if_is_drawn_where_the_actions_fit(screen, server, client, name, ask, followed, actions):
    held, other = ("go", "stop") if isinstance(actions, list) else ([0.5], [0.6])
    spec = {
        "signals": {"x": {"screen": False}},
        "actions": actions,
        "policies": {"p": {"kind": "hold", "action": held}},
    }
    horde = client.horde(name, spec | {"gvfs": [{"name": "y", "ask": ask, "policy": "p"}]})
    visit(screen, server, horde=name)
    horde.send(feed(0, 0, 0, 0, 4, 0, action=held) + feed(0, action=other) + feed(0, 7, action=held))
    assert plotted(screen, 9)[1] == followed


def test_a_route_that_fails_leaves_no_other_streams_answer_up(screen, server, client, name):
    page, horde = screen, client.horde(name, counter())
    horde.send(feed(0, 2), stream="b")
    horde.send(feed(0, 1), stream="a")
    visit(page, server, horde=name, stream="a")
    agrees(page, horde, stream="a")
    page.route(re.compile("dashboard/(live|gvfs)"), lambda route: route.fulfill(status=500, json={"detail": "broken"}))
    expect(page.locator("#connection")).to_have_text("partly connected")
    expect(page.locator("#trouble")).to_contain_text("The answer could not be read: broken")
    expect(page.locator("#detail")).to_have_css("opacity", "0.5")
    page.select_option("#stream", "b")
    for place in (".answer data", "tbody data"):
        expect(page.locator(place)).to_be_hidden()
    page.unroute_all()
    assert agrees(page, horde, stream="b")["value"] == 2
    expect(page.locator("#connection")).to_have_text("connected")

    page.route(re.compile("dashboard/streams"), lambda route: route.abort())
    page.select_option("#stream", "a")
    assert agrees(page, horde, stream="a")["value"] == 1
    expect(page.locator("#trouble")).to_contain_text("The streams could not be read")
    page.unroute_all(behavior="ignoreErrors")


def test_a_card_and_its_row_show_one_step_and_freeze_together(screen, server, client, name):
    page, horde, shown = screen, client.horde(name, counter()), set()
    horde.send(feed(0, 1))
    visit(page, server, horde=name)
    agrees(page, horde)
    both = "[...document.querySelectorAll('.answer data, tbody data')].map(data => Number(data.value))"
    for x in range(2, 10):
        horde.send(feed(x))
        expect(page.locator(".answer data")).to_have_js_property("value", str(x))
        shown.add(tuple(page.evaluate(both)))
    assert shown == {(x, x) for x in range(2, 10)}

    page.click("#freeze")
    horde.send(feed(20))
    expect(page.locator(".horde", has_text=name)).to_contain_text("10 steps")
    for _ in range(7):  # Longer than the table's period.
        page.wait_for_event("response", lambda response: "dashboard/live" in response.url)
    assert page.evaluate(both) == [9, 9]
    expect(page.locator(".answer [data-field=age]")).to_have_text("frozen")
    page.click("#freeze")
    assert agrees(page, horde)["value"] == 20


def test_long_stream_names_are_shown_whole(screen, server, client, name):
    page, horde = screen, client.horde(name, counter())
    streams = [f"factory/north-hall/assembly-line-two/station-fourteen/robot-{k}/left-arm" for k in (1, 2)]
    for stream in streams:
        horde.send(feed(0, 1), stream=stream)
    visit(page, server, horde=name)
    for stream in streams:
        page.select_option("#stream", stream)
        label = page.locator("#stream-picker span")
        expect(label).to_contain_text(stream)
        assert label.evaluate("e => e.getBoundingClientRect().right <= e.parentElement.getBoundingClientRect().right")
        expect(label).to_be_in_viewport(ratio=1)


def test_the_chart_stays_where_it_is_as_reasons_come_and_go(screen, server, client, name):
    page, rng = screen, np.random.default_rng(0)
    horde = client.horde(name, {"signals": {"x": {}}, "gvfs": [{"name": "y", "ask": {"value": "x", "in": 1}}]})
    visit(page, server, horde=name)
    expect(page.locator("#nexting canvas")).to_be_hidden()  # It would have an axis from 0 to 1.
    wave = (np.sin(np.arange(1200) / 5) + rng.normal(0, 0.02, 1200)).tolist()
    trusts, tops = [], set()
    for readings in ([], wave[:600], [wave[599]] * 60, wave[660:]):
        if readings:
            horde.send(feed(*readings))
        trusts.append(agrees(page, horde)["trust"])
        tops.add(page.locator("#nexting").evaluate("e => e.getBoundingClientRect().top + scrollY"))
    assert (trusts, len(tops)) == (["none", "good", "weak", "good"], 1)
    expect(page.locator("#nexting canvas")).to_be_visible()
