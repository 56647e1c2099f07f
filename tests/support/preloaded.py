"""Does the slow part of a server's start. Only the process that test servers are forked from imports this."""

import gc

import gvf.api.cli.main
import gvf.api.server
import gvf.service.stores.redis  # noqa: F401
import tests.support.processes  # noqa: F401
from gvf.engine.warm_up import warm_up

warm_up()
gc.freeze()
