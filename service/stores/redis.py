"""The Redis store, owned through a lease.

The lease says that its holder is alive. The `owner` key, which does not expire, is the fence: every write
is a script that first checks it, so a server that was paused past its lease can change nothing. The owner also
moves the fence after any call that got no answer, so that call can do nothing if it reaches Redis late.
"""

import itertools
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from gvf import limits
from gvf.service.stores import redis_scripts
from gvf.service.stores.base import Claim, Position, Store, StoreError, Unreadable, Unusable

_LEASE_SECONDS = 3
_TIMEOUT_SECONDS = 2.0
_BACKLOG_BYTES = 4 * 2**20
# One hash tag, because every write also reads the owner.
_OWNER, _LEASE, _SINCE = (f"{{gvf}}:{key}" for key in ("owner", "lease", "since"))
_HEADS, _MANIFESTS = "{gvf}:heads", "{gvf}:manifests"


class RedisStore(Store):
    def __init__(self, url: str, fsync: bool) -> None:
        self._redis, self._fsync = _client(url), fsync
        self._scripts = {name: self._redis.register_script(text) for name, text in redis_scripts.FENCED.items()}
        self._claim = self._redis.register_script(redis_scripts.CLAIM)
        self._id, self._numbers = uuid.uuid4().hex, itertools.count(1)
        self._role, self._lease, self._since = "newcomer", "", "0"
        self._emptied_at: float | None = None
        self._fence: str | None = None
        """None until the next claim moves it. Calls then fail at once, for the reason in `_trouble`."""
        self._trouble, self._fencing = "this server does not own the store", threading.Lock()

    def claim(self) -> Claim:
        known, lease, role = self._fence, f"{self._id}{next(self._numbers)}", self._role
        # If Redis comes back empty, the owner's memory is the only copy, so a standby lets it return first.
        if self._emptied_at is not None and time.monotonic() - self._emptied_at > _LEASE_SECONDS:
            role = "newcomer"
        arguments = [self._id, known or lease, lease, 1000 * _LEASE_SECONDS, role, self._since]
        emptied_at, self._emptied_at = self._emptied_at, None
        with self._translated(known):
            verdict, last_lease, since = self._claim([_OWNER, _LEASE, _SINCE], arguments)
        if verdict != b"ours":
            self._role, self._fence, self._trouble = "standby", None, "this server does not own the store"
            if verdict == b"emptied":
                self._emptied_at = emptied_at or time.monotonic()
            return Claim.REFUSED
        is_unbroken = known is not None and last_lease.decode() == self._lease
        self._role, self._lease, self._since = "owner", lease, since.decode()
        if known is None:
            with self._fencing:
                self._fence = lease
        return Claim.TAKEN if role != "owner" else Claim.KEPT if is_unbroken else Claim.REGAINED

    def close(self) -> None:
        self._fence, self._trouble = None, "the server is stopping"
        with suppress(redis.RedisError):
            self._redis.eval(redis_scripts.RELEASE, 1, _LEASE, self._id)
        self._redis.close()

    def warnings(self) -> list[str]:
        wanted = {
            "appendonly": (["yes"], "a restart of Redis loses acknowledged transitions"),
            "appendfsync": (
                ["always"] if self._fsync else ["everysec", "always"],
                "a power cut loses more than promised",
            ),
            "no-appendfsync-on-rewrite": (["no"], "a power cut loses more than promised"),
            "maxmemory-policy": (["noeviction"], "a full Redis deletes checkpoints"),
        }
        try:
            with self._translated(None):
                actual = {key: self._redis.config_get(key).get(key) for key in wanted}
        except StoreError as error:
            return [f"cannot check Redis's {', '.join(wanted)}: {error}"]
        return [
            f"Redis has `{key} {actual[key]}`, so {risk}: set `{key} {values[0]}`"
            for key, (values, risk) in wanted.items()
            if actual[key] not in values
        ]

    def hordes(self) -> list[str]:
        return sorted(name.decode() for name in self._run("hordes", ""))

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
        # While the disk is busy Redis gathers what it is sent, and then stops everyone to write it in one go.
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        with suppress(redis.RedisError):  # INFO may be forbidden.
            while self._redis.info("persistence").get("aof_buffer_length", 0) > _BACKLOG_BYTES:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.01)

    def chunk(self, horde: str, checkpoint: str, position: int) -> bytes | None:
        with self._translated(None):
            chunk: bytes | None = self._redis.hget(_chunks_key(horde), f"{checkpoint}/{position}")
        return chunk

    def switch(self, horde: str, manifest: bytes, restart_at: int | None = None) -> None:
        self._run("switch", horde, manifest, *([] if restart_at is None else [restart_at]))

    def sweep(self, horde: str, checkpoints: Collection[str], trim_through: int) -> None:
        with self._translated(None):
            fields = self._redis.hkeys(_chunks_key(horde))
        for field in fields:
            if field.decode().partition("/")[0] not in checkpoints:
                self._run("drop_chunk", horde, field)
        self._run("trim", horde, trim_through)

    def delete(self, horde: str) -> None:
        self._run("delete", horde)

    def leftovers(self) -> list[str]:
        prefix = _chunks_key("")
        with self._translated(None):
            names = {key.decode().removeprefix(prefix) for key in self._redis.scan_iter(f"{prefix}*", count=1000)}
        return sorted(names - set(self.hordes()))

    def _run(self, script: str, horde: str, *arguments: str | bytes | int) -> Any:
        if (fence := self._fence) is None:
            raise StoreError(self._trouble)
        keys = [_OWNER, _HEADS, _MANIFESTS, f"{{gvf}}:journal:{horde}", _chunks_key(horde)]
        with self._translated(fence):
            return self._scripts[script](keys, [fence, horde, *arguments])

    @contextmanager
    def _translated(self, fence: str | None) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            reason = f"Redis: {str(error).partition(' script: ')[0]}"
            if not isinstance(error, redis.ResponseError):
                with self._fencing:
                    if fence is not None and fence == self._fence:
                        self._fence, self._trouble = None, reason
            if isinstance(error, redis.AuthenticationError):
                raise Unusable(reason) from None
            if "unknown command" in reason:  # Redis goes on to quote the arguments, which may hold the password.
                raise Unusable(reason.partition(", with args")[0]) from None
            raise (Unreadable if "WRONGTYPE" in reason or "user_script" in reason else StoreError)(reason) from None


def _chunks_key(horde: str) -> str:
    return f"{{gvf}}:chunks:{horde}"


def _client(url: str) -> Any:
    try:
        parts = urlsplit(url)
        # A bare / ? or # in a password would turn part of it into the host, which errors quote.
        if parts.scheme != "unix" and ("@" in parts.query + parts.fragment or parts.path.strip("/0123456789")):
            raise ValueError
        client = redis.Redis.from_url(
            url,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            max_connections=4 * limits.HORDES,
            retry=Retry(NoBackoff(), 0),  # Only the journal knows whether a write is safe to repeat.
        )
        client.connection_pool.make_connection()  # Checks the options, and does not connect.
    except (ValueError, TypeError, redis.RedisError):  # The text may quote the password.
        raise Unusable(
            "expected a Redis address of the form redis://[:PASSWORD@]HOST:PORT/DB, with a number for DB and "
            "any / ? # or @ in the password percent-encoded"
        ) from None
    return client
