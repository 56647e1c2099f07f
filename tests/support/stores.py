"""A store's stored bytes, reached behind the server's back, and a registry in this process."""

import contextlib
import sqlite3

import msgpack
import redis

import gvf
from gvf.service.registry import Registry
from gvf.service.settings import Settings
from gvf.service.stores import open_store
from gvf.service.stores.base import Claim
from gvf.service.stores.sqlite_journal import Journals


def raw_store(url):
    return _RawRedis(url) if url.startswith("redis") else _RawSqlite(url)


@contextlib.contextmanager
def hosting(url, backend=None, **settings):
    """A recovered registry. Leaving the block takes no checkpoint, as a kill would not."""
    with contextlib.closing(open_store(url, volatile=True)) as store:
        assert store.claim() is Claim.TAKEN
        registry = Registry(store, Settings(**settings), backend)
        registry.recover()
        registry.not_ready = None
        yield registry


def local_horde(registry, name, folder):
    """One of a registry's hordes as a `gvf.Horde`."""
    with registry.checkpoints.export(registry.horde(name)) as file:
        (folder / "exported.gvf").write_bytes(file.read())
    return gvf.Horde.load(folder / "exported.gvf")


def _flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


class _Raw:
    def checkpoints(self, horde):
        """The ids of those that are complete, newest first."""
        manifest = self.manifest(horde)
        return [fields[0] for fields in msgpack.unpackb(manifest[4:])] if manifest else []

    def unfinished(self, horde):
        return {checkpoint for checkpoint, _ in self.chunk_keys(horde)} - set(self.checkpoints(horde))

    def damage_chunk(self, horde, checkpoint, position):
        self.set_chunk(horde, checkpoint, position, _flipped(self.chunk(horde, checkpoint, position)))

    def damage_manifest(self, horde):
        self.set_manifest(horde, _flipped(self.manifest(horde)))

    def damage_last_entry(self, horde):
        self.set_last_entry(horde, _flipped(self.journal(horde)[-1]))

    def everything(self, horde):
        chunks = {key: self.chunk(horde, *key) for key in self.chunk_keys(horde)}
        return self.manifest(horde), self.journal(horde), chunks


class _RawSqlite(_Raw):
    def __init__(self, url):
        self.path = url.removeprefix("sqlite:///")

    def _rows(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.path)) as db, db:
            return db.execute(query, values).fetchall()

    def end_lease(self):
        """A lock on a file ends with its process."""

    def copy(self):
        """The address of a copy, which holds what a restarted server would find."""
        copy = f"{self.path}.copy"
        with contextlib.closing(sqlite3.connect(self.path)) as db, contextlib.closing(sqlite3.connect(copy)) as target:
            db.backup(target)
        return f"sqlite:///{copy}"

    def manifest(self, horde):
        return next((row[0] for row in self._rows("SELECT manifest FROM hordes WHERE name = ?", horde)), None)

    def journal(self, horde):
        with contextlib.closing(sqlite3.connect(self.path)) as db:
            journals, entries = Journals(db), [(0, b"")]
            while more := journals.some_entries(horde, entries[-1][0]):
                entries += more
        return [entry for _, entry in entries[1:]]

    def chunk_keys(self, horde):
        return self._rows("SELECT checkpoint, position FROM chunks WHERE horde = ?", horde)

    def chunk(self, *key):
        return self._rows("SELECT chunk FROM chunks WHERE (horde, checkpoint, position) = (?, ?, ?)", *key)[0][0]

    def set_chunk(self, *key_and_chunk):
        self._rows("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", *key_and_chunk)

    def drop_chunk(self, *key):
        self._rows("DELETE FROM chunks WHERE (horde, checkpoint, position) = (?, ?, ?)", *key)

    def set_manifest(self, horde, manifest):
        self._rows("UPDATE hordes SET manifest = ? WHERE name = ?", manifest, horde)

    def set_last_entry(self, horde, entry):
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            last = (journals := Journals(db)).position(horde).head
            journals.truncate(horde, last - 1)
            journals.append(horde, last, entry)


class _RawRedis(_Raw):
    def __init__(self, url):
        self._url, self._redis = url, redis.Redis.from_url(url)

    def end_lease(self):
        """Saves waiting for the lease of a dead or paused server to lapse."""
        self._redis.delete("{gvf}:lease")

    def copy(self):
        script = """
            local keys = redis.call('KEYS', '*')
            redis.call('SELECT', 1) redis.call('FLUSHDB') redis.call('SELECT', 0)
            for _, key in ipairs(keys) do if key ~= '{gvf}:lease' then redis.call('COPY', key, key, 'DB', 1) end end
        """
        self._redis.eval(script, 0)
        return self._url.removesuffix("0") + "1"

    def manifest(self, horde):
        return self._redis.hget("{gvf}:manifests", horde)

    def journal(self, horde):
        return self._redis.lrange(f"{{gvf}}:journal:{horde}", 0, -1)

    def chunk_keys(self, horde):
        fields = [field.decode().split("/") for field in self._redis.hkeys(f"{{gvf}}:chunks:{horde}")]
        return [(checkpoint, int(position)) for checkpoint, position in fields]

    def chunk(self, horde, checkpoint, position):
        return self._redis.hget(f"{{gvf}}:chunks:{horde}", f"{checkpoint}/{position}")

    def set_chunk(self, horde, checkpoint, position, chunk):
        self._redis.hset(f"{{gvf}}:chunks:{horde}", f"{checkpoint}/{position}", chunk)

    def drop_chunk(self, horde, checkpoint, position):
        self._redis.hdel(f"{{gvf}}:chunks:{horde}", f"{checkpoint}/{position}")

    def set_manifest(self, horde, manifest):
        self._redis.hset("{gvf}:manifests", horde, manifest)

    def set_last_entry(self, horde, entry):
        self._redis.lset(f"{{gvf}}:journal:{horde}", -1, entry)
