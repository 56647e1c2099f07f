"""Which files of a folder are a ROS 2 bag, and in what order."""

import re
from pathlib import Path, PureWindowsPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gvf.errors import InvalidInput, shown
from gvf.readers.recordings import ROS2_FILE


def bag_files(folder: Path, notes: list[str]) -> list[Path]:
    """Topics are taken from the files themselves, with which metadata.yaml may disagree."""
    # `ros2 bag play` leaves an unpacked file beside each compressed one, and a killed recorder half a compressed one.
    found = {_unpacked(file.name): file for file in sorted(folder.iterdir(), reverse=True) if _is_stored(file)}
    metadata = folder / "metadata.yaml"
    if not (metadata.exists() and metadata.stat().st_size):  # A recorder writes it last.
        return _splits(folder, found)
    try:
        paths = YAML(typ="safe").load(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = [PureWindowsPath(path).name for path in paths]  # That splits at either kind of slash.
    except (YAMLError, LookupError, TypeError):
        raise InvalidInput(f"{metadata}: it does not list a ROS 2 bag's files; move it away to read them all") from None
    if missing := [name for name in listed if _unpacked(name) not in found]:
        raise InvalidInput(
            f"{metadata}: it lists {shown(missing[0])}, but the folder has no such .db3 or .mcap file. "
            "Bring that back, or move metadata.yaml away to read the files that are there"
        )
    files = [folder / name if (folder / name).exists() else found[_unpacked(name)] for name in listed]
    if others := sorted(found.keys() - set(map(_unpacked, listed))):
        notes.append(f"metadata.yaml does not list {shown(others)}, so that is not read.")
    return files


def _splits(folder: Path, found: dict[str, Path]) -> list[Path]:
    """A recorder numbers its files NAME_0, NAME_1, …."""
    if not found:
        raise InvalidInput(f"{folder}: it has no .db3 or .mcap file")
    if len({re.sub(r"_\d+(\.\w+)$", r"\1", name) for name in found}) > 1:
        raise InvalidInput(f"{folder}: expected the files of one bag, got {shown(sorted(found))}; give one of them")
    return [found[name] for name in sorted(found, key=lambda name: (len(name), name))]


def _is_stored(file: Path) -> bool:
    """macOS puts a hidden `._NAME` beside each file that it copies to a memory stick."""
    return bool(ROS2_FILE.fullmatch(file.name)) and not file.name.startswith("._")


def _unpacked(name: str) -> str:
    return name.removesuffix(".zstd")
