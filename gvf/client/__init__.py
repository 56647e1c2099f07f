"""A server's hordes, behind the same interface as `gvf.Horde`.

This package, and all that it imports, can be installed alone, and runs on Python 3.10 with numpy 1.21.
"""

from gvf.client.aio import AsyncClient, AsyncHorde, aconnect
from gvf.client.feed import Feed
from gvf.client.horde import RemoteHorde
from gvf.client.server import Client, connect
from gvf.client.subscription import Subscription

__all__ = ["AsyncClient", "AsyncHorde", "Client", "Feed", "RemoteHorde", "Subscription", "aconnect", "connect"]
