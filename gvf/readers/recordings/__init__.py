"""Robots' recordings: messages on topics, joined into rows on the ticks of one clock."""

import re
from pathlib import Path

# A ROS 1 recorder calls its file NAME.bag.active until it closes it. A ROS 2 recorder may compress each whole file.
ROS1_FILE = re.compile(r".*\.bag(\.active)?", re.IGNORECASE)
ROS2_FILE = re.compile(r".*\.(?P<format>db3|mcap)(\.zstd)?", re.IGNORECASE)


def is_recording(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() or any(ROS2_FILE.fullmatch(file.name) for file in path.iterdir())
    return bool(ROS1_FILE.fullmatch(path.name) or ROS2_FILE.fullmatch(path.name)) or path.suffix.lower() == ".ulg"
