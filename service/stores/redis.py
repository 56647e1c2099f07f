"""The Redis store, owned through a lease.

The lease says that its holder is alive. The `owner` key, which does not expire, is the fence: every write
is a script that first checks it, so a server that was paused past its lease can change nothing. The owner also
moves the fence after any call that got no answer, so that call can do nothing if it reaches Redis late.
"""

import itertools
import re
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
from gvf.service.stores import redis_scripts, redis_settings
from gvf.service.stores.base import GRACE_SECONDS, Claim, Position, Store, StoreError, Unreadable, Unusable

_LEASE_SECONDS = 3
_TIMEOUT_SECONDS = 2.0
_BACKLOG_BYTES = 4 * 2**20
# One hash tag, because every write also reads the owner.
_OWNER, _LEASE, _SINCE, _CHANGES = (f"{{gvf}}:{key}" for key in ("owner", "lease", "since", "changes"))
_HEADS, _MANIFESTS = "{gvf}:heads", "{gvf}:manifests"
# Before Redis 7, every error inside a script has one form, so they are told apart by their words.
_DAMAGE = re.compile("WRONGTYPE|attempt to (perform|compare)")
_NOT_PRIMARY = re.compile("read only replica|READONLY|MASTERDOWN|Link with MASTER")
_FORBIDDEN = re.compile("no permissions|The user executing the script|ACL failure", re.IGNORECASE)


class RedisStore(Store):
    def __init__(self, url: str, fsync: bool, volatile: bool) -> None:
        self._redis, self._fsync, self._is_accepted = _client(url), fsync, volatile
        self._scripts = {name: self._redis.register_script(text) for name, text in redis_scripts.FENCED.items()}
        self._claim = self._redis.register_script(redis_scripts.CLAIM)
        self._id, self._numbers = uuid.uuid4().hex, itertools.count(1)
        self._role, self._lease, self._since, self._lapses_at = "newcomer", "", 0, 0.0
        self._changes = 0
        """The most writes that Redis is known to have held."""
        self._was_cut_off = False
        self._waits_until: float | None = None
        """Set while a server that is not the owner leaves the store to one who may know more than Redis does."""
        self._fence: str | None = None
        """None until the next claim moves it. Calls then fail at once, for the reason in `_trouble`."""
        self._trouble, self._fencing = "this server does not own the store", threading.Lock()

    @property
    def has_lapsed(self) -> bool:
        return time.monotonic() >= self._lapses_at

    def claim(self) -> Claim:
        known, lease, role, asked_at = self._fence, f"{self._id}{next(self._numbers)}", self._role, time.monotonic()
        if role != "owner" and self._was_cut_off:  # Redis may have restarted from an older copy.
            self._waits_until = asked_at + GRACE_SECONDS
        if self._waits_until is not None:
            role = "waiting" if asked_at < self._waits_until else "newcomer"
        arguments = [self._id, known or lease, lease, 1000 * _LEASE_SECONDS, role, self._since, self._changes]
        self._was_cut_off = True
        with self._translated(known):
            if not self._is_accepted:
                redis_settings.require_durable(self._redis, self._fsync)
                self._is_accepted = True
            verdict, last_lease, since, changes = self._claim([_OWNER, _LEASE, _SINCE, _CHANGES, _HEADS], arguments)
        self._was_cut_off = False
        if verdict not in (b"ours", b"retaken"):
            self._role, self._fence, self._trouble = "standby", None, "this server does not own the store"
            self._lapses_at, self._changes = 0.0, max(self._changes, changes)
            if verdict == b"wait" or role == "waiting":
                self._waits_until = self._waits_until or asked_at + GRACE_SECONDS
            else:
                self._waits_until = None
            return Claim.REFUSED
        is_unbroken = known is not None and last_lease.decode() == self._lease
        self._role, self._lease, self._since = "owner", lease, since
        self._lapses_at, self._waits_until = asked_at + _LEASE_SECONDS, None
        with self._fencing:
            self._changes = max(self._changes, changes) if role == "owner" else changes
            if known is None:
                self._fence = lease
        if role != "owner":
            return Claim.TAKEN
        return Claim.RETAKEN if verdict == b"retaken" else Claim.KEPT if is_unbroken else Claim.REGAINED

    def close(self) -> None:
        self._fence, self._trouble = None, "the server is stopping"
        with suppress(redis.RedisError):
            self._redis.eval(redis_scripts.RELEASE, 1, _LEASE, self._id)
        self._redis.close()

    def warnings(self) -> list[str]:
        try:
            return [str(risk) for risk in redis_settings.risks(self._redis, self._fsync)]
        except redis.RedisError:  # The next claim reports it.
            return []

    def hordes(self) -> list[str]:
        return sorted(name.decode() for name in self._run("hordes", ""))

    def position(self, horde: str) -> Position:
        return Position(*self._run("position", horde))

    def append(self, horde: str, number: int, entry: bytes) -> None:
        self._change("append", horde, number, entry)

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
        self._change("switch", horde, manifest, *([] if restart_at is None else [restart_at]))

    def sweep(self, horde: str, checkpoints: Collection[str], trim_through: int) -> None:
        with self._translated(None):
            fields = self._redis.hkeys(_chunks_key(horde))
        for field in fields:
            if field.decode().partition("/")[0] not in checkpoints:
                self._run("drop_chunk", horde, field)
        self._run("trim", horde, trim_through)

    def delete(self, horde: str) -> None:
        self._change("delete", horde)

    def leftovers(self) -> list[str]:
        prefix = _chunks_key("")
        with self._translated(None):
            names = {key.decode().removeprefix(prefix) for key in self._redis.scan_iter(f"{prefix}*", count=1000)}
        return sorted(names - set(self.hordes()))

    def _change(self, script: str, horde: str, *arguments: str | bytes | int) -> None:
        count = self._run(script, horde, *arguments)
        with self._fencing:
            self._changes = max(self._changes, count)

    def _run(self, script: str, horde: str, *arguments: str | bytes | int) -> Any:
        if (fence := self._fence) is None:
            raise StoreError(self._trouble)
        keys = [_OWNER, _HEADS, _MANIFESTS, f"{{gvf}}:journal:{horde}", _chunks_key(horde), _CHANGES]
        with self._translated(fence):
            return self._scripts[script](keys, [fence, horde, *arguments])

    @contextmanager
    def _translated(self, fence: str | None) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            reason = f"Redis: {str(error).partition(' script: ')[0]}"
            if is_demoted := _NOT_PRIMARY.search(reason):
                # After a failover the address leads to the new primary, and open connections to the old one.
                self._redis.connection_pool.disconnect(inuse_connections=False)
            if is_demoted or not isinstance(error, redis.ResponseError):
                with self._fencing:
                    if fence is not None and fence == self._fence:
                        self._fence, self._trouble = None, reason
            if isinstance(error, redis.AuthenticationError):
                raise Unusable(reason) from None
            if "unknown command" in reason:  # Redis goes on to quote the arguments, which may hold the password.
                raise Unusable(reason.partition(", with args")[0]) from None
            if _FORBIDDEN.search(reason):
                raise Unusable(f"{reason}. docs/durability.md gives the ACL that the server needs") from None
            raise (Unreadable if _DAMAGE.search(reason) else StoreError)(reason) from None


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
        # An address shared with another program may ask for text, and the store holds bytes.
        client.connection_pool.connection_kwargs.update(decode_responses=False, encoding="utf-8")
        client.connection_pool.make_connection()  # Checks the options, and does not connect.
    except (ValueError, TypeError, redis.RedisError):  # The text may quote the password.
        raise Unusable(
            "expected a Redis address of the form redis://[:PASSWORD@]HOST:PORT/DB, with a number for DB and "
            "any / ? # or @ in the password percent-encoded"
        ) from None
    return client
