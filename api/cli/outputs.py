"""The files that a command writes: never over its input, and whole or not at all."""

import csv
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from gvf.errors import InvalidInput


@contextmanager
def drafts(outputs: Mapping[str, Path | None], inputs: Mapping[str, Path | None]) -> Iterator[dict[str, Path]]:
    """For each flag that was given, a path to write to. They take their real names if the block ends well."""
    others = {name: Path(path) for name, path in inputs.items() if path}
    targets = {flag: Path(os.path.realpath(path)) for flag, path in outputs.items() if path}
    with ExitStack() as stack:
        paths = {}
        for flag, target in targets.items():
            _check(f"{flag}: {outputs[flag]}", target, others)
            others[f"the file of {flag}"] = target
            try:
                folder = stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent, prefix=".gvf-"))
            except OSError as error:
                raise InvalidInput(f"{flag}: cannot write in {target.parent}: {error.strerror}") from error
            paths[flag] = Path(folder) / target.name
        yield paths
        for flag, path in paths.items():
            if targets[flag].exists():
                shutil.copymode(targets[flag], path)
            path.replace(targets[flag])


def _check(field: str, target: Path, others: Mapping[str, Path]) -> None:
    if target.exists() and not target.is_file():
        raise InvalidInput(f"{field} is a folder or a device; expected a file's name")
    for name, other in others.items():
        if target == other or (target.exists() and other.exists() and target.samefile(other)):
            raise InvalidInput(f"{field} is {name}, which would be overwritten; give another name")


@contextmanager
def predictions_csv(path: Path, names: Sequence[str]) -> Iterator[Callable[[Any], None]]:
    """Gives a function that writes an array of rows. A prediction that is not a number is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        # A spreadsheet would run a name that starts like a formula. Quotes keep one with a `;` in one cell.
        header = [f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name for name in names]
        quoting = csv.QUOTE_ALL if any(";" in name for name in names) else csv.QUOTE_MINIMAL
        csv.writer(file, lineterminator="\n", quoting=quoting).writerow(header)  # type: ignore[arg-type]
        writer = csv.writer(file, lineterminator="\n")
        yield lambda rows: writer.writerows([v if v == v else None for v in row] for row in rows.tolist())
