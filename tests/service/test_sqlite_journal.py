"""How few bytes SQLite is given for a small step, and that the layout which saves them loses nothing."""

import contextlib
import random
import sqlite3
import subprocess

import psutil
import pytest

from gvf.service.stores import open_store, sqlite_journal
from gvf.service.stores.base import Claim, StoreError, Unreadable
from tests.support.hordes import counter, feed
from tests.support.stores import hosting, raw_store

LARGE = counter() | {"signals": {"x": {}, "c": {"indices": 2**23}}, "features": [{"kind": "raw", "signals": ["c"]}]}


@contextlib.contextmanager
def claimed(path):
    with contextlib.closing(open_store(f"sqlite:///{path}")) as store:
        assert store.claim() is Claim.TAKEN
        yield store


def sql(path, *statements):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def page_size(path):
    return sql(path, "SELECT 1 FROM hordes", "PRAGMA page_size")[0][0]


def step(registry, *values):
    registry.horde("robot").call(lambda engine: engine.learn({"transitions": feed(*values)}))


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux, to count the bytes that a process writes")
@pytest.mark.parametrize("is_from_an_older_release", [False, True])
def test_a_small_step_costs_less_than_2_kb_with_its_checkpoints(tmp_path, is_from_an_older_release):
    path, rng = tmp_path / "gvf.db", random.Random(0)
    with hosting(f"sqlite:///{path}") as registry:
        registry.create("robot", counter())
    if is_from_an_older_release:
        sql(path, "DROP TABLE recent", "PRAGMA journal_mode = DELETE", "PRAGMA page_size = 4096", "VACUUM")
    with hosting(f"sqlite:///{path}") as registry:
        before = psutil.Process().io_counters().write_chars
        for _ in range(3):
            for _ in range(500):
                step(registry, rng.random())
            registry.checkpoints.take(registry.horde("robot"))
        assert 1024 < (psutil.Process().io_counters().write_chars - before) / 1500 < 2000


def test_any_run_of_writes_leaves_what_a_list_would_hold_whenever_it_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_journal, "RECENT_ROWS", 7)
    rng, heads, kept = random.Random(0), dict.fromkeys("abc", 0), {horde: [] for horde in "abc"}

    def assert_holds(store):
        for horde, entries in kept.items():
            after = rng.choice([0, rng.randint(0, heads[horde])])
            assert store.position(horde).head == heads[horde]
            assert list(store.entries(horde, after)) == [(n, entry) for n, entry in entries if n > after]

    for life in range(12):
        with claimed(tmp_path / f"{life}.db") as store:
            assert_holds(store)
            for _ in range(150):
                horde, chance = rng.choice("aaabc"), rng.random()
                head, entries = heads[horde], kept[horde]
                within = rng.randint(head - len(entries), head)
                if chance < 0.85 or not head:
                    entry = rng.choice([b""] * 20 + [bytes(1000), sqlite_journal._BUNDLE]) + rng.randbytes(20)
                    store.append(horde, head + 1, entry)
                    heads[horde], kept[horde] = head + 1, [*entries, (head + 1, entry)]
                elif chance < 0.89:
                    store.truncate(horde, within)
                    heads[horde], kept[horde] = within, [pair for pair in entries if pair[0] <= within]
                elif chance < 0.93:
                    store.sweep(horde, (), within)
                    kept[horde] = [pair for pair in entries if pair[0] > within]
                elif chance < 0.94:
                    store.delete(horde)
                    heads[horde], kept[horde] = 0, []
                elif chance < 0.95:
                    store.switch(horde, b"manifest", within)
                    heads[horde], kept[horde] = within, []
                elif chance < 0.97:
                    store.switch(horde, rng.randbytes(8))
                else:
                    with pytest.raises(StoreError, match="does not follow"):
                        store.append(horde, rng.choice([head, head + 2]), b"late")
                assert_holds(store)
            # In another process, since closing a file here would release SQLite's locks on it.
            with store._syncing:
                for suffix in ("", "-wal"):
                    subprocess.run(
                        ["cp", tmp_path / f"{life}.db{suffix}", tmp_path / f"{life + 1}.db{suffix}"], check=True
                    )
        with claimed(tmp_path / f"{life}.db") as store:
            assert_holds(store)


@pytest.mark.parametrize(
    "statement",
    ["DELETE FROM hordes", "UPDATE hordes SET manifest = x'01', trimmed = coalesce(1, trimmed)"],
    ids=["deletes", "restores"],
)
def test_no_entry_comes_back_after_an_older_release_replaces_a_horde_that_a_crash_has_left(tmp_path, statement):
    with claimed(tmp_path / "gvf.db") as store:
        store.switch("a", b"manifest", 1)
        for number in range(2, 9):
            store.append("a", number, b"old")
        sql(tmp_path / "gvf.db", f"VACUUM INTO '{tmp_path}/crashed.db'")
    start_over = "DELETE FROM journal", "INSERT OR IGNORE INTO hordes VALUES ('a', 1, NULL)"
    sql(tmp_path / "crashed.db", statement, *start_over, "INSERT INTO journal VALUES ('a', 2, 'new')")
    with claimed(tmp_path / "crashed.db") as store:
        assert (store.position("a").head, list(store.entries("a", 0))) == (2, [(2, b"new")])


def test_a_damaged_bundle_is_reported_and_can_be_trimmed(tmp_path):
    with claimed(tmp_path / "gvf.db") as store:
        for number in range(1, 11):
            store.append("a", number, b"entry")
    sql(tmp_path / "gvf.db", "UPDATE journal SET entry = substr(entry, 1, 20) WHERE number = 10")
    with claimed(tmp_path / "gvf.db") as store:
        with pytest.raises(Unreadable, match="up to 10"):
            list(store.entries("a", 0))
        store.append("a", 11, b"next")
        store.sweep("a", (), 5)
        store.sweep("a", (), 10)
        assert list(store.entries("a", 0)) == [(11, b"next")]


def test_pages_suit_the_first_horde_and_then_the_largest_at_each_start(tmp_path):
    url = f"sqlite:///{(path := tmp_path / 'gvf.db')}"
    with hosting(url) as registry:
        registry.create("large", LARGE)
        assert (page_size(path), registry._store.claim()) == (4096, Claim.KEPT)
        registry.delete("large")
        registry.create("robot", counter())
        step(registry, 1, 2)
        step(registry, 3)
        registry.create("large", LARGE)
        assert page_size(path) == 1024
        copy = raw_store(url).copy()
    with hosting(copy) as registry:
        assert (page_size(f"{path}.copy"), registry.horde("robot").engine.state.counts.steps) == (4096, 2)


def test_a_file_that_another_program_has_open_keeps_its_pages(tmp_path):
    with claimed(path := tmp_path / "gvf.db") as store, contextlib.closing(sqlite3.connect(path)) as other:
        store.append("a", 1, b"first")
        other.execute("SELECT * FROM hordes").fetchall()
        store.suit(2**30)
        store.append("a", 2, b"second")
        assert (page_size(path), store.claim(), store.position("a").head) == (1024, Claim.KEPT, 2)


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux, to count the bytes that a process writes")
def test_rewriting_the_file_does_not_copy_the_room_that_a_deleted_horde_has_left(tmp_path):
    with claimed(path := tmp_path / "gvf.db") as store:
        store.suit(2**30)
        store.put_chunk("large", "checkpoint", 0, bytes(2**23))
        store.delete("large")
        store.switch("robot", b"manifest")
        before = psutil.Process().io_counters().write_chars
        store.suit(0)
        assert psutil.Process().io_counters().write_chars - before < 2**20
        assert (page_size(path), store.hordes()) == (1024, ["robot"])


def test_the_room_for_a_models_fit_does_not_make_a_horde_large(tmp_path):
    url = f"sqlite:///{(path := tmp_path / 'gvf.db')}"
    with hosting(url) as registry:
        registry.create("robot", {"signals": {"x": {}}, "actions": {"size": 1}, "model": {}})
        assert registry.horde("robot").engine.bytes_needed() > 2**26
        assert page_size(path) == 1024
    with hosting(url):
        assert page_size(path) == 1024
