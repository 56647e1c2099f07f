"""The manifests in deploy/kubernetes, against the schema and against each other."""

import copy

import kubernetes_validate
import pytest
from ruamel.yaml import YAML

from gvf.service.settings import Settings
from tests.support import ROOT

DEPLOY = ROOT / "deploy"
FILES = YAML(typ="safe").load(DEPLOY / "kubernetes/kustomization.yaml")["resources"]
MANIFESTS = [manifest for file in FILES for manifest in YAML(typ="safe").load_all(DEPLOY / "kubernetes" / file)]
PODS = {
    template["metadata"]["labels"]["app.kubernetes.io/component"]: template
    for manifest in MANIFESTS
    if (template := manifest["spec"].get("template"))
}


def container(component):
    [only] = PODS[component]["spec"]["containers"]
    return only


def of_kind(kind):
    return {manifest["metadata"]["name"]: manifest["spec"] for manifest in MANIFESTS if manifest["kind"] == kind}


def selected(selector):
    def is_selected(labels):
        listed = all(labels[rule["key"]] in rule["values"] for rule in selector.get("matchExpressions", []))
        return listed and selector["matchLabels"].items() <= labels.items()

    return {component for component, pod in PODS.items() if is_selected(pod["metadata"]["labels"])}


def test_every_manifest_fits_the_schema():
    assert {*FILES, "kustomization.yaml"} == {file.name for file in (DEPLOY / "kubernetes").iterdir()}
    for manifest in MANIFESTS:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    misspelt = copy.deepcopy(MANIFESTS[0])
    misspelt["spec"]["template"]["spec"]["containers"][0]["livenesProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, "1.33", strict=True)


def test_the_server_takes_its_settings_and_they_lead_to_services():
    variables = {variable["name"].removeprefix("GVF_").lower(): variable for variable in container("server")["env"]}
    assert "secretKeyRef" in variables["token"]["valueFrom"]
    settings = Settings(**{key: variable.get("value", key) for key, variable in variables.items()})
    leads_to = {}
    for name, service in of_kind("Service").items():
        [component], [port] = selected({"matchLabels": service["selector"]}), service["ports"]
        assert port["targetPort"] in [opened["name"] for opened in container(component)["ports"]]
        leads_to[component] = f"{name}:{port['port']}"
    assert settings.store == f"redis://{leads_to['redis']}/0"
    assert settings.cluster == container("worker")["command"][-1] == f"tcp://{leads_to['scheduler']}"


def test_a_server_whose_lease_has_lapsed_gets_no_requests():
    assert container("server")["readinessProbe"]["httpGet"]["path"] == "/readyz?writable=true"


def test_dask_and_redis_are_private():
    assert [name for name, service in of_kind("Service").items() if "type" in service] == []
    callers = {
        component: set().union(*(selected(peer["podSelector"]) for rule in policy["ingress"] for peer in rule["from"]))
        for policy in of_kind("NetworkPolicy").values()
        for component in selected(policy["podSelector"])
    }
    dask = {"server", "scheduler", "worker"}
    assert callers == {"redis": {"server"}, "scheduler": dask, "worker": dask}


def test_redis_has_the_settings_of_its_file():
    arguments = container("redis")["args"]
    lines = [line.split() for line in (DEPLOY / "redis.conf").read_text().splitlines() if line[:1].isalpha()]
    assert len(lines) >= 4
    for key, value in lines:
        assert arguments[arguments.index(f"--{key}") + 1] == value.strip('"')
