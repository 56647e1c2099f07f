import pytest

import gvf
from tests.client.ramp import SPEC
from tests.support.proxy import Proxy


@pytest.fixture
def link(server):
    with Proxy(server.port) as link:
        yield link


@pytest.fixture
def direct(server, name):
    """The test's horde, by a way that never breaks."""
    with gvf.connect(server.url) as client:
        yield client.horde(name, SPEC)


@pytest.fixture
def client(link):
    with gvf.connect(link.url) as client:
        yield client


@pytest.fixture
def horde(client, direct):
    return client.horde(direct.name)
