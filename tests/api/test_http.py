import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem


@pytest.fixture
def horde(server, name):
    assert server.http.put(f"/v1/hordes/{name}", json=counter()).status_code == 201
    return f"/v1/hordes/{name}"


def test_a_horde_from_creation_to_deletion(server, horde, name):
    assert server.http.put(horde, json=counter()).status_code == 200
    assert_problem(server.http.put(horde, json=counter(gamma=0.5)), 409, "gamma")
    assert server.http.put(horde, params={"replace": "true"}, json=counter(gamma=0.5)).status_code == 200
    server.http.post(f"{horde}/transitions", json={"transitions": feed(1, 2, 3)})
    described = server.http.get(horde).json()
    assert (described["name"], described["steps"], described["streams"]["default"]["seq"]) == (name, 2, None)
    assert {"name": name, "status": "learning", "steps": 2, "gvfs": 1} in server.http.get("/v1/hordes").json()["hordes"]
    assert server.http.delete(horde).status_code == 204
    assert_problem(server.http.get(horde), 404, name)
    assert server.http.put(horde, json=counter()).json()["steps"] == 0


def test_a_spec_may_be_yaml(server, name):
    response = server.http.put(
        f"/v1/hordes/{name}", content="signals: {x: {}}\ngvfs: [{name: y, cumulant: x, gamma: 0}]"
    )
    assert (response.status_code, response.json()["spec"]["gvfs"][0]["name"]) == (201, "y")


def test_a_refused_spec_creates_nothing(server, name):
    assert_problem(server.http.put(f"/v1/hordes/{name}", json=counter(gamma=1.5)), 422, "gamma", "1.5")
    assert server.http.get(f"/v1/hordes/{name}").status_code == 404


def test_gvf_routes(server, horde):
    for k in range(5):
        assert server.http.put(f"{horde}/gvfs/g{k}", json={"cumulant": "x", "gamma": 0}).status_code == 201
    assert server.http.put(f"{horde}/gvfs/g0", json={"cumulant": "x", "gamma": 0}).status_code == 200
    assert_problem(server.http.put(f"{horde}/gvfs/g0", json={"cumulant": "x", "gamma": 1}), 409, "g0")
    assert_problem(server.http.put(f"{horde}/gvfs/g0", json={"name": "other"}), 422, "'other'")
    page = server.http.get(f"{horde}/gvfs", params={"offset": 2, "limit": 3}).json()
    assert ([gvf["name"] for gvf in page["gvfs"]], page["total"]) == (["g1", "g2", "g3"], 6)
    assert_problem(server.http.get(f"{horde}/gvfs", params={"limit": "many"}), 422, "limit", "'many'")


def test_a_new_run_restarts_seq_and_supersedes_the_old(server, horde):
    def send(run, seq, x):
        return server.http.post(f"{horde}/transitions", json={"run": run, "transitions": feed(x, seq=seq)})

    assert [send("first", seq, 1).json()["learned"] for seq in (7, 8)] == [0, 1]
    rebooted = [send("second", seq, 2).json() for seq in (1, 2)]
    assert [(reply["learned"], reply["duplicates"], reply["seq"]) for reply in rebooted] == [(0, 0, 1), (1, 0, 2)]
    assert_problem(send("first", 9, 3), 409, "'first'", "superseded")
    latest = server.http.get(f"{horde}/predictions").json()
    assert latest["predictions"] == {"y": 2}
    assert latest["updated_at"] > 1e9


def test_nan_as_python_writes_it_is_a_missing_reading(server, name):
    server.http.put(f"/v1/hordes/{name}", json=counter() | {"signals": {"x": {"missing": "hold"}}})
    body = json.dumps({"transitions": feed(4, float("nan"))})
    assert server.http.post(f"/v1/hordes/{name}/transitions", content=body).json()["predictions"] == {"y": 4}


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("transitions", "{", 400, "not valid JSON"),
        ("transitions", b"\xff", 400, "not valid JSON"),
        ("transitions", "[" * 100_000, 400, "recursion limit"),
        ("transitions", "[]", 422, "mapping"),
        ("transitions", '{"next_obs": {"x": 1}}', 422, '"transitions"'),
        ("transitions", '{"transition": []}', 422, "did you mean 'transitions'"),
        ("transitions", '{"transitions": [], "reply": "all"}', 422, "last, each, none"),
        ("transitions", '{"transitions": [], "stream": 5}', 422, "stream"),
        ("transitions", '{"transitions": [{"next_obs": {"x": 1%s}}]}' % ("0" * 400), 422, "finite"),
        ("predict", "{}", 422, "obs"),
        ("predict", '{"obs": {"x": 1}, "gvfs": ["z"]}', 422, "'z'"),
        ("nowhere", "{}", 404, "/docs"),
        ("transitions/", "{}", 404, "transitions/"),
        ("predictions", "{}", 405, "POST"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_a_problem(server, horde, route, body, status, words):
    assert_problem(server.http.post(f"{horde}/{route}", content=body), status, words)


def test_probes(server):
    assert [server.http.get(path).status_code for path in ("/healthz", "/readyz", "/docs")] == [200] * 3


def test_metrics(server, name):
    odd = 'a"b\\c{d}'
    server.http.put(f"/v1/hordes/{name}", json=counter(name=odd))
    server.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": feed(*[0, 3] * 20)})
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = {s.name: s for family in families for s in family.samples if s.labels.get("horde") == name}
    assert samples["gvf_transitions_total"].value == samples["gvf_step_duration_seconds_count"].value == 39
    assert samples["gvf_prediction"].labels == {"horde": name, "gvf": odd, "stream": "default"}
    assert samples["gvf_prediction"].value == 3
    assert [samples[name].value for name in ("gvf_prediction_error", "gvf_td_error")] == pytest.approx([3, 3])
    assert samples["gvf_trace_norm"].value == 1
    server.http.delete(f"/v1/hordes/{name}")
    assert name not in server.http.get("/metrics").text
