"""Where journals and checkpoints are kept."""

from pathlib import Path

from gvf.service.stores.base import Store, StoreError
from gvf.service.stores.sqlite import SqliteStore


def open_store(url: str, fsync: bool = False, volatile: bool = False) -> Store:
    """Checks the address alone. The store is first reached by `claim`."""
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        return SqliteStore(Path(rest[1:]).expanduser(), fsync)
    if scheme in ("redis", "rediss", "unix"):
        from gvf.service.stores.redis import RedisStore  # Loading its library would slow every start.

        return RedisStore(url, fsync, volatile)
    raise StoreError("expected a store of the form sqlite:///FILE or redis://HOST:PORT/DB")
