"""`gvf serve`."""

import gc
import os
import threading
from contextlib import suppress
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from gvf.api.cli.exits import fail
from gvf.service.settings import Settings

commands = typer.Typer()


def setting(name: str) -> Any:
    """A flag that is None unless given, so that `Settings` alone holds defaults and reads variables."""
    field = Settings.model_fields[name]
    default = str(field.default) if field.default else False
    return typer.Option(f"--{name.replace('_', '-')}", help=field.description, show_default=default)


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, setting("host")] = None,
    port: Annotated[int | None, setting("port")] = None,
    store: Annotated[str | None, setting("store")] = None,
    token: Annotated[str | None, setting("token")] = None,
    read_token: Annotated[str | None, setting("read_token")] = None,
    allowed_hosts: Annotated[str | None, setting("allowed_hosts")] = None,
    tls_cert: Annotated[str | None, setting("tls_cert")] = None,
    tls_key: Annotated[str | None, setting("tls_key")] = None,
    fsync: Annotated[bool | None, setting("fsync")] = None,
    volatile_store: Annotated[bool | None, setting("volatile_store")] = None,
    checkpoint_seconds: Annotated[float | None, setting("checkpoint_seconds")] = None,
    checkpoint_transitions: Annotated[int | None, setting("checkpoint_transitions")] = None,
    checkpoint_replay_seconds: Annotated[float | None, setting("checkpoint_replay_seconds")] = None,
    stream_idle_seconds: Annotated[float | None, setting("stream_idle_seconds")] = None,
    memory: Annotated[str | None, setting("memory")] = None,
    threads: Annotated[int | None, setting("threads")] = None,
    cluster: Annotated[str | None, setting("cluster")] = None,
    cluster_timeout_seconds: Annotated[float | None, setting("cluster_timeout_seconds")] = None,
) -> None:
    """Run the server. Each flag is also a variable: --read-token is GVF_READ_TOKEN."""
    settings = settings_from(context.params)
    gc.disable()  # Imports leave little garbage, and the collector would walk every library many times over.
    from gvf.api import server  # Slow to import, and --help does not need it.

    gc.freeze()
    gc.set_threshold(20_000)  # By default it walks every batch many times over, too.
    gc.enable()
    try:
        with suppress(KeyboardInterrupt):
            server.serve(settings)
    except server.CannotStart as error:
        fail(str(error))
    # Python would wait for a horde's thread to finish its batch, which the journal holds already.
    deadline = threading.Timer(1.0, os._exit, [0])
    deadline.daemon = True
    deadline.start()


def settings_from(flags: dict[str, Any]) -> Settings:
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "".join(f"--{str(name).replace('_', '-')}: " for name in fault["loc"][:1])
        fail(flag + fault["msg"].removeprefix("Value error, "))
