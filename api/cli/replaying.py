"""The work of `gvf replay`, which `gvf.replay` shares."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from gvf.api.cli.log_options import Reading, Sensors, log_and_spec
from gvf.api.cli.outputs import drafts
from gvf.api.cli.terminal import progress_bar
from gvf.api.rendering import html_report
from gvf.api.rendering.predictions_file import PredictionsFile
from gvf.client import Client, connect
from gvf.client.server import DEFAULT_URL
from gvf.errors import InvalidInput
from gvf.limits import check_name
from gvf.offline.continued import ContinuedReplay
from gvf.offline.replay import Replay, feed
from gvf.readers.frames import Frame
from gvf.readers.log import Log
from gvf.readers.options import Arrangement
from gvf.readers.sensor_spec import with_stamp
from gvf.readers.spec_time import check_rate
from gvf.readers.transitions import Transitions
from gvf.spec.source import SpecSource
from gvf.spec.validation import validate_spec

# Seconds. A new server holds requests until it has compiled the learners, which takes minutes on a slow machine.
_FIRST_START = 600


class Outputs(NamedTuple):
    out: Path | None
    detail: bool
    report: Path | None
    snapshot: Path | None
    horde: str | None
    url: str | None
    token: str | None

    @property
    def files(self) -> dict[str, Path | None]:
        return {"--out": self.out, "--report": self.report, "--snapshot": self.snapshot}


class Replayed(NamedTuple):
    log: Log
    learner: Replay
    result: dict[str, Any]
    """As `--json` prints it."""


def run(
    source: Path | Frame,
    spec: SpecSource | None,
    sensors: Sensors,
    reading: Reading,
    alarms: bool,
    outputs: Outputs,
    goes_on: bool = False,
) -> Replayed:
    """A replay that `goes_on` keeps its streams running, and every answer, for the caller."""
    if outputs.url and outputs.horde is None:
        raise InvalidInput("--url: name the horde to teach with --horde")
    inputs = {name: path for name, path in (("the log", source), ("the spec", spec)) if isinstance(path, Path)}
    with ExitStack() as held:
        with drafts(outputs.files, inputs) as paths:
            client = None if outputs.horde is None else _reached(held, outputs)
            log, plain = log_and_spec(source, reading, sensors, spec)
            if alarms and plain.get("alarms") is None:
                plain = plain | {"alarms": {}}
            sent, saved = None, paths.get("--snapshot")
            if client and outputs.horde and outputs.horde in client.hordes():
                plain, sent = _fitted_to(client.horde(outputs.horde).info()["spec"], plain, spec is None, log, reading)
            elif client and not saved:
                saved = Path(held.enter_context(tempfile.TemporaryDirectory())) / "horde.gvf"
            plain = with_stamp(plain, log) if goes_on else plain
            learner, transitions = ContinuedReplay(plain), Transitions(log, plain)
            file = outputs.out and PredictionsFile(log, learner.names, outputs.detail, learner.spec.alarms is not None)
            with progress_bar("Learning", log.rows) as transitions.progress:
                result = learner.run(transitions, "all" if file or goes_on else "scored")
            result = {"log": transitions.account(is_users_spec=spec is not None), **result}
            if file:
                file.write(paths["--out"], learner.hindsight, learner.log_alarms)
            if outputs.report:
                paths["--report"].write_text(html_report.render(result, learner, log), encoding="utf-8")
            if saved:
                learner.save_for_another_sender(saved, goes_on)
        # Only now is every row known to be good, so a bad one never leaves the server half taught.
        if client and outputs.horde and sent:
            with progress_bar("Teaching the server", log.rows) as transitions.progress:
                feed(client.horde(outputs.horde, sent), transitions)
        elif client and outputs.horde and saved:
            # A new horde gets the log's streams too, and its old alarms are not announced as if they had just begun.
            with progress_bar("Sending the horde"):
                client.restore(outputs.horde, outputs.snapshot or saved)
    return Replayed(log, learner, result)


def _fitted_to(
    theirs: dict[str, Any], spec: dict[str, Any], is_made_up: bool, log: Log, reading: Reading
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The spec to learn here, and the one to send. A horde that exists keeps its `time`, which its senders rely on."""
    sent, time = spec, spec.get("time")
    if is_made_up and not log.recorded:
        signals = {name: signal for name, signal in spec["signals"].items() if name != time}
        if isinstance(theirs.get("time"), dict):
            sent = spec = spec | {"signals": signals, "time": theirs["time"]}
        elif theirs.get("time") or not _asks_for_durations(spec):
            sent = {key: value for key, value in spec.items() if key != "time"}
        else:
            raise InvalidInput("--in: the horde on the server has no `time` to measure that by; give it one first")
    if sent.get("time") in (None, theirs.get("time")):
        arrangement = Arrangement(time=reading.time, time_zone=reading.time_zone, rate=reading.rate)
        try:
            check_rate(log, validate_spec(theirs), arrangement)
            check_rate(log, validate_spec(sent | {"time": theirs.get("time")}), arrangement)
        except InvalidInput as error:
            raise InvalidInput(f"--horde: it has a spec of its own. {error}") from None
    return spec, sent


def _asks_for_durations(spec: dict[str, Any]) -> bool:
    return any(gvf.ask and gvf.ask.span and gvf.ask.span.is_seconds for gvf in validate_spec(spec).gvfs)


def _reached(connections: ExitStack, outputs: Outputs) -> Client:
    """A wrong address or token is better found before the work."""
    check_name("--horde", outputs.horde)
    client = connect(outputs.url or DEFAULT_URL, token=outputs.token, timeout=_FIRST_START, retry_for=5)
    connections.enter_context(client)
    with progress_bar("Waiting for the server"):
        client.hordes()
    return client
