"""Redis as people really run it: as it comes, behind an ACL, restored from an older copy, and failed over."""

import contextlib
import itertools
import re
import socket
import threading

import pytest

from gvf.service.stores import open_store
from gvf.service.stores.base import Claim, StoreError, Unreadable, Unusable
from tests.support import ROOT
from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem
from tests.support.processes import Redis, Server, wait_for
from tests.support.stores import hosting, local_horde, raw_store

MANUAL = (ROOT / "docs/durability.md").read_text()


@pytest.fixture
def opened():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(contextlib.closing(open_store(*arguments, **options)))


class Relay:
    """One address whose new connections go to `port`, or nowhere once it is cut."""

    def __init__(self, port):
        self.port, self._ends = port, []
        self._front = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._front.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.port = None
        for end in self._ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def kill(self):
        self.cut()
        for end in (self._front, *self._ends):
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._front.accept()[0]:
                if self.port is None:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self.port))
                self._ends += [near, far]
                for way in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    @staticmethod
    def _pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)


def backup_of(redis):
    """Gives what puts this moment's data back. Its lease will have lapsed."""
    values = {key: redis.client.dump(key) for key in redis.client.scan_iter() if key != b"{gvf}:lease"}

    def restore():
        with redis.client.pipeline() as rollback:
            rollback.flushall()
            for key, value in values.items():
                rollback.restore(key, 0, value)
            rollback.execute()

    return restore


def send(server, *values, horde="h"):
    return server.http.post(f"/v1/hordes/{horde}/transitions", json={"transitions": feed(*values)})


@pytest.mark.parametrize("hidden", [[], ["--rename-command", "CONFIG", ""]], ids=["config", "info-alone"])
@pytest.mark.parametrize(
    ("setting", "wrong", "cure"), [("appendonly", "no", "yes"), ("maxmemory-policy", "allkeys-lru", "noeviction")]
)
def test_a_redis_that_loses_data_is_refused_with_the_cure(tmp_path, owned, opened, hidden, setting, wrong, cure):
    redis = owned(Redis(tmp_path, f"--{setting}", wrong, *hidden)).start()
    with pytest.raises(Unusable, match=f"set `{setting} {cure}`.*--volatile-store"):
        opened(redis.url).claim()
    assert redis.client.keys() == []
    accepted = opened(redis.url, volatile=True)
    assert accepted.claim() is Claim.TAKEN
    assert f"`{setting} {wrong}`" in accepted.warnings()[0]


def test_a_sound_redis_is_accepted_without_config_and_not_when_it_shows_nothing(redis_server, opened):
    assert opened(redis_server.url).warnings() == []
    with pytest.raises(Unusable, match="set `appendfsync always`"):
        opened(redis_server.url, fsync=True).claim()
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-config")
    assert opened(redis_server.url).claim() is Claim.TAKEN
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-info")
    with pytest.raises(Unusable, match="does not show its `appendonly`"):
        opened(redis_server.url).claim()


def test_the_server_exits_on_redis_as_it_comes_unless_told(tmp_path, owned):
    redis = owned(Redis(tmp_path, "--appendonly", "no")).start()
    refusing = owned(Server(tmp_path, redis.url)).start(None)
    refusing.process.wait(120)
    assert (refusing.process.poll(), "set `appendonly yes`" in refusing.log) == (2, True)
    assert "store may lose data" in owned(Server(tmp_path, redis.url, "--volatile-store")).start().log


def test_the_manuals_acl_is_enough_and_a_refusal_is_no_damage(redis_server, opened, tmp_path):
    command = re.search(r"ACL SETUSER .*?(?=\n```)", MANUAL, re.DOTALL)[0].replace("'", "").replace("\\", "")
    redis_server.client.execute_command(*command.split())
    url = redis_server.url.replace("//", "//gvf:PASSWORD@") + "?decode_responses=True"
    with hosting(url) as registry:
        for name in ("kept", "deleted"):
            registry.create(name, counter())
            for _ in range(3):
                registry.horde(name).call(lambda engine: engine.set_paused(True))
                registry.checkpoints.take(registry.horde(name))
        registry.delete("deleted")
    with hosting(url) as registry:
        assert local_horde(registry, "kept", tmp_path).info()["paused"]
    assert redis_server.client.acl_log() == []

    store = opened(url)
    store.claim()
    for refusal in (("CONFIG", "SET", "maxmemory", 1), ("ACL", "SETUSER", "gvf", "-rpush")):
        redis_server.client.execute_command(*refusal)
        with pytest.raises(StoreError) as error:
            store.append("a", 1, b"x")
        assert not isinstance(error.value, Unreadable), error.value


def test_writes_resume_after_a_failover_behind_one_address(tmp_path, redis_server, owned, opened):
    (tmp_path / "replica").mkdir()
    redis_server.client.config_set("repl-diskless-sync-delay", 0)
    new = owned(Redis(tmp_path / "replica", "--replicaof", "127.0.0.1", str(redis_server.port))).start()
    relay = owned(Relay(redis_server.port))
    store = opened(relay.url)
    store.claim()
    store.append("a", 1, b"x")
    wait_for(lambda: new.client.hget("{gvf}:heads", "a"), "the replica")
    new.client.replicaof("NO", "ONE")
    redis_server.client.replicaof("127.0.0.1", new.port)
    relay.port = new.port
    with pytest.raises(StoreError, match="read only"):
        store.append("a", 2, b"y")
    assert store.claim() is Claim.REGAINED
    store.append("a", 2, b"y")


def test_a_standby_leaves_an_older_copy_to_the_owner(redis_server, opened):
    owner, standby = opened(redis_server.url), opened(redis_server.url)
    owner.claim()
    restore = backup_of(redis_server)
    owner.append("a", 1, b"x")
    assert standby.claim() is Claim.REFUSED
    restore()
    assert (standby.claim(), standby.claim(), owner.claim()) == (Claim.REFUSED, Claim.REFUSED, Claim.REGAINED)


def test_a_standby_that_was_cut_off_waits_for_the_owner(redis_server, opened):
    owner, standby = opened(redis_server.url), opened(redis_server.url)
    assert (owner.claim(), standby.claim()) == (Claim.TAKEN, Claim.REFUSED)
    raw_store(redis_server.url).end_lease()
    redis_server.kill()
    with pytest.raises(StoreError):
        standby.claim()
    redis_server.start()
    raw_store(redis_server.url).end_lease()
    assert (standby.claim(), owner.claim()) == (Claim.REFUSED, Claim.REGAINED)


def test_a_horde_that_was_deleted_stays_deleted(tmp_path, redis_server, owned):
    server = owned(Server(tmp_path, redis_server.url)).start()
    server.http.put("/v1/hordes/h", json=counter()).raise_for_status()
    restore = backup_of(redis_server)
    server.http.delete("/v1/hordes/h").raise_for_status()
    server.stop()
    server.start()
    restore()
    server.wait_for_event("horde deleted again")
    assert raw_store(redis_server.url).journal("h") == []


def test_the_owner_takes_back_an_older_copy_that_another_has_taken_over(tmp_path, redis_server, owned):
    first = owned(Server(tmp_path, redis_server.url)).start()
    for horde in ("h", "deleted"):
        first.http.put(f"/v1/hordes/{horde}", json=counter()).raise_for_status()
    restore = backup_of(redis_server)
    first.http.delete("/v1/hordes/deleted").raise_for_status()
    for batch in ((1, 2, 3), (4, 5)):
        send(first, *batch).raise_for_status()
    for paused in ("pause", "resume") * 2:
        first.http.post(f"/v1/hordes/h/{paused}").raise_for_status()
    with first.paused():
        restore()
        second = owned(Server(tmp_path, redis_server.url)).start()
        send(second, 9).raise_for_status()
        second.http.put("/v1/hordes/new", json=counter()).raise_for_status()
    first.wait_for_event("horde deleted again").wait_for_event("checkpoint saved").wait_for_event("horde recovered")
    second.wait_for_event("standing by")
    with hosting(raw_store(redis_server.url).copy()) as registry:
        steps = {each.name: local_horde(registry, each.name, tmp_path).info()["steps"] for each in registry.hordes()}
    assert steps == {"h": 4, "new": 0}


def test_an_owner_that_is_cut_off_says_when_its_lease_has_lapsed(tmp_path, redis_server, owned):
    relay = owned(Relay(redis_server.port))
    server = owned(Server(tmp_path, relay.url)).start()
    server.http.put("/v1/hordes/h", json=counter()).raise_for_status()
    send(server, 1, 2).raise_for_status()
    with server.http.stream("GET", "/v1/hordes/h/events") as subscription:
        relay.cut()
        assert len(list(itertools.islice(subscription.iter_lines(), 12))) < 12, "the subscription is to end"
    wait_for(lambda: not redis_server.client.exists("{gvf}:lease"), "the lease to lapse")
    stale = server.http.get("/v1/hordes/h/predictions")
    assert (stale.json()["predictions"], stale.headers["gvf-lease"]) == ({"y": 2}, "lapsed")
    assert server.http.get("/readyz").is_success
    assert_problem(server.http.get("/readyz?writable=true"), 503, "lapsed")
    relay.port = redis_server.port
    wait_for(lambda: "gvf-lease" not in server.http.get("/readyz").headers, "the lease to be renewed")
    wait_for(lambda: server.http.get("/readyz?writable=true").is_success, "the server to be writable")
