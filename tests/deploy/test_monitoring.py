"""The files in deploy/ and docker-compose.yml, given to the programs that read them."""

import json
import re
import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest
from ruamel.yaml import YAML

import gvf
from tests.support import ROOT
from tests.support.demo import Demo
from tests.support.faulty_pump import PUMP, Pump
from tests.support.processes import Process, Server, clean_environment, free_port, require, wait_for

GRAFANA = json.loads((ROOT / "deploy/grafana/dashboards/gvf.json").read_text())
ALARM_PANELS, OTHER_PANELS = GRAFANA["panels"][1:4], GRAFANA["panels"][4:]
SECRETS = {"GVF_TOKEN": "writer", "GVF_READ_TOKEN": "reader", "GRAFANA_PASSWORD": "viewer"}


def run(program, *arguments, **options):
    return subprocess.run([require(program), *arguments], capture_output=True, text=True, timeout=60, **options)


class Prometheus(Process):
    """Started as its container is, with the shipped files. Only the list of targets differs."""

    def __init__(self, folder, target):
        require("prometheus")
        shutil.copytree(ROOT / "deploy/prometheus", folder / "prometheus")
        (folder / "secrets").mkdir()
        (folder / "prometheus/targets.yml").write_text(json.dumps([{"targets": [target]}]))
        address = f"127.0.0.1:{free_port()}"
        flags = [f"--web.listen-address={address}", f"--storage.tsdb.path={folder}/series"]
        environment = clean_environment(GVF_READ_TOKEN=SECRETS["GVF_READ_TOKEN"])
        self.process = subprocess.Popen(["sh", folder / "prometheus/start.sh", *flags], env=environment)
        self.http = httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False)

    def values(self, query):
        return [series["value"][1] for series in self.series(query)]

    def series(self, query):
        assert self.process.poll() is None
        with suppress(httpx.ConnectError):
            if (response := self.http.get("/query", params={"query": query})).status_code != 503:
                return response.raise_for_status().json()["data"]["result"]
        return []


def test_prometheus_answers_every_query_of_grafana_about_the_demo(tmp_path, owned, redis_server):
    variables = SECRETS | {"GVF_CHECKPOINT_SECONDS": "3"}
    server = owned(Server(tmp_path, redis_server.url, env=variables)).start()
    prometheus = owned(Prometheus(tmp_path, f"127.0.0.1:{server.port}"))
    owned(Demo(tmp_path, "--url", server.url, GVF_TOKEN=SECRETS["GVF_TOKEN"])).dashboard()
    # The demo's own learners have no follow-on trace.
    emphatic = {"cumulant": "front", "gamma": 0.9, "learner": {"kind": "etd"}, "watch": True}
    headers = {"Authorization": f"Bearer {SECRETS['GVF_TOKEN']}"}
    server.http.put("/v1/hordes/demo/gvfs/emphatic", json=emphatic, headers=headers).raise_for_status()

    queries = [target["expr"] for panel in OTHER_PANELS for target in panel.get("targets", [])]
    for variable in GRAFANA["templating"]["list"]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        queries.append(f"count by ({label}) ({selector})")
    assert len(queries) > 30
    for query in queries:
        filled = query.replace("$horde", "demo").replace("$gvf", ".*").replace("$__rate_interval", "20s")
        wait_for(lambda: (values := prometheus.values(filled)) and "NaN" not in values, filled, 60)  # noqa: B023

    [group] = prometheus.http.get("/rules").json()["data"]["groups"]
    for rule in group["rules"]:
        # The demo's robot is random, and now and then does something that it has never done.
        fired, alarms = prometheus.values(rule["query"]), server.http.get("/v1/hordes/demo/alarms", headers=headers)
        assert fired == [] or (rule["name"].startswith("GvfAlarm") and alarms.json()["alarms"]), rule["name"]
    with gvf.connect(server.url, token=SECRETS["GVF_TOKEN"]) as client:
        horde, pump = client.horde("pump", PUMP), Pump()
        wait_for(lambda: prometheus.values('gvf_alarms_total{horde="pump"}'), "a scrape before the alarm", 60)
        horde.send(pump.sound() + pump.faulty())
    for rule in group["rules"]:
        if rule["name"].startswith("GvfAlarm"):
            wait_for(lambda: prometheus.values(rule["query"]), rule["name"], 60)  # noqa: B023
    for rule in group["rules"]:
        for metric in re.findall(r"gvf_\w+", rule["query"]):
            assert prometheus.values(metric), f"{rule['name']} reads {metric}, which the server does not give"

    metrics = server.http.get("/metrics", headers={"Authorization": "Bearer reader"}).text
    checked = run("promtool", "check", "metrics", input=metrics)
    assert (checked.returncode, checked.stderr) == (0, "")
    manual = (ROOT / "docs/monitoring.md").read_text()
    example = re.search(r"```text\n(gvf_.+?)```", manual, re.DOTALL)[1]
    assert prometheus.values(example.replace('{gvf="steps_to_bump"} < 3', "")), example
    exported = set(re.findall(r"^# TYPE (gvf_(?!horde_)\w+)", metrics, re.MULTILINE))
    assert [metric for metric in exported if f"`{metric}`" not in manual] == []


def test_grafanas_alarm_panels_show_an_alarm_while_it_is_on_and_afterwards(tmp_path, owned):
    server = owned(Server(tmp_path, env=SECRETS)).start()
    prometheus = owned(Prometheus(tmp_path, f"127.0.0.1:{server.port}"))
    on_now, timeline, raised = (
        panel["targets"][0]["expr"].replace("$horde", "pump").replace("$__interval", "10s") for panel in ALARM_PANELS
    )
    with gvf.connect(server.url, token=SECRETS["GVF_TOKEN"]) as client:
        horde, pump = client.horde("pump", PUMP), Pump()
        horde.send(pump.sound(), stream="north")
        wait_for(lambda: prometheus.values(raised) == ["0"], "an interval with no alarm", 60)
        assert (prometheus.values(on_now), prometheus.values(timeline)) == (["0"], [])

        horde.send(pump.faulty(), stream="north")
        (alarm,) = horde.alarms()
        wait_for(lambda: prometheus.values(on_now) == ["1"], "the alarm", 60)
        (bar,) = prometheus.series(timeline)
        assert bar["metric"] == {"horde": "pump", "stream": "north", "signal": alarm["signal"]}

        horde.acknowledge(alarm["id"])
    wait_for(lambda: (prometheus.values(on_now), prometheus.values(timeline)) == (["0"], []), "its end", 60)
    # Grafana asks at each interval of its range, and the bars must add up to the alarms.
    assert prometheus.values(f"sum_over_time(({raised})[10m:10s])") == ["1"]
    assert prometheus.values(f"max_over_time(({timeline})[10m:10s])") == ["1"]


def test_grafanas_panels_lie_side_by_side_with_the_alarms_on_top():
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in GRAFANA["panels"])
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
    assert len({panel["id"] for panel in GRAFANA["panels"]}) == len(GRAFANA["panels"])
    assert [panel["title"] for panel in GRAFANA["panels"] if panel["gridPos"]["y"] == 0] == ["Alarms"]


def test_the_alerts_fire_when_they_should():
    folder = ROOT / "deploy/prometheus"
    tested = run("promtool", "test", "rules", folder / "alerts.test.yml")
    assert tested.returncode == 0, tested.stdout + tested.stderr
    alerts = set(re.findall(r"alert: (\w+)", (folder / "alerts.yml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", (folder / "alerts.test.yml").read_text()))


def compose_config(tmp_path, secrets):
    (tmp_path / "env").write_text("".join(f"{name}={value}\n" for name, value in secrets.items()))
    flags = ["--file", ROOT / "docker-compose.yml", "--env-file", tmp_path / "env", "--profile", "demo"]
    flags += ["--profile", "cluster", "--profile", "mqtt"]
    return run("docker-compose", *flags, "config", env=clean_environment())


def test_compose_accepts_the_file(tmp_path):
    checked = compose_config(tmp_path, SECRETS)
    assert checked.returncode == 0, checked.stderr
    services = YAML(typ="safe").load(ROOT / "docker-compose.yml")["services"].values()
    ports = [port for service in services for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
    dask = [service for service in services if service.get("profiles") == ["cluster"]]
    assert [(service["networks"], service.get("ports")) for service in dask] == [(["dask"], None)] * 2
    mounted = [volume.split(":")[0] for service in services for volume in service.get("volumes", [])]
    assert [path for path in mounted if path.startswith(".") and not (ROOT / path).exists()] == []


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_has_no_default_for_a_secret(tmp_path, secret):
    checked = compose_config(tmp_path, SECRETS | {secret: ""})
    assert (checked.returncode != 0, "make .env" in checked.stderr) == (True, True)


def test_make_writes_private_secrets_once(tmp_path):
    def make():
        assert run("make", "--file", ROOT / "Makefile", ".env", cwd=tmp_path).returncode == 0
        return dict(line.split("=") for line in (tmp_path / ".env").read_text().splitlines())

    secrets = make()
    assert (secrets.keys(), len(set(secrets.values())), make()) == ({*SECRETS, "GVF_MQTT_PASSWORD"}, 4, secrets)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
