"""`gvf demo`."""

import collections
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import typer

import gvf
from gvf.api.cli.exits import fail
from gvf.client.transport import Transport
from gvf.simulators.faults import FAULTS, Sensors
from gvf.simulators.room import Robot
from gvf.simulators.wanderer import PLANS_AND_ALARMS, SPEC, wander

commands = typer.Typer()
_HORDE = "demo"
_LOOK_SECONDS = 0.25
# A first start then compiles the what-ifs' kernels beside the common ones, on cores that would be idle.
_SERVER = """
from gvf.api.cli.main import app
from gvf.engine import needs
from gvf.learners.compiling import workers

workers.expect([*needs.COMMON, needs.MODEL])
app()
"""


@commands.command()
def demo(
    port: Annotated[int | None, typer.Option(help="The port for the demo's own server.", show_default="8000")] = None,
    url: Annotated[str | None, typer.Option(help="Drive the server at this address, and start none.")] = None,
    token: Annotated[str | None, typer.Option(envvar="GVF_TOKEN", help="The server's token.")] = None,
    rate: Annotated[float, typer.Option(help="Steps a second.")] = 60,
) -> None:
    """Watch a simulated robot learn. Its server keeps nothing when it ends."""
    if not rate >= 0.01:
        fail(f"--rate: expected at least 0.01 steps a second, got {rate:g}")
    if url is not None and port is not None:
        fail("--port is for the demo's own server; with --url, put the port in the address")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        address = stack.enter_context(_own_server(port, token)) if url is None else url
        try:
            horde = stack.enter_context(gvf.connect(address, token=token)).horde(_HORDE, SPEC)
            typer.echo(f"A robot is wandering a room, and learning {len(horde.gvfs())} predictions. Ctrl-C stops it.")
            typer.echo(f"Dashboard: {address.rstrip('/')}/")
            sensors = Sensors(random.Random())
            threading.Thread(target=_offer_faults, args=[horde, address, token, sensors], daemon=True).start()
            _drive(horde, sensors, rate)
        except gvf.GvfError as error:
            fail(str(error))


def _drive(horde: "gvf.RemoteHorde", sensors: Sensors, rate: float) -> None:
    due = time.monotonic()
    for transition in wander(Robot(random.Random())):
        horde.send([transition | {"next_obs": sensors.read(transition["next_obs"])}], reply="none")
        # Time lost to a stall is not made up for in a burst.
        due = max(due + 1 / rate, now := time.monotonic())
        time.sleep(due - now)


def _offer_faults(horde: "gvf.RemoteHorde", address: str, token: str | None, sensors: Sensors) -> None:
    """Plans and alarms are added while the robot drives, so that its first answers do not wait for their kernels."""
    try:
        horde.update(PLANS_AND_ALARMS)
    except gvf.GvfError as error:
        typer.echo(f"The demo goes on without plans and alarms: {error}", err=True)
        return
    transport, offer = Transport(address, token, None, 0, None), json.dumps({"faults": list(FAULTS)}).encode()
    while True:
        with suppress(gvf.GvfError):  # The robot's own steps report a server that has gone.
            sensors.fault = transport.request("PUT", "/dashboard/demo/faults", offer, horde=_HORDE)["chosen"]
        time.sleep(_LOOK_SECONDS)


@contextmanager
def _own_server(port: int | None, token: str | None) -> Iterator[str]:
    """`gvf serve` in a process of its own, as a real robot's would be. Gives its address once it is ready."""
    with tempfile.TemporaryDirectory(prefix="gvf-demo-") as folder:
        command = [sys.executable, "-P", "-c", _SERVER, "serve"]
        command += ["--store", f"sqlite:///{folder}/gvf.db", *(() if port is None else ("--port", str(port)))]
        environment = os.environ | {"GVF_TOKEN": token or ""}
        server = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
        try:
            log, address = map(_relayed, server.stderr or []), ""
            for line in log:
                if listening := re.search(r"event=listening url=(\S+)", line):
                    address = listening[1]
                if "event=ready" in line:
                    break
            else:
                raise typer.Exit(2)  # The server has said why.
            threading.Thread(target=collections.deque, args=[log, 0], daemon=True).start()
            yield address
        finally:
            server.terminate()
            server.wait()


def _relayed(line: str) -> str:
    typer.echo(line, err=True, nl=False)
    return line
