"""Learners by kind: the built-in ones, and those that users register.

A user's kind has a dot, as in `lab.v-trace`, and a built-in one never does, so no release can take over a stored name.
"""

import dataclasses
import keyword
import math
import re
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from gvf.errors import Conflict, InvalidInput, expected, shown, unknown
from gvf.learners.kinds import LEARNERS
from gvf.learners.learner import Parameter
from gvf.learners.linear.learner import INTEREST, LAMBDA
from gvf.learners.linear.own import AXES, GIVEN, Registration, UpdateFunction
from gvf.spec.fields import is_finite_number

_GROUP = "gvf.learners"
_KIND = re.compile(r"([a-z0-9_-]{1,30})\.[a-z0-9_-]{1,30}")
_OF_THE_STATE = {"lambda": LAMBDA, "interest": INTEREST}
# A spec, or the table of a step's numbers, has a meaning of its own for these.
_RESERVED = {*GIVEN, "kind", "lambda_", "action", "pi_next", "mu_next"}

_registered: dict[str, Registration] = {}


def register_learner(
    kind: str,
    update: UpdateFunction,
    *,
    parameters: Mapping[str, Any] | None = None,
    shared: Mapping[str, str] | None = None,
    traces: Mapping[str, str] | None = None,
) -> None:
    """Add a learner of your own, which a spec can then name by its `kind`, such as "lab.v-trace".

    Your function `update(step, memory)` learns from one step for one GVF. `parameters` gives the learner's settings,
    with their defaults. `memory` has the GVF's `weights`, and any arrays that you declare. Those in `shared` are common
    to all streams, and those in `traces` are kept for each stream. Declare each as a "number", a "vector" or a
    "matrix". See docs/own-learner.md.
    """
    if not isinstance(kind, str) or not _KIND.fullmatch(kind):
        raise expected("kind", "a prefix of your own, a dot and a name, in lower case, such as 'lab.v-trace'", kind)
    if not callable(update):
        raise expected("update", "a function of a step and a memory", update)
    # The same function may come again, as it does when a notebook's cell is run again.
    if (known := _registered.get(kind)) and _source(known.function) != _source(update):
        raise Conflict(f"kind: {shown(kind)} is taken by {_source(known.function)}; choose another name")
    shared = _shapes("shared", shared, {"weights"})
    traces = _shapes("traces", traces, {"weights", *shared})
    defaults = _mapping("parameters", parameters)
    declared = {name: _parameter(name, default) for name, default in defaults.items()}
    _registered[kind] = Registration(kind, update, declared, shared, traces)


def registration_of(field: str, kind: str) -> Registration:
    """For a kind that is not built in. Imports the installed package that claims its prefix, and nothing else."""
    if kind not in _registered and (parts := _KIND.fullmatch(kind)):
        _import_package(field, parts[1])
        if not any(name.startswith(f"{parts[1]}.") for name in list(_registered)):
            raise InvalidInput(
                f"{field}: the learner {shown(kind)} is not installed. Call gvf.register_learner first or, for a "
                f"server and its workers, install the package with the entry point {shown(parts[1])} in {_GROUP!r}"
            )
    if kind not in _registered:
        raise InvalidInput(f"{field}: {unknown('learner', kind, [*_registered, *LEARNERS])}")
    return _registered[kind]


def _import_package(field: str, prefix: str) -> None:
    found = {entry.value: entry for entry in entry_points(group=_GROUP, name=prefix)}
    if len(found) > 1:
        raise InvalidInput(f"{field}: {' and '.join(sorted(found))} both claim the prefix {shown(prefix)}; keep one")
    for module, entry in found.items():
        try:
            entry.load()
        except Exception as error:
            raise InvalidInput(f"{field}: importing {module} failed with {type(error).__name__}: {error}") from error


def _source(function: UpdateFunction) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"


def _mapping(field: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise expected(field, "a dict by name", given)
    return dict(given or {})


def _check_name(field: str, name: Any, taken: set[str]) -> None:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name[0] == "_":
        raise expected(field, "names that can follow a dot in Python, with no leading underscore", name)
    if name in taken:
        raise InvalidInput(f"{field}: the name {shown(name)} has a meaning already; choose another")


def _shapes(field: str, given: Any, taken: set[str]) -> dict[str, str]:
    shapes = _mapping(field, given)
    for name, shape in shapes.items():
        _check_name(field, name, taken)
        if not isinstance(shape, str) or shape not in AXES:
            raise expected(f"{field}.{name}", "'number', 'vector' or 'matrix'", shape)
    return shapes


def _parameter(name: str, default: Any) -> Parameter:
    if name in _OF_THE_STATE:
        form = _OF_THE_STATE[name]
        if not is_finite_number(default) or not form.low <= default <= form.high:
            raise expected(f"parameters.{name}", f"a number from {form.low:g} to {form.high:g}", default)
        return dataclasses.replace(form, default=float(default))
    _check_name("parameters", name, _RESERVED)
    is_scaled = isinstance(default, Mapping) and list(default) == ["scaled"]
    number = default["scaled"] if is_scaled else default
    if not is_finite_number(number):
        raise expected(f"parameters.{name}", "a finite number, or {'scaled': number}", default)
    return Parameter(float(number), low=-math.inf, norm_power=-1 if is_scaled else 0)
