"""What every store must do, and then what is particular to each."""

import contextlib
import sqlite3

import pytest
import redis

from gvf.service.stores import open_store, redis_scripts
from gvf.service.stores.base import Claim, StoreError, Unreadable, Unusable
from tests.support.processes import Redis, wait_for
from tests.support.stores import raw_store


@pytest.fixture
def opened():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(contextlib.closing(open_store(*arguments)))


@pytest.fixture
def store(store_url, opened):
    store = opened(store_url)
    assert store.claim() is Claim.TAKEN
    return store


def fill(store, horde, count):
    entries = [(number, b"\0\xff%d" % number) for number in range(1, count + 1)]
    for number, entry in entries:
        store.append(horde, number, entry)
    return entries


def test_a_journal_takes_only_the_next_number(store):
    assert (store.hordes(), store.position("a"), list(store.entries("a", 0))) == ([], (0, None), [])
    entries = fill(store, "a", 40)
    for horde, number in (("a", 1), ("a", 40), ("a", 42), ("b", 2)):
        with pytest.raises(StoreError, match="does not follow"):
            store.append(horde, number, b"late")
    assert (store.hordes(), list(store.entries("a", 0)), list(store.entries("a", 33))) == (["a"], entries, entries[33:])
    store.truncate("a", 38)
    store.truncate("a", 50)
    store.append("a", 39, b"again")
    assert list(store.entries("a", 37)) == [entries[37], (39, b"again")]


def test_sweeping_keeps_what_is_named_and_the_head(store):
    entries = fill(store, "a", 300)
    for checkpoint in ("old", "new"):
        store.put_chunk("a", checkpoint, 0, checkpoint.encode())
    store.switch("a", b"manifest")
    store.sweep("a", ["new"], 290)
    assert [store.chunk("a", *key) for key in (("old", 0), ("new", 0), ("new", 1))] == [None, b"new", None]
    assert list(store.entries("a", 0)) == entries[290:]
    store.sweep("a", ["new"], 300)
    store.append("a", 301, b"taken back")
    store.truncate("a", 300)
    assert (store.position("a"), list(store.entries("a", 0))) == ((300, b"manifest"), [])


def test_a_switch_can_restart_the_journal(store):
    fill(store, "a", 9)
    for horde in "ab":
        store.switch(horde, b"fresh", 5)
        store.append(horde, 6, b"next")
        assert (store.position(horde), list(store.entries(horde, 0))) == ((6, b"fresh"), [(6, b"next")])


def test_hordes_with_any_name_are_kept_apart(store):
    names = sorted(["a", "A", "a:b", "a/b", "{gvf}", "*", "'; --", "é 🤖", "1", "01"])
    for name in names:
        store.append(name, 1, name.encode())
        store.put_chunk(name, "c", 0, name.encode())
    store.delete(names[0])
    assert (store.hordes(), store.leftovers(), store.chunk(names[0], "c", 0)) == (names[1:], [], None)
    for name in names[1:]:
        assert (list(store.entries(name, 0)), store.chunk(name, "c", 0)) == ([(1, name.encode())], name.encode())
    store.put_chunk("half imported", "c", 0, b"x")
    assert store.leftovers() == ["half imported"]


def test_only_the_owner_writes_and_the_next_finds_it_all(store, store_url, opened):
    entries, rival = fill(store, "a", 3), opened(store_url)
    assert (rival.claim(), store.claim()) == (Claim.REFUSED, Claim.KEPT)
    assert_cannot_write(rival)
    store.close()
    assert rival.claim() is Claim.TAKEN
    assert_cannot_write(store)
    assert list(rival.entries("a", 0)) == entries


def assert_cannot_write(store):
    writes = {"append": (4, b"x"), "truncate": (0,), "put_chunk": ("c", 0, b"x"), "switch": (b"x", 1), "delete": ()}
    for method, arguments in (writes | {"sweep": ((), 3)}).items():
        with pytest.raises(StoreError):
            getattr(store, method)("a", *arguments)


def test_an_owner_whose_lease_lapsed_is_fenced_off(redis_server, opened):
    old, new = opened(redis_server.url), opened(redis_server.url)
    old.claim()
    entries = fill(old, "a", 3)
    raw_store(redis_server.url).end_lease()
    assert new.claim() is Claim.TAKEN
    assert_cannot_write(old)
    new.close()
    assert [old.claim(), old.claim()] == [Claim.REFUSED, Claim.TAKEN]
    assert list(old.entries("a", 0)) == entries


def test_a_call_that_got_no_answer_can_do_nothing_later(redis_server, opened):
    store = opened(redis_server.url)
    store.claim()
    fill(store, "a", 3)
    fence = redis_server.client.get("{gvf}:owner")
    redis_server.kill()
    with pytest.raises(StoreError):
        store.delete("a")
    redis_server.start()
    assert store.claim() is Claim.REGAINED
    keys = [f"{{gvf}}:{key}" for key in ("owner", "heads", "manifests", "journal:a", "chunks:a", "changes")]
    with pytest.raises(redis.ResponseError, match="does not own"):
        redis_server.client.eval(redis_scripts.FENCED["delete"], len(keys), *keys, fence, "a")
    assert store.position("a").head == 3


def test_a_standby_leaves_an_emptied_redis_to_the_owner(redis_server, opened, monkeypatch):
    owner, standby = opened(redis_server.url), opened(redis_server.url)
    assert (owner.claim(), standby.claim()) == (Claim.TAKEN, Claim.REFUSED)
    redis_server.client.flushall()
    assert (standby.claim(), owner.claim(), standby.claim()) == (Claim.REFUSED, Claim.REGAINED, Claim.REFUSED)
    redis_server.client.flushall()
    monkeypatch.setattr("gvf.service.stores.redis.GRACE_SECONDS", 0.2)
    wait_for(lambda: standby.claim() is Claim.TAKEN, "the standby to give up on the owner")


def test_a_full_redis_can_still_be_owned_and_emptied(redis_server, opened):
    store = opened(redis_server.url)
    store.claim()
    fill(store, "a", 3)
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        store.append("a", 4, b"x")
    assert (store.claim(), store.position("a").head) == (Claim.KEPT, 3)
    store.sweep("a", (), 2)
    store.delete("a")
    assert store.hordes() == []


def test_a_key_of_the_wrong_type_is_one_hordes_damage(redis_server, opened):
    store = opened(redis_server.url)
    store.claim()
    redis_server.client.set("{gvf}:journal:a", "text")
    with pytest.raises(Unreadable):
        store.position("a")
    store.delete("a")
    fill(store, "a", 1)


def test_a_redis_password_is_used_and_never_shown(tmp_path, owned, opened):
    server = owned(Redis(tmp_path)).start()
    server.client.config_set("requirepass", "9876/#@")
    address = f"127.0.0.1:{server.port}/0"
    assert opened(f"redis://:9876%2F%23%40@{address}").claim() is Claim.TAKEN
    for password in ("9876", "9876/x", "9876#x", "9876?x", "x9876/", "[9876"):
        with pytest.raises(Unusable) as refusal:
            opened(f"redis://:{password}@{address}").claim()
        assert "9876" not in str(refusal.value).replace(str(server.port), "")


@pytest.mark.parametrize("url", ["gvf.db", "sqlite://gvf.db", "sqlite:///:memory:", "redis://h/one", "redis://h?x=1"])
def test_a_wrong_address_is_refused(url):
    with pytest.raises(StoreError, match="expected"):
        open_store(url)


def test_a_file_that_is_not_ours_is_left_alone(tmp_path, opened):
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE theirs (x)")
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    for name, reason in (("other.db", "another program"), ("notes.txt", "not a database")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(Unusable, match=reason):
            opened(f"sqlite:///{tmp_path / name}").claim()
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(Unusable, match="cannot open"):
        opened(f"sqlite:///{tmp_path}/notes.txt/gvf.db").claim()
