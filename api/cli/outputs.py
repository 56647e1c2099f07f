"""The files that a command writes: never over its input, and whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gvf.errors import InvalidInput

_PARTS_OF_A_FOLDER = (".yaml", ".db3", ".mcap", ".zstd", ".parquet")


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
        if target.suffix in _PARTS_OF_A_FOLDER and target.exists() and _is_recorded_in(target, other):
            raise InvalidInput(f"{field} is part of {name}, which would be overwritten; give another name")


def _is_recorded_in(file: Path, folder: Path) -> bool:
    return (
        folder.is_dir()
        and file.is_relative_to(folder.resolve())
        and (file.suffix != ".yaml" or file.stem == "metadata")
    )
