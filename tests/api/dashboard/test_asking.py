"""The dashboard's form, and the questions that it adds and removes."""

import re

from playwright.sync_api import expect

from tests.api.dashboard.pages import agreeing, visit
from tests.support.hordes import counter
from tests.support.processes import wait_for

SPEC = counter() | {"actions": ["go", "stop"], "time": {"rate": 10}}


def ask(page, subject, span, form="value", cases=()):
    page.click("#ask")
    page.select_option("[name=form]", form)
    page.fill("[name=subject]", subject)
    page.fill("[name=span]", span)
    for action in cases:
        page.get_by_label(f"always “{action}”").check()
    page.click("dialog .primary")


def test_a_question_that_exists_is_shown_and_not_copied(screen, server, client, name):
    page, horde = screen, client.horde(name, SPEC)
    horde.update({"gvfs": [{"name": "high soon", "ask": {"chance": "x > 1", "within": "0.3s"}}]})
    visit(page, server, horde=name)
    ask(page, "x>1", "3", "chance", ["go"])
    expect(page.locator("#gvf-name")).to_have_text("high soon")
    conditions = ["if things go on as usual", "if the action is always “go”"]
    expect(page.locator(".answer [data-field=condition]")).to_have_text(conditions)
    assert list(horde.predictions()) == ["y", "high soon", "chance of x>1 within 3 if always go"]
    ask(page, "x", "1.5m, 90s, 900")
    expect(page.locator("#gvf-name")).to_have_text("x in 1.5m")
    assert len(horde.predictions()) == 4


def test_the_name_of_the_same_question_under_another_policy_is_refused(page, server, client, name):
    what_if = {"name": "x in 2", "ask": {"value": "x", "in": 2}, "policy": "go"}
    client.horde(name, SPEC | {"policies": {"go": {"kind": "hold", "action": "go"}}, "gvfs": [what_if]})
    visit(page, server, horde=name)
    ask(page, "x", "2")
    expect(page.locator("#ask-refused")).to_contain_text("Another question has that name")


def test_a_question_is_removed(screen, server, client, name):
    page, horde = screen, client.horde(name, SPEC)
    visit(page, server, horde=name)
    ask(page, "x", "2")
    expect(page.locator("#gvf-name")).to_have_text("x in 2")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.click("#remove")
    assert list(horde.predictions()) == ["y", "x in 2"]
    agreeing(page, "#remove")
    expect(page.locator("#gvf-name")).to_have_text("y")
    expect(page.locator("#gone")).to_be_hidden()
    assert list(horde.predictions()) == ["y"]


def test_cancel_takes_back_a_question_that_the_server_is_still_adding(screen, server, client, name):
    page, horde, held = screen, client.horde(name, SPEC), []
    visit(page, server, horde=name)
    page.route(f"**/v1/hordes/{name}", lambda route: held.append(route))
    with page.expect_request(lambda request: request.method == "PUT"):
        ask(page, "x", "2")
    expect(page.locator("#ask-wait")).to_be_visible()
    page.click("#ask-cancel")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        held[0].continue_()
    wait_for(lambda: list(horde.predictions()) == ["y"], "the question's removal")
    expect(page.locator("#gvf-name")).to_have_text("y")
    page.click("#ask")
    expect(page.locator("dialog .primary")).to_be_enabled()


def test_a_question_that_is_asked_again_after_a_cancel_stays(page, server, client, name):
    horde, held = client.horde(name, SPEC), []
    visit(page, server, horde=name)
    page.route(f"**/v1/hordes/{name}", lambda route: held.append((route, route.fetch())), times=1)
    ask(page, "x", "2")
    expect(page.locator("#list tbody tr")).to_have_count(2)
    page.click("#ask-cancel")
    ask(page, "x", "2")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        held[0][0].fulfill(response=held[0][1])
    expect(page.locator("dialog")).to_be_hidden()
    assert list(horde.predictions()) == ["y", "x in 2"]


def test_errors_are_in_the_words_of_the_form(screen, server, client, name):
    page, _ = screen, client.horde(name, counter())
    visit(page, server, horde=name)
    for subject, span, form, refusal in [
        ("z", "2", "value", "Signal: 'z': unknown signal"),
        ("x']: >", "2", "chance", "Event: .* not an expression"),
        ("x", "soon", "average", "Over about the next: expected 1 or more steps"),
        ("x", "1,000", "value", "In: expected 1 or more steps"),
        ("x", "2s", "value", "A duration needs the spec's time"),
    ]:
        ask(page, subject, span, form)
        expect(page.locator("#ask-refused")).to_have_text(re.compile(f"^{refusal}"))
        page.click("#ask-cancel")


def test_cases_past_the_sixth_are_counted_and_can_be_reached(screen, server, client, name):
    page, actions = screen, [f"a{k}" for k in range(7)]
    client.horde(name, counter() | {"actions": actions})
    visit(page, server, horde=name)
    ask(page, "x", "2", cases=actions)
    expect(page.locator("#cases span")).to_have_text("Cases 1–6 of 8")
    page.click("#cases button")
    expect(page.locator(".answer [data-field=name]")).to_have_text(["x in 2 if always a5", "x in 2 if always a6"])
    page.click("#cases button")
    expect(page.locator("#gvf-name")).to_have_text("x in 2")
