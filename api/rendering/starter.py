"""The commented spec that `gvf init` writes."""

import itertools
import json
import keyword
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gvf.api.rendering.templates import environment
from gvf.api.rendering.text import account_lines, printable
from gvf.errors import InvalidInput, shown
from gvf.limits import is_name
from gvf.readers.action_columns import columns_under
from gvf.readers.log import Log
from gvf.readers.sensor_spec import GAMMAS, clock_name
from gvf.readers.transitions import Transitions

_MOST_LIKELY_ACTIONS = 20
_TICKS_A_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_SLOWEST_RATE, _FASTEST_RATE = 1 / 3600, 5000
_ELEMENT = re.compile(r"(obs\[.*\])\[(\d+)\]")


def starter(transitions: Transitions, spec: Mapping[str, Any], account: Mapping[str, Any], flags: Sequence[str]) -> str:
    """`spec` is the one that `gvf replay` would make, which this writes out with advice."""
    log, roles = transitions.log, transitions.roles
    values = [gvf for gvf in spec["gvfs"] if "value" in gvf.get("ask", ())]
    discounted = [gvf for gvf in spec["gvfs"] if "value" not in gvf.get("ask", ())]
    subjects = {gvf["name"].removesuffix(f" in {gvf['ask']['in']}"): gvf["ask"]["value"] for gvf in values}
    subjects |= {gvf["name"].rpartition("@")[0]: _subject(gvf) for gvf in discounted}
    example = next(
        (c for c in map(log.columns.__getitem__, subjects) if c.low < c.high), log.columns[next(iter(subjects))]
    )
    unused = [
        log.columns[name] for name in account["columns_left_out"] if name in log.columns and name not in log.structure
    ]
    labelled = [c for c in unused if c.is_text and not c.is_time and 1 < len(c.labels or ()) <= _MOST_LIKELY_ACTIONS]
    action = roles.action or next((column.name for column in labelled), None)
    operand = subject = subjects[example.name]
    if subject == example.name and not (
        subject.isascii() and subject.isidentifier() and not keyword.iskeyword(subject)
    ):
        operand = f"obs[{subject!r}]"
    return environment.get_template("starter.yaml.jinja").render(
        q=_yaml,
        account=account_lines(account),
        command=printable(shlex.join(["gvf", "replay", str(log.path), "--spec", "SPEC", *flags])),
        signals=spec["signals"],
        columns=log.columns,
        recorded=log.recorded,
        ahead=list(_value_templates(values, subjects)) if values else [],
        templates=list(_templates(discounted)) if discounted else [],
        last_gamma=float(discounted[-1]["name"].rpartition("@")[2] if discounted else GAMMAS[-1]),
        example=subject,
        condition=f"{operand} > {example.low / 2 + example.high / 2 if example.numbers else 0:.6g}",
        time=spec.get("time"),
        clock=clock_name(log, spec["signals"]),
        time_zone=spec.get("time_zone"),
        has_seconds=log.has_seconds,
        has_dates=log.has_dates,
        rates=_rates(log),
        roles=roles,
        action_flag=printable(shlex.join(["--action", action or "COLUMN"])),
        actions=_actions(log, action) if action else ["forward", "left", "right"],
        usual_action=[_middle(log, name) for name in columns_under(log, action)] if action else [],
    )


def _subject(gvf: Mapping[str, Any]) -> str:
    return str(gvf["ask"]["average"] if "ask" in gvf else gvf["cumulant"])


def _value_templates(gvfs: Sequence[Mapping[str, Any]], subjects: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    asked = {"ahead": list(dict.fromkeys(gvf["ask"]["in"] for gvf in gvfs))}
    for each, name, subject in _gathered(subjects):
        yield {"each": each | asked, "name": f"{name} in {{ahead}}", "ask": {"value": subject, "in": "{ahead}"}}


def _gathered(subjects: Mapping[str, str]) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Sensors in few entries, one for the scalars and one for each vector: what varies, the name and the subject."""
    if scalars := [subject for subject in subjects.values() if not _ELEMENT.fullmatch(subject)]:
        yield {"signal": scalars}, "{signal}", "{signal}"
    elements = [
        (name.rpartition("[")[0], m) for name, subject in subjects.items() if (m := _ELEMENT.fullmatch(subject))
    ]
    for name, group in itertools.groupby(elements, key=lambda element: element[0]):
        yield {"k": [int(match[2]) for _, match in group]}, f"{name}[{{k}}]", f"obs[{name!r}][{{k}}]"


def _templates(gvfs: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """The same GVFs in few lines. The angles take an entry at each γ."""
    gammas = list(dict.fromkeys(gvf["name"].rpartition("@")[2] for gvf in gvfs))
    sums = {gvf["name"].rpartition("@")[0]: gvf["cumulant"] for gvf in gvfs if "ask" not in gvf}
    for each, name, subject in _gathered(sums):
        each["gamma"] = [float(gamma) for gamma in gammas]
        yield {"each": each, "name": f"{name}@{{gamma}}", "cumulant": subject, "gamma": "{gamma}"}
    for k, gamma in enumerate(gammas):
        if angles := [gvf for gvf in gvfs[k :: len(gammas)] if "ask" in gvf]:
            ask = angles[0]["ask"] | {"average": "{signal}"}
            yield {"each": {"signal": list(map(_subject, angles))}, "name": f"{{signal}}@{gamma}", "ask": ask}


def _rates(log: Log) -> dict[str, float]:
    """Rows a second, for each unit that the clock might be in."""
    if log.clock is None or not (step := log.usual_step()):
        return {}
    if not log.clock.is_assumed:
        return {"": 1 / step} if log.has_seconds else {}
    rates = {unit: ticks / step for unit, ticks in _TICKS_A_SECOND.items()}
    return {unit: rate for unit, rate in rates.items() if _SLOWEST_RATE <= rate <= _FASTEST_RATE}


def _actions(log: Log, name: str) -> list[str] | dict[str, Any]:
    """The spec's `actions`."""
    if name not in log.columns:
        return _continuous(columns_under(log, name), name)
    column = log.columns[name]
    names = sorted(filter(None, column.labels or ()), key=lambda label: (log.cells.number(label) or 0, label))
    if not (column.texts or column.truths) and not (names and all(re.fullmatch(r"-?[0-9]+", label) for label in names)):
        return _continuous([name], name)
    if not names or not all(map(is_name, names)):
        raise InvalidInput(f"--action: {shown(name)} has too many different values, or too odd ones, to be actions")
    return names


def _middle(log: Log, name: str) -> float:
    column = log.columns[name]
    return float(f"{column.low / 2 + column.high / 2:.6g}") if column.numbers else 0.0


def _continuous(columns: list[str], role: str) -> dict[str, Any]:
    """They take their columns' names, unless those say nothing, as `action` and `action[0]` do."""
    labels = [column.removeprefix(f"{role}.").removeprefix("action.") for column in columns]
    if len(set(labels)) == len(labels) and all(is_name(one) and one != "action" and "[" not in one for one in labels):
        return {label: {} for label in labels}
    return {"size": len(columns)}


def _yaml(value: Any) -> str:
    """On one line, as YAML reads it back in any version."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/][\w./-]*", value)
    if is_word and not re.fullmatch(r"(?i)true|false|null|yes|no|on|off", value):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
