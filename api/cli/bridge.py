"""`gvf bridge mqtt` and `gvf bridge ros`."""

import logging
import signal
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gvf.api.bridges.addresses import TlsFiles
from gvf.api.cli.exits import failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups

if TYPE_CHECKING:
    from gvf.api.bridges.bridge import Source

commands = typer.Typer(no_args_is_help=True, help="Feed a horde from live topics, and publish answers and alarms.")


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text, rich_help_panel="TLS")


@dataclass(frozen=True)
class Flags:
    spec: Annotated[Path, typer.Option(metavar="FILE", help="Its signals name their topics and fields.")]
    horde: Annotated[str, typer.Option(metavar="NAME", help="It is created, or the spec is merged into it.")]
    url: Annotated[str, typer.Option(help="The gvf server.")] = "http://127.0.0.1:8000"
    token: Annotated[str | None, typer.Option(envvar="GVF_TOKEN", help="That server's token.")] = None
    stream: Annotated[str, typer.Option(metavar="NAME", help="The stream, where no + in a topic names it.")] = "default"
    detail: Annotated[bool, typer.Option("--detail", help="Publish each answer with its interval and trust.")] = False
    ca_file: Annotated[Path | None, _file("Who signed the gvf server's certificate.")] = None
    source_ca_file: Annotated[Path | None, _file("Who signed the broker's or foxglove_bridge's.")] = None
    cert_file: Annotated[Path | None, _file("A certificate to show to the broker or foxglove_bridge.")] = None
    key_file: Annotated[Path | None, _file("Its key.")] = None

    @property
    def tls(self) -> TlsFiles:
        return TlsFiles(self.source_ca_file, self.cert_file, self.key_file)


@commands.command()
@with_flag_groups
def mqtt(
    *,
    address: Annotated[str, typer.Argument(help="The broker: mqtt://HOST:1883, or mqtts://HOST:8883.")],
    flags: Flags,
    username: Annotated[str | None, typer.Option(envvar="GVF_MQTT_USERNAME", help="For the broker.")] = None,
    password: Annotated[str | None, typer.Option(envvar="GVF_MQTT_PASSWORD", help="For the broker.")] = None,
    client_id: Annotated[
        str, typer.Option(envvar="GVF_MQTT_CLIENT_ID", help="For a broker that admits by it. By default it picks one.")
    ] = "",
) -> None:
    """Learn from an MQTT broker's topics, and publish predictions to gvf/HORDE/STREAM, and alarms below that."""
    from gvf.api.bridges.mqtt import MqttSource  # Slow to import, and --help does not need it.

    with failing_clearly():
        _run(MqttSource(address, flags.horde, username, password, flags.tls, client_id), flags)


@commands.command()
@with_flag_groups
def ros(*, address: Annotated[str, typer.Argument(help="A foxglove_bridge: ws://HOST:8765.")], flags: Flags) -> None:
    """Learn from ROS topics, and publish predictions to /gvf/HORDE/STREAM, and alarms below that."""
    from gvf.api.bridges.ros import RosSource

    with failing_clearly():
        _run(RosSource(address, flags.horde, flags.tls), flags)


def _run(source: "Source", flags: Flags) -> None:
    from gvf.api.bridges.bridge import run
    from gvf.client import connect
    from gvf.limits import check_name
    from gvf.spec.source import load_spec

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("gvf").setLevel(logging.INFO)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # In a thread, because the handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    horde, stream = check_name("--horde", flags.horde), check_name("--stream", flags.stream)
    with connect(flags.url, token=flags.token, ca_file=str(flags.ca_file) if flags.ca_file else None) as client:
        run(source, client, horde, load_spec(flags.spec), stream, flags.detail, stop)
