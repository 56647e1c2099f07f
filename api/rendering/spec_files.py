"""The specs that `gvf init` and `gvf tune` write."""

import json
import keyword
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gvf.api.rendering.templates import environment
from gvf.api.rendering.text import account_lines, printable
from gvf.errors import InvalidInput, shown
from gvf.limits import is_name
from gvf.readers.columns import Column
from gvf.readers.transitions import Transitions

_MOST_LIKELY_ACTIONS = 20
_TICKS_A_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_SLOWEST_RATE, _FASTEST_RATE = 1 / 3600, 5000


def write(path: Path, spec: Any, yaml_text: str | None = None) -> None:
    """In the language that the file's name promises."""
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(spec, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    elif yaml_text:
        path.write_text(yaml_text, encoding="utf-8")
    else:
        yaml = YAML(typ="safe")
        yaml.sort_base_mapping_type_on_output, yaml.width = False, 120  # type: ignore[assignment]
        yaml.dump(spec, path)


def starter(
    transitions: Transitions, account: Mapping[str, Any], gammas: Mapping[str, float], flags: Sequence[str]
) -> str:
    log, roles = transitions.log, transitions.roles
    sensors = [log.columns[name] for name in transitions.spec.signals]
    example = next((column for column in sensors if column.low < column.high), sensors[0])
    unused = [log.columns[name] for name in account["columns_left_out"]]
    labelled = [c for c in unused if c.is_text and not c.is_time and 1 < len(c.labels or ()) <= _MOST_LIKELY_ACTIONS]
    action = roles.action or next((column.name for column in labelled), None)
    clock = next((column for column in unused if column.is_time and is_name(column.name)), None)
    is_plain = example.name.isascii() and example.name.isidentifier() and not keyword.iskeyword(example.name)
    operand = example.name if is_plain else f"obs[{example.name!r}]"
    return environment.get_template("starter.yaml.jinja").render(
        q=_scalar,
        account=account_lines(account),
        command=printable(shlex.join(["gvf", "replay", str(log.path), "--spec", "SPEC", *flags])),
        sensors=sensors,
        gammas=list(gammas.values()),
        example=example.name,
        condition=f"{operand} > {example.low / 2 + example.high / 2 if example.numbers else 0:.6g}",
        clock=clock.name if clock else "stamp",
        rates=_rates(clock) if clock else {},
        roles=roles,
        action_flag=printable(shlex.join(["--action", action or "COLUMN"])),
        actions=_actions(transitions, action) if action else ["forward", "left", "right"],
    )


def _rates(clock: Column) -> dict[str, float]:
    """Rows a second, for each unit that the clock might be in. One that goes back gives none."""
    if clock.falls or not clock.rises:
        return {}
    rates = {unit: ticks * (clock.numbers - 1) / (clock.high - clock.low) for unit, ticks in _TICKS_A_SECOND.items()}
    return {unit: rate for unit, rate in rates.items() if _SLOWEST_RATE <= rate <= _FASTEST_RATE}


def _actions(transitions: Transitions, name: str) -> list[str] | int:
    """The actions' names, or the size of a continuous action."""
    log = transitions.log
    if name not in log.columns:
        return len(log.parts(name))
    labels = {transitions.label(label, "action") for label in log.columns[name].labels or ()}
    names = sorted(filter(None, labels), key=lambda label: (log.cells.number(label) or 0, label))
    if not log.columns[name].texts and not (names and all(re.fullmatch(r"-?[0-9]+", label) for label in names)):
        return 1
    if not names or not all(map(is_name, names)):
        raise InvalidInput(f"--action: {shown(name)} has too many different values, or too odd ones, to be actions")
    return names


def _scalar(text: str) -> str:
    """Text as YAML reads it back, in any version."""
    is_plain = re.fullmatch(r"[A-Za-z_][\w.-]*", text) and not re.fullmatch(r"(?i)true|false|null|yes|no|on|off", text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)
