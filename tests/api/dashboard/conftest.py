import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import require

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, or if the page asks any other machine for anything."""
    with browser.new_context(viewport={"width": 1366, "height": 850}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on(
            "request",
            lambda r: (
                r.url.startswith(("http://127.0.0.1:", "blob:http://127.0.0.1:", "data:")) or faults.append(r.url)
            ),
        )
        yield page
    assert faults == []


@pytest.fixture(params=[(1366, 768), (375, 667)], ids=["laptop", "phone"])
def screen(request, page):
    page.set_viewport_size(dict(zip(("width", "height"), request.param, strict=True)))
    return page
