"""The specs that `gvf init` and `gvf tune` write."""

import json
import keyword
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from api.commands.terminal import account_lines, printable
from api.rendering.templates import environment
from gvf.errors import InvalidInput, shown
from gvf.limits import is_name
from gvf.logs.transitions import Transitions

_MOST_LIKELY_ACTIONS = 20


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
        clock=next((c.name for c in unused if c.is_time and is_name(c.name)), "stamp"),
        roles=roles,
        action_flag=printable(shlex.join(["--action", action or "COLUMN"])),
        actions=_actions(transitions, action) if action else ["forward", "left", "right"],
    )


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
