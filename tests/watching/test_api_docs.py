"""`/docs`, in a real browser."""


def test_every_example_works_from_top_to_bottom(page, server, tmp_path):
    paths = server.http.get("/openapi.json").json()["paths"]
    page.goto(f"{server.url}/docs")
    page.wait_for_selector(".opblock")
    operations, snapshot = page.locator(".opblock").all(), tmp_path / "snapshot"
    assert len(operations) == sum(map(len, paths.values()))
    for operation in operations:
        title = operation.locator(".opblock-summary-control")
        name = " ".join(title.inner_text().replace("\u200b", "").split()[:2])
        title.click()
        if name.startswith("PUT") and name.endswith("/snapshot"):
            operation.locator("[type=file]").set_input_files(snapshot)
        operation.get_by_role("button", name="Execute").click()
        response = operation.locator(".live-responses-table tbody").inner_text()
        assert response.split()[0] in ("200", "201", "204"), (name, response)
        if name.startswith("GET") and name.endswith("/snapshot"):
            with page.expect_download() as download:
                operation.get_by_text("Download file").click()
            download.value.save_as(snapshot)
        title.click()
    assert server.http.get("/v1/hordes/robot").status_code == 404
