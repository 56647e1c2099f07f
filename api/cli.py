"""The `gvf` command."""

from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from pydantic import ValidationError

from service.settings import Settings

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("gvf-server"))
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Online prediction with general value functions."""


def _setting(name: str) -> Any:
    """A flag that is None unless given, so that `Settings` alone holds defaults and reads variables."""
    field = Settings.model_fields[name]
    default = str(field.default) if field.default else False
    return typer.Option(f"--{name.replace('_', '-')}", help=field.description, show_default=default)


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, _setting("host")] = None,
    port: Annotated[int | None, _setting("port")] = None,
    store: Annotated[str | None, _setting("store")] = None,
    token: Annotated[str | None, _setting("token")] = None,
    read_token: Annotated[str | None, _setting("read_token")] = None,
    tls_cert: Annotated[str | None, _setting("tls_cert")] = None,
    tls_key: Annotated[str | None, _setting("tls_key")] = None,
    fsync: Annotated[bool | None, _setting("fsync")] = None,
    checkpoint_seconds: Annotated[float | None, _setting("checkpoint_seconds")] = None,
    checkpoint_transitions: Annotated[int | None, _setting("checkpoint_transitions")] = None,
    stream_idle_seconds: Annotated[float | None, _setting("stream_idle_seconds")] = None,
    memory: Annotated[str | None, _setting("memory")] = None,
) -> None:
    """Run the server. Each flag is also a variable: --read-token is GVF_READ_TOKEN."""
    settings = _settings(context.params)
    from api import server  # Slow to import, and --help does not need it.

    try:
        server.serve(settings)
    except server.CannotStart as error:
        _fail(str(error))


def _settings(flags: dict[str, Any]) -> Settings:
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "".join(f"--{str(name).replace('_', '-')}: " for name in fault["loc"][:1])
        _fail(flag + fault["msg"].removeprefix("Value error, "))


def _fail(reason: str) -> NoReturn:
    typer.echo(f"gvf: {reason}", err=True)
    raise typer.Exit(2)
