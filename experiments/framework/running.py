"""Finds experiments, and runs one."""

import importlib
import pkgutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import experiments
from experiments.framework import reports
from experiments.framework.results import Result, Settings

Experiment = Callable[[Settings], Result]


class Outcome(NamedTuple):
    title: str
    summary: str
    faults: list[str]
    seconds: float


def find_experiments() -> dict[str, Experiment]:
    names = [module.name for module in pkgutil.iter_modules(experiments.__path__) if module.name != "__main__"]
    modules = {name: importlib.import_module(f"experiments.{name}") for name in names}
    return {name: module.run for name, module in modules.items() if hasattr(module, "run")}


def run_experiment(name: str, experiment: Experiment, settings: Settings, out: Path) -> Outcome:
    """Writes NAME.md and NAME.png."""
    started = time.process_time()
    result = experiment(settings)
    if settings.quick:
        result = replace(result, method=f"**A quick run: only its exact claims mean anything.** {result.method}")
    out.mkdir(parents=True, exist_ok=True)
    result.figure.savefig(out / f"{name}.png", dpi=100)
    (out / f"{name}.md").write_text(reports.report(name, result), encoding="utf-8")
    return Outcome(result.title, reports.summary(result), result.faults(), time.process_time() - started)
