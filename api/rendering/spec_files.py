"""The specs that `gvf init` and `gvf tune` write."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML


def write(path: Path, spec: Any, yaml_text: str | None = None) -> None:
    """In the language that the file's name promises."""
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(spec, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    elif yaml_text:
        path.write_text(yaml_text, encoding="utf-8")
    else:
        yaml = YAML(typ="safe")
        yaml.sort_base_mapping_type_on_output, yaml.width = False, 120  # type: ignore[assignment]
        yaml.dump(spec, path)
