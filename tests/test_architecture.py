import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "glsnet_tf", "ganash_tf", "pipelines"]


@pytest.mark.parametrize("package", LAYERS[1:])
def test_imports_point_down(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {(getattr(node, "module", None) or alias.name).split(".")[0] for alias in node.names}
    assert package in imported
    assert not imported & set(LAYERS[: LAYERS.index(package)])
