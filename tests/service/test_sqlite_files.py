"""What people do to a SQLite store's files while its server runs."""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
import threading

import pytest

from gvf.service.stores import open_store
from gvf.service.stores.base import Claim, StoreError
from gvf.service.stores.sqlite_file import SqliteFile
from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem
from tests.support.processes import Server, wait_for
from tests.support.stores import hosting, local_horde


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(open_store(f"sqlite:///{tmp_path}/gvf.db")) as store:
        assert store.claim() is Claim.TAKEN
        store.append("a", 1, b"first")
        yield store


def stored(path):
    with contextlib.closing(open_store(f"sqlite:///{path}")) as store:
        assert store.claim() is Claim.TAKEN
        return {horde: store.position(horde) for horde in store.hordes()}


def test_no_write_runs_beside_a_fold(store, monkeypatch):
    real, overtook = SqliteFile.fold, []
    writer = threading.Thread(target=store.append, args=("a", 2, b"second"))

    def fold(file):
        if not overtook:
            writer.start()
            writer.join(0.2)
            overtook.append(not writer.is_alive())
        return real(file)

    monkeypatch.setattr(SqliteFile, "fold", fold)
    store.switch("a", b"manifest")
    writer.join()
    assert (overtook, store.position("a").head) == ([False], 2)


def vacuumed(db, copy):
    db.execute("VACUUM INTO ?", (str(copy),))


def in_another_journal_mode(db, copy):
    with contextlib.closing(sqlite3.connect(copy)) as target:
        db.backup(target)
        target.execute("PRAGMA journal_mode = TRUNCATE")


def dumped(db, copy):
    with contextlib.closing(sqlite3.connect(copy)) as target:
        target.executescript("\n".join(db.iterdump()))


@pytest.mark.parametrize("make_copy", [vacuumed, in_another_journal_mode, dumped])
def test_a_copy_that_sqlite_makes_of_a_live_store_opens_the_first_time(store, tmp_path, make_copy):
    with contextlib.closing(sqlite3.connect(tmp_path / "gvf.db")) as db:
        make_copy(db, tmp_path / "copy.db")
    with contextlib.closing(open_store(f"sqlite:///{tmp_path}/copy.db")) as copy:
        assert (copy.claim(), copy.claim()) == (Claim.TAKEN, Claim.KEPT)
        copy.append("a", 2, b"second")
        assert list(copy.entries("a", 0)) == [(1, b"first"), (2, b"second")]


def test_the_log_stays_short(store, tmp_path):
    for position in range(24):
        store.put_chunk("a", "c", position, bytes(2**20))
    assert (tmp_path / "gvf.db-wal").stat().st_size < 8 * 2**20


def test_a_log_that_has_started_over_is_short_again(tmp_path):
    with contextlib.closing(SqliteFile(tmp_path / "gvf.db", fsync=False)) as file:
        lengths = []
        for position in range(8):
            file.db.execute("INSERT INTO chunks VALUES ('a', 'c', ?, zeroblob(1500000))", (position,))
            lengths.append(file.log_is_long() and file.fold())
    assert lengths == [False, False, True] * 2 + [False, False]


def test_syncs_reach_the_drive_on_macos(tmp_path):
    with contextlib.closing(SqliteFile(tmp_path / "gvf.db", fsync=True)) as file:
        assert [file.db.execute(f"PRAGMA {key}").fetchone()[0] for key in ("synchronous", "fullfsync")] == [2, 1]


def test_a_copy_of_the_main_file_holds_the_last_checkpoint(store, tmp_path):
    store.switch("a", b"manifest")
    subprocess.run(["cp", tmp_path / "gvf.db", tmp_path / "copy.db"], check=True)
    assert stored(tmp_path / "copy.db") == {"a": (1, b"manifest")}


def test_a_moved_file_is_left_whole(store, tmp_path):
    (tmp_path / "gvf.db").rename(tmp_path / "moved.db")
    assert (store.claim(), store.hordes()) == (Claim.REGAINED, [])
    assert stored(tmp_path / "moved.db") == {"a": (1, None)}


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_a_deleted_log_loses_nothing(store, tmp_path, suffix):
    (tmp_path / f"gvf.db{suffix}").unlink()
    assert store.claim() is Claim.REGAINED
    store.append("a", 2, b"second")
    with contextlib.closing(sqlite3.connect(tmp_path / "gvf.db")) as db:
        assert db.execute("SELECT entry FROM journal").fetchall() == [(b"first",), (b"second",)]


def test_a_database_that_takes_its_place_is_not_touched(store, tmp_path):
    with contextlib.closing(open_store(f"sqlite:///{tmp_path}/backup.db")) as backup:
        backup.claim()
        backup.append("b", 1, b"kept")
    (tmp_path / "backup.db").rename(tmp_path / "gvf.db")
    for call in (store.claim, store.claim, lambda: store.append("a", 2, b"x")):
        with pytest.raises(StoreError, match="replaced"):
            call()
    assert store.has_lapsed
    store.close()
    assert stored(tmp_path / "gvf.db") == {"b": (1, None)}


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted there")
def test_deleting_files_makes_no_second_owner(store, tmp_path):
    with contextlib.closing(open_store(f"sqlite:///{tmp_path}/gvf.db")) as rival:
        (tmp_path / "gvf.db.lock").unlink()
        assert (rival.claim(), store.claim()) == (Claim.REFUSED, Claim.KEPT)
        for file in tmp_path.glob("gvf.db*"):
            file.unlink()
        assert (rival.claim(), store.claim(), rival.claim()) == (Claim.REFUSED, Claim.REGAINED, Claim.REFUSED)


def test_a_server_whose_files_have_gone_writes_its_hordes_again(tmp_path, owned):
    folder = tmp_path / "data"
    folder.mkdir()
    server = owned(Server(tmp_path, f"sqlite:///{folder}/gvf.db")).start()

    def send(*values):
        return server.http.post("/v1/hordes/h/transitions", json={"transitions": feed(*values)})

    server.http.put("/v1/hordes/h", json=counter()).raise_for_status()
    send(1, 2, 3).raise_for_status()
    shutil.rmtree(folder)
    server.wait_for_event("checkpoint saved")
    send(4).raise_for_status()

    (tmp_path / "other").touch()
    (tmp_path / "other").rename(folder / "gvf.db")
    wait_for(lambda: server.http.get("/readyz?writable=true").is_error, "the server to notice")
    assert_problem(send(5), 503, "replaced")
    (folder / "gvf.db").unlink()
    wait_for(lambda: send(5).is_success, "writes to resume")

    (folder / "gvf.db").unlink()
    server.stop()  # Before it would have noticed.
    with hosting(server.store) as registry:
        assert local_horde(registry, "h", tmp_path).info()["steps"] == 4
