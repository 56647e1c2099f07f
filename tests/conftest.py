import contextlib
import uuid

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gvf
from tests.support.commands import Gvf, write_log
from tests.support.processes import Redis, Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for the tests that need not restart it."""
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def client(server):
    with gvf.connect(server.url) as client:
        yield client


@pytest.fixture
def own_server(tmp_path, owned):
    return lambda *flags: owned(Server(tmp_path, None, *flags)).start()


@pytest.fixture
def name():
    """A horde's name that no other test has."""
    return uuid.uuid4().hex


@pytest.fixture(params=["in-process", "on-a-server"])
def make_horde(request):
    """Makes hordes from specs. Every test that takes it runs both ways."""
    if request.param == "in-process":
        yield gvf.Horde
        return
    with gvf.connect(request.getfixturevalue("server").url) as client:
        yield lambda spec: client.horde(uuid.uuid4().hex, spec)


@pytest.fixture
def owned():
    """Takes a process that is not yet started, and kills it when the test ends."""
    with contextlib.ExitStack() as stack:

        def own(process):
            stack.callback(process.kill)
            return process

        yield own


@pytest.fixture
def redis_server(tmp_path, owned):
    return owned(Redis(tmp_path)).start()


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return f"sqlite:///{tmp_path}/gvf.db"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Gvf()


@pytest.fixture
def waves(tmp_path):
    """Writes log.csv, and gives its sensors."""
    steps = np.arange(600)
    sensors = {"x": np.sin(steps / 5), "y": np.cos(steps / 5) + 0.1 * np.random.default_rng(0).normal(size=600)}
    write_log(tmp_path / "log.csv", time=steps / 10, **sensors)
    return sensors


def pytest_collection_modifyitems(items):
    """Tests that wait on other processes go first, so that quick ones fill the end of a parallel run."""
    items.sort(key=lambda item: item.path.parent.name not in ("dashboard", "api", "service"))
