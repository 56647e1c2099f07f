"""A spec as the user holds it (a file, a dict or a model), turned into plain data."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from gvf import limits
from gvf.errors import InvalidInput, Malformed, TooLarge, expected, shown


class Model(Protocol):
    """A pydantic model. The client alone is installed without pydantic."""

    def model_dump(self, *, exclude_unset: bool) -> dict[str, Any]: ...


SpecSource = Mapping[str, Any] | Model | str | os.PathLike[str]


def load_spec(source: SpecSource) -> dict[str, Any]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            text = path.read_bytes()
        except OSError as error:
            raise InvalidInput(f"spec: cannot read the file {shown(str(path))}: {error.strerror}") from error
        if not text.strip():
            raise InvalidInput(f"spec: expected a mapping of keys to values, but {shown(str(path))} is empty")
        return as_plain(parse_spec(text, is_json=path.suffix.lower() == ".json"))
    return as_plain(source)


def parse_spec(text: bytes, *, is_json: bool) -> Any:
    language, limit = ("JSON", limits.BODY_BYTES) if is_json else ("YAML", limits.YAML_BYTES)
    if len(text) > limit:
        raise TooLarge(f"spec: {len(text):,} bytes is over the limit of {limit:,} for {language}")
    try:
        return json.loads(text, object_pairs_hook=_unique_keys) if is_json else _load_yaml(text)
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        if isinstance(error, RecursionError if is_json else MaxDepthExceededError):
            raise _too_deep() from error
        raise Malformed(f"spec: not valid {language}: {_reason(error)[:400]}") from error


def _reason(error: Exception) -> str:
    """A faulty line of YAML is quoted, so that a tab or a no-break space in it shows."""
    if not isinstance(error, MarkedYAMLError):
        return " ".join(str(error).split())
    parts = []
    for words, mark in ((error.context, error.context_mark), (error.problem, error.problem_mark)):
        if words:
            line = mark and (mark.get_snippet(indent=0) or "").partition("\n")[0]
            parts.append(" ".join(words.split()) + (f" at line {mark.line + 1}, {shown(line)}" if mark else ""))
    return ": ".join(parts)


def _load_yaml(text: bytes) -> Any:
    """YAML 1.2, in which `on` and `no` are words. It is sized first: each level of `<<` merges can double the work."""
    yaml = YAML(typ="safe")
    yaml.max_depth = 2 * limits.SPEC_DEPTH

    @functools.cache
    def size(node: Any) -> int:
        if isinstance(node.value, str):
            return 1
        return 1 + sum(size(part[1] if isinstance(part, tuple) else part) for part in node.value)

    if (root := yaml.compose(text)) is None:
        return None
    _check_count(size(root))
    return yaml.constructor.construct_document(root)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {shown(key)} is given twice")
        mapping[key] = value
    return mapping


def as_plain(spec: object) -> dict[str, Any]:
    """A copy made of dicts, lists, text and numbers alone."""
    # A YAML alias is one object in many places. Each is copied once, and counted at every place.
    copies: dict[int, tuple[Any, int, object]] = {}

    def copy(value: Any, depth: int) -> tuple[Any, int]:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if value is None or isinstance(value, str | int | float):
            return value, 1
        if depth >= limits.SPEC_DEPTH:
            raise _too_deep()
        if hasattr(value, "model_dump"):
            value = value.model_dump(exclude_unset=True)
        if not isinstance(value, Mapping | list | tuple | range):
            return str(value), 1
        if id(value) not in copies:
            _check_count(len(value))
            pairs = [copy(item, depth + 1) for item in (value.values() if isinstance(value, Mapping) else value)]
            items = [item for item, _ in pairs]
            plain = dict(zip(map(str, value), items, strict=True)) if isinstance(value, Mapping) else items
            copies[id(value)] = plain, _check_count(1 + sum(count for _, count in pairs)), value
        return copies[id(value)][:2]

    plain, _ = copy(spec, 0)
    if not isinstance(plain, dict):
        raise expected("spec", "a mapping of keys to values", plain)
    return plain


def _too_deep() -> TooLarge:
    return TooLarge(f"spec: nested more than the limit of {limits.SPEC_DEPTH} levels deep")


def _check_count(values: int) -> int:
    if values > limits.SPEC_VALUES:
        raise TooLarge(f"spec: more than the limit of {limits.SPEC_VALUES:,} values")
    return values
