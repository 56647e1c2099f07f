"""Holds the store's lease, from claiming it until it is lost."""

from gvf.service.stores.base import Store, StoreError


class Lease:
    """Work that outlasts its lease is stale, and must not write even if the store becomes ours again."""

    def __init__(self, store: Store) -> None:
        self._store, self.has_ended = store, False

    @property
    def store(self) -> Store:
        if self.has_ended:
            raise StoreError("this server has lost the store to another")
        return self._store
