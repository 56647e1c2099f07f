"""The Redis store, owned through a lease.

The lease says that its holder is alive. The `owner` key, which does not expire, is the fence: every write
is a script that first checks it, so a server that was paused past its lease can change nothing.
"""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from service.stores.base import Claim, Position, Store, StoreError, Unusable

_LEASE_MS = 4000
_TIMEOUT_SECONDS = 2.0
# One hash tag, because every write also reads the owner.
_OWNER, _LEASE, _HEADS, _MANIFESTS = (f"{{gvf}}:{key}" for key in ("owner", "lease", "heads", "manifests"))

# A full Redis refuses a script's first write if that adds data, and no later one. So a script that must
# work then begins by deleting, and one that must not begins by adding.
_CLAIM = """
    local holder, previous = redis.call('GET', KEYS[2]), redis.call('GET', KEYS[1])
    if holder and holder ~= ARGV[1] then return false end
    redis.call('DEL', KEYS[2])
    redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
    if previous ~= ARGV[1] then redis.call('SET', KEYS[1], ARGV[1]) end
    return previous or ''
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_FENCE = """
    local owner, heads, manifests, journal, chunks = unpack(KEYS)
    local horde = ARGV[2]
    if redis.call('GET', owner) ~= ARGV[1] then return redis.error_reply('this server does not own the store') end
    local head = tonumber(redis.call('HGET', heads, horde) or 0)
    local first = head - redis.call('LLEN', journal) + 1
"""
_SCRIPTS = {
    "position": "return {head, redis.call('HGET', manifests, horde)}",
    "append": """
        if tonumber(ARGV[3]) ~= head + 1 then
            return redis.error_reply('entry ' .. ARGV[3] .. " does not follow the journal's last")
        end
        redis.call('RPUSH', journal, ARGV[4])
        redis.call('HSET', heads, horde, ARGV[3])
    """,
    "entries": """
        local start = math.max(ARGV[3] + 1, first)
        return {start, redis.call('LRANGE', journal, start - first, start - first + 15)}
    """,
    "truncate": """
        if head > tonumber(ARGV[3]) then
            redis.call('LTRIM', journal, 0, ARGV[3] - head - 1)
            redis.call('HSET', heads, horde, ARGV[3])
        end
    """,
    "put_chunk": "redis.call('HSET', chunks, ARGV[3], ARGV[4])",
    "switch": """
        redis.call('HDEL', manifests, horde)
        redis.call('HSET', manifests, horde, ARGV[3])
        if ARGV[4] then
            redis.call('UNLINK', journal)
            redis.call('HSET', heads, horde, ARGV[4])
        end
    """,
    "drop_chunk": "redis.call('HDEL', chunks, ARGV[3])",
    "trim": "if tonumber(ARGV[3]) >= first then redis.call('LTRIM', journal, ARGV[3] - first + 1, -1) end",
    "delete": """
        redis.call('HDEL', heads, horde)
        redis.call('HDEL', manifests, horde)
        redis.call('UNLINK', journal, chunks)
    """,
}


class RedisStore(Store):
    def __init__(self, url: str, fsync: bool) -> None:
        try:
            # No retries: only the journal knows whether a write is safe to repeat.
            self._redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:  # Its text may quote the password.
            raise Unusable("expected a Redis address of the form redis://[:PASSWORD@]HOST:PORT/DB") from None
        self._fsync, self._id, self._has_owned = fsync, uuid.uuid4().hex.encode(), False
        self._scripts = {name: self._redis.register_script(_FENCE + body) for name, body in _SCRIPTS.items()}
        self._claim = self._redis.register_script(_CLAIM)

    def claim(self) -> Claim:
        with _translated():
            previous = self._claim([_OWNER, _LEASE], [self._id, _LEASE_MS])
        # With no previous owner Redis has lost its data, and what this server holds is the best there is.
        kept = self._has_owned and previous in (self._id, b"")
        self._has_owned = previous is not None
        return Claim.REFUSED if previous is None else Claim.KEPT if kept else Claim.TAKEN

    def close(self) -> None:
        with suppress(redis.RedisError):
            self._redis.eval(_RELEASE, 1, _LEASE, self._id)
        self._redis.close()

    def warnings(self) -> list[str]:
        wanted = {
            "appendonly": (["yes"], "a restart of Redis loses acknowledged transitions"),
            "appendfsync": (
                ["always"] if self._fsync else ["everysec", "always"],
                "a power cut loses more than promised",
            ),
            "maxmemory-policy": (["noeviction"], "a full Redis deletes checkpoints"),
        }
        try:
            actual = {key: self._redis.config_get(key).get(key) for key in wanted}
        except redis.RedisError as error:
            return [f"cannot check Redis's {', '.join(wanted)}: {error}"]
        return [
            f"Redis has `{key} {actual[key]}`, so {risk}: set `{key} {values[0]}`"
            for key, (values, risk) in wanted.items()
            if actual[key] not in values
        ]

    def hordes(self) -> list[str]:
        with _translated():
            return sorted(name.decode() for name in self._redis.hkeys(_HEADS))

    def position(self, horde: str) -> Position:
        return Position(*self._run("position", horde))

    def append(self, horde: str, number: int, entry: bytes) -> None:
        self._run("append", horde, number, entry)

    def entries(self, horde: str, after: int) -> Iterator[tuple[int, bytes]]:
        while (page := self._run("entries", horde, after))[1]:
            yield from enumerate(page[1], start=page[0])
            after = page[0] + len(page[1]) - 1

    def truncate(self, horde: str, head: int) -> None:
        self._run("truncate", horde, head)

    def put_chunk(self, horde: str, checkpoint: str, position: int, chunk: bytes) -> None:
        self._run("put_chunk", horde, f"{checkpoint}/{position}", chunk)

    def chunk(self, horde: str, checkpoint: str, position: int) -> bytes | None:
        with _translated():
            chunk: bytes | None = self._redis.hget(_chunks_key(horde), f"{checkpoint}/{position}")
        return chunk

    def switch(self, horde: str, manifest: bytes, restart_at: int | None = None) -> None:
        self._run("switch", horde, manifest, *([] if restart_at is None else [restart_at]))

    def sweep(self, horde: str, checkpoints: Collection[str], trim_through: int) -> None:
        with _translated():
            fields = self._redis.hkeys(_chunks_key(horde))
        for field in fields:
            if field.decode().partition("/")[0] not in checkpoints:
                self._run("drop_chunk", horde, field)
        self._run("trim", horde, trim_through)

    def delete(self, horde: str) -> None:
        self._run("delete", horde)

    def _run(self, script: str, horde: str, *arguments: str | bytes | int) -> Any:
        keys = [_OWNER, _HEADS, _MANIFESTS, f"{{gvf}}:journal:{horde}", _chunks_key(horde)]
        with _translated():
            return self._scripts[script](keys, [self._id, horde, *arguments])


def _chunks_key(horde: str) -> str:
    return f"{{gvf}}:chunks:{horde}"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        raise Unusable(f"Redis: {error}") from error
    except redis.RedisError as error:
        raise StoreError(f"Redis: {str(error).partition(' script: ')[0]}") from error
