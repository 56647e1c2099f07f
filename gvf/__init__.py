"""General value functions, learned online: `Horde(spec)` in process, or `connect(url)` for a server."""

import importlib
from typing import TYPE_CHECKING, Any

from gvf.errors import Conflict, GvfError, InvalidInput, NotFound, TooLarge, Unauthorized, Unavailable

if TYPE_CHECKING:
    from gvf.client import Client, RemoteHorde, connect
    from gvf.horde import Horde, set_threads
    from gvf.registry import register_learner

__all__ = [
    "Client",
    "Conflict",
    "GvfError",
    "Horde",
    "InvalidInput",
    "NotFound",
    "RemoteHorde",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "connect",
    "register_learner",
    "set_threads",
]

# Imported on first use, so that a robot with only the client never loads the compiler.
_MODULES = {
    "Client": "client",
    "RemoteHorde": "client",
    "connect": "client",
    "Horde": "horde",
    "set_threads": "horde",
    "register_learner": "registry",
}


def __getattr__(name: str) -> Any:
    if name == "spec":
        return importlib.import_module("gvf.spec")
    if name not in _MODULES:
        raise AttributeError(f"module 'gvf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gvf.{_MODULES[name]}"), name)
