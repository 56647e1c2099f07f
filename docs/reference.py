"""Prints reference.md, from the public names' signatures and docstrings."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gvf
from gvf.api.notebook.result import ReplayResult
from gvf.client import Feed, Subscription
from gvf.interface import BaseHorde

_FUNCTIONS = ("connect", "aconnect", "replay", "register_learner", "set_threads")
_CLASSES = {
    "A horde, in process or on a server": BaseHorde,
    "A horde on a server": gvf.RemoteHorde,
    "A client": gvf.Client,
    "A feed": Feed,
    "A subscription": Subscription,
    "A replay's result": ReplayResult,
}


def entry(name: str, member: Any) -> str:
    text = " ".join((inspect.getdoc(member) or "").split())
    return f"- **`{name}{_parameters(member) if callable(member) else ''}`** {text}".rstrip()


def _parameters(function: Callable[..., Any]) -> str:
    given = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in given if parameter.name != "self"]
    return str(inspect.Signature(bare))


def lines() -> Iterator[str]:
    yield "# Python reference\n\nMade from the docstrings by `make reference`. [Python](python.md) has examples.\n"
    yield entry("gvf.Horde", gvf.Horde)
    yield entry("gvf.Horde.load", gvf.Horde.load)
    yield from (entry(f"gvf.{name}", getattr(gvf, name)) for name in _FUNCTIONS)
    for title, owner in _CLASSES.items():
        yield f"\n## {title}\n\n{' '.join((inspect.getdoc(owner) or '').split())}\n"
        shown = dir(BaseHorde) if owner is gvf.RemoteHorde else ()
        yield from (entry(name, member) for name, member in vars(owner).items() if name[0] != "_" and name not in shown)


if __name__ == "__main__":
    print("\n".join(lines()))
