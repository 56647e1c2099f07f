"""Robots' recordings: messages on topics, joined into rows on the ticks of one clock."""

from pathlib import Path


def is_recording(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() or any(path.glob("*.db3")) or any(path.glob("*.mcap"))
    return path.suffix.lower() in (".bag", ".db3", ".mcap", ".ulg")
