"""`gvf.replay`, whose keywords are the command's flags."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from gvf.api.cli import replaying
from gvf.api.cli.log_options import Reading, Sensors
from gvf.api.notebook.keywords import with_keywords
from gvf.api.notebook.result import ReplayResult
from gvf.errors import InvalidInput, expected, unknown
from gvf.readers.frames import frame_of
from gvf.rows import column_name
from gvf.spec.source import SpecSource

PathLike = str | os.PathLike[str]
_LISTS_OF_COLUMNS = ("time", "long", "stream", "action", "quality", "good_quality")


def replay(
    data: Any,
    spec: SpecSource | None = None,
    *,
    ahead: Any = None,
    signals: Any = None,
    ignore: Any = None,
    known_ahead: Any = None,
    gamma: Any = None,
    alarms: bool = False,
    out: PathLike | None = None,
    detail: bool = False,
    report: PathLike | None = None,
    snapshot: PathLike | None = None,
    horde: str | None = None,
    url: str | None = None,
    token: str | None = None,
    **reading: Any,
) -> ReplayResult:
    """Learn from a log, and score each prediction, as the command `gvf replay` does.

    `data` is a path, or a pandas or polars frame. The keywords are the command's flags, as in
    `time_zone="Europe/Oslo"`, except that `--in` is `ahead` and `--signal` is `signals`. Where a flag may be repeated,
    the keyword takes one value or a list.
    """
    source = Path(data).expanduser() if isinstance(data, str | os.PathLike) else frame_of(data)
    if source is None:
        raise InvalidInput(f"data: expected a log's path, or a pandas or polars frame, got a {type(data).__name__}")
    sensors = Sensors(
        ahead=[_horizon(one) for one in _listed(ahead)],
        gamma=[str(one) for one in _listed(gamma)],
        signal=_names(signals),
        ignore=_names(ignore),
        known_ahead=_names(known_ahead),
    )
    out, report, snapshot = _path("out", out), _path("report", report), _path("snapshot", snapshot)
    outputs = replaying.Outputs(out, detail, report, snapshot, horde, url, token or os.environ.get("GVF_TOKEN"))
    spec = Path(spec) if isinstance(spec, str | os.PathLike) else spec
    try:
        replayed = replaying.run(source, spec, sensors, _reading(reading), alarms, outputs, goes_on=True)
    except InvalidInput as error:
        raise type(error)(with_keywords(str(error))) from None
    return ReplayResult(replayed, None if isinstance(source, Path) else source)


def _path(keyword: str, path: Any) -> Path | None:
    if path is not None and not isinstance(path, str | os.PathLike):
        raise expected(keyword, "the path of a file to write", path)
    return None if path is None else Path(path).expanduser()


def _reading(given: Mapping[str, Any]) -> Reading:
    known = [field.name for field in fields(Reading)]
    plain = {}
    for key, value in given.items():
        if key not in known:
            raise InvalidInput(f"gvf.replay: {unknown('keyword', key, [*(replay.__kwdefaults__ or ()), *known])}")
        if key == "na_value":
            value = [str(one) for one in _listed(value)]
        elif key in _LISTS_OF_COLUMNS and value is not None:
            value = ",".join(_names(value))
        elif key == "time_zone" and isinstance(value, tzinfo):
            value = str(value)
        plain[key] = value
    try:
        return TypeAdapter(Reading).validate_python(plain)
    except ValidationError as error:
        first = error.errors()[0]
        raise expected(str(first["loc"][0]), first["msg"].removeprefix("Input should be "), first["input"]) from None


def _listed(value: Any) -> list[Any]:
    return (
        [] if value is None else list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )


def _names(labels: Any) -> list[str]:
    return [column_name(label) for label in _listed(labels)]


def _horizon(value: Any) -> str:
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if not hasattr(value, "total_seconds"):
        return re.sub(r"(?<=\d)[DH]$", lambda unit: unit[0].lower(), str(value))  # As pandas spells them.
    seconds = value.total_seconds()
    unit, length = next(((u, n) for u, n in (("d", 86_400), ("h", 3600), ("m", 60)) if seconds % n == 0), ("s", 1))
    return f"{seconds / length:.12g}{unit}"
