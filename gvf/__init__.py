"""General value functions, learned online: `Horde(spec)` in process, or `connect(url)` for a server."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from gvf.errors import Conflict, GvfError, InvalidInput, NotFound, TooLarge, Unauthorized, Unavailable

if TYPE_CHECKING:
    from gvf.api.notebook.replay import replay
    from gvf.client import Client, RemoteHorde, aconnect, connect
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
    "aconnect",
    "connect",
    "register_learner",
    "replay",
    "set_threads",
]

# Imported on first use, so that a robot with only the client never loads the compiler.
_MODULES = {
    "Client": "client",
    "RemoteHorde": "client",
    "aconnect": "client",
    "connect": "client",
    "Horde": "horde",
    "set_threads": "horde",
    "register_learner": "registry",
    "replay": "api.notebook.replay",
}


def __getattr__(name: str) -> Any:
    if name != "spec" and name not in _MODULES:
        raise AttributeError(f"module 'gvf' has no attribute {name!r}")
    if _MODULES.get(name) != "client" and importlib.util.find_spec("gvf.horde") is None:
        raise ImportError(
            f"gvf.{name} needs the whole of gvf-server, and only its client is installed. Use gvf.connect(url) to "
            "reach a server, or on Python 3.11 or later install it all: pip install PATH_OF_THE_CLONE"
        )
    if name == "spec":
        return importlib.import_module("gvf.spec")
    return getattr(importlib.import_module(f"gvf.{_MODULES[name]}"), name)
