"""What client/pyproject.toml packs is all that the client needs. tests/install installs and runs it."""

import ast
import sys
import tomllib

from tests.support import ROOT

WHOLE, ALONE = (tomllib.loads((ROOT / part / "pyproject.toml").read_text()) for part in (".", "client"))


def test_both_have_one_name_and_version():
    whole, alone = WHOLE["project"], ALONE["project"]
    assert (alone["name"], alone["version"]) == (whole["name"], whole["version"] + "+client")


def test_it_imports_only_what_is_packed_or_depended_on():
    packed = [ROOT / path for path in ALONE["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].values()]
    files = [
        file for path in packed for file in (path.glob("*.py") if path.is_dir() else [path]) if file.suffix == ".py"
    ]
    own = {".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for file in files}
    others = {
        *sys.stdlib_module_names,
        *(need.split(">")[0].split(".")[0] for need in ALONE["project"]["dependencies"]),
    }
    imported = set()
    for node in (node for file in files for node in ast.parse(file.read_text(), feature_version=(3, 10)).body):
        if isinstance(node, ast.Import) or getattr(node, "module", None) == "gvf":
            imported |= {("gvf." if hasattr(node, "module") else "") + alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    assert {"gvf.wire", "httpx"} < imported
    assert [name for name in imported - own if name.split(".")[0] not in others] == []
