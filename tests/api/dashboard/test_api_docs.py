"""The examples of `/docs`."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem


def shown(server):
    """Each operation's method, path and description, in the page's order."""
    document = server.http.get("/openapi.json").json()
    sections = [tag["name"] for tag in document["tags"]]
    operations = [(method.upper(), path, each) for path, of in document["paths"].items() for method, each in of.items()]
    return sorted(operations, key=lambda operation: sections.index(*operation[2]["tags"]))


def test_every_example_works_from_top_to_bottom_and_leaves_a_newcomers_horde_alone(server, client):
    (own := client.horde("robot", counter())).send(feed(1, 2))
    before, hordes, downloaded = own.info(), client.hordes(), None
    for method, path, described in shown(server):
        given = {"path": {}, "query": {}}
        for parameter in described.get("parameters", ()):
            if "example" in parameter:
                given[parameter["in"]][parameter["name"]] = parameter["example"]
        content = described.get("requestBody", {}).get("content", {}).get("application/json", {})
        body = {"content": downloaded} if path.endswith("/snapshot") else {"json": content.get("example")}
        response = server.http.request(method, path.format(**given["path"]), params=given["query"], **body)
        if path.endswith("/acknowledge"):  # The page says so.
            assert_problem(response, 404, "no alarm 1")
            continue
        assert response.is_success, (method, path, response.text)
        assert str(response.status_code) in described["responses"]
        if path.endswith("/snapshot"):
            downloaded = response.content
    assert (own.info(), client.hordes()) == (before, hordes)


def test_the_page_shows_that_order_offline_and_needs_nothing_typed(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator(".opblock-summary-method")).to_have_text([method for method, *_ in shown(server)])
    expect(page.locator(".opblock-summary-path")).to_have_text([path for _, path, _ in shown(server)])
    page.locator(".opblock-summary-control", has_text="Subscribe").click()
    with page.expect_request("**/events?*") as sent:
        page.click(".execute")
    assert sent.value.url == f"{server.url}/v1/hordes/api-docs-scratch/events?detail=false&limit=1"


@pytest.mark.parametrize("size", [(1366, 850), (390, 844)], ids=["laptop", "phone"])
def test_a_large_hordes_reply_is_shown_whole_as_plain_text(page, server, client, name, size):
    """An element for each word and bracket, to colour it, is what froze the page."""
    gvfs = [{"name": f"g{k}", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td"}} for k in range(300)]
    client.horde(name, {"signals": {"x": {"range": [0, 1]}}, "gvfs": gvfs})
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto(f"{server.url}/docs")
    operation = page.locator(".opblock-get", has=page.locator('[data-path="/v1/hordes/{horde}"]'))
    operation.locator(".opblock-summary-control").click()
    operation.locator('.parameters tr[data-param-in="path"] input').fill(name)
    with page.expect_response(f"**/hordes/{name}") as reply:
        operation.locator(".execute").click()
    body = operation.locator(".live-responses-table .highlight-code pre")
    assert json.loads(body.text_content()) == reply.value.json()
    assert len(reply.value.json()["spec"]["gvfs"]) == 300
    assert body.locator("*").count() < 10
