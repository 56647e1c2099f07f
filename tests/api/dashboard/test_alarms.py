"""Alarms on the dashboard, and the demo's broken sensors."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.api.dashboard.pages import agreeing, fits_the_screen, go_to, lines
from tests.support.demo import Demo

ODD = "<i id=made>flow</i>"
SPEC = {"signals": {ODD: {"unit": "l/s"}, "pressure": {}}, "alarms": {}}


def send(horde, rows, stream):
    horde.send([{"next_obs": dict(zip(SPEC["signals"], row, strict=True))} for row in rows.tolist()], stream=stream)


def test_an_alarm_stands_at_the_top_with_its_stretch_marked_and_is_acknowledged(screen, server, client, name):
    page, horde = screen, client.horde(name, SPEC)
    rows = np.random.default_rng(0).normal([10, 3], 0.1, (1700, 2))
    rows[900:, 0] -= 2
    rows[1650:, 0] -= 5
    send(horde, rows[:100], "healthy")
    go_to(page, server, horde=name)
    expect(page.locator("#alarm-count")).to_have_text("Not watching yet")
    send(horde, rows[100:800], "healthy")
    expect(page.locator("#alarm-count")).to_have_text("No alarms")

    send(horde, rows, "leaking")  # Its lead-up is long past by the time that the page looks.
    [alarm] = horde.alarms()
    expect(page.locator("#alarm-count")).to_have_text("1 alarm")
    expect(page.locator(".alarm [data-field=sensor]")).to_have_text(ODD)
    expect(page.locator(".alarm [data-field=reason]")).to_have_text(alarm["reason"])
    expect(page.locator(".alarm [data-field=when]")).to_contain_text("leaking")
    for part in (".alarm", "#alarm-plot"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    [readings] = lines(page, "alarm-plot")
    start, latest = dict(list(readings.items())[:-128]), list(readings.values())[-128:]
    assert min(start) == -128 and max(start) > 100
    assert (start, latest) == ({step: rows[900 + step, 0] for step in start}, rows[-128:, 0].tolist())
    expect(page.locator("#alarm-caption")).to_contain_text(f"{800 - 128 - max(start) - 1} steps are left out")
    assert page.evaluate("plots['alarm-plot'].notes.shaded[0].run") == [-0.5, max(readings)]
    assert fits_the_screen(page) and page.locator("#made").count() == 0

    page.once("dialog", lambda dialog: dialog.dismiss())
    page.click(".acknowledge")
    assert horde.alarms()[0]["ending"] is None
    agreeing(page, ".acknowledge")
    expect(page.locator("#alarm-count")).to_have_text("No alarms")
    assert horde.alarms()[0]["ending"] == "acknowledged"
    page.click("#past")
    expect(page.locator(".alarm [data-field=when]")).to_contain_text("acknowledged")
    expect(page.locator(".acknowledge")).to_be_hidden()

    page.route(re.compile("dashboard/alarms"), lambda route: route.abort())
    expect(page.locator("#alarm-count")).to_have_text("Alarms unknown")
    page.unroute_all(behavior="ignoreErrors")


def test_a_visitor_breaks_a_sensor_of_the_demo_and_mends_it(screen, tmp_path, owned):
    page, demo = screen, owned(Demo(tmp_path, "--port", "0", "--rate", "200"))
    page.goto(demo.dashboard())
    expect(page.locator("#alarm-count")).to_have_text("No alarms", timeout=120_000)
    expect(page.locator("#ahead canvas")).to_be_visible()
    page.get_by_role("button", name="Break a sensor").click()
    expect(page.locator(".alarm").first).to_contain_text(re.compile(r"front\s*stuck"))
    expect(page.locator("#reason")).to_contain_text("'front'")
    page.get_by_role("button", name="Mend it").click()
    expect(page.locator("#alarm-count")).to_have_text("No alarms")
    page.click("#planning summary")
    expect(page.locator("#plan-plot .u-legend")).to_contain_text("As usual")
