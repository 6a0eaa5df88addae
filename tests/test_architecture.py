"""The layout in docs/architecture.md: imports point down, and every folder says what it is for."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the top down. A module belongs to the longest name that it starts with, so a package's own name stands for its
# loose modules. Names that share a row may not import each other.
LAYERS = [
    ["cli"],
    ["glsnet_tf"],
    ["glsnet_tf.analysis"],
    ["glsnet_tf.fewshot"],
    ["glsnet_tf.networks"],
    ["glsnet_tf.features", "glsnet_tf.decision"],
    ["glsnet_tf.imitation"],
    ["glsnet_tf.embedders"],
    ["glsnet_tf.inputs"],
    ["ganash_tf"],
    ["ganash_tf.carriers"],
    ["ganash_tf.channels"],
    ["ganash_tf.gan", "ganash_tf.baluja"],
    ["ganash_tf.coding"],
    ["ganash_tf.envelope", "ganash_tf.shipped"],
    ["pipelines.commands"],
    ["pipelines"],
    ["pipelines.train"],
    ["pipelines.runs"],
    ["pipelines.costs"],
    ["pipelines.measure"],
    ["pipelines.data"],
    ["pipelines.io"],
    ["pipelines.parallel"],
    ["pipelines.blas", "pipelines.compiling", "pipelines.forking", "pipelines.memory"],
    ["pipelines.terminal", "pipelines.errors", "pipelines.arrays"],
]
DEPTHS = {name: depth for depth, row in enumerate(LAYERS) for name in row}
PACKAGES = ["glsnet_tf", "ganash_tf", "pipelines"]
SOURCES = [ROOT / "cli.py", *(path for package in PACKAGES for path in sorted((ROOT / package).rglob("*.py")))]
FOLDERS = sorted({path.parent for path in SOURCES} - {ROOT})


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def layer_of(module):
    return max((name for name in DEPTHS if f"{module}.".startswith(f"{name}.")), key=len, default=None)


def imports_of(path):
    """Full dotted names, including imports inside functions and those for type checking."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", DEPTHS)
def test_imports_point_down(layer):
    paths = [path for path in SOURCES if layer_of(module_of(path)) == layer]
    assert paths
    wrong = [
        f"{module_of(path)} imports {name}"
        for path in paths
        for name in imports_of(path)
        if layer_of(name) not in (None, layer) and DEPTHS[layer_of(name)] <= DEPTHS[layer]
    ]
    assert wrong == []


def test_every_folder_has_a_layer_and_states_its_job():
    assert [folder for folder in FOLDERS if folder.parent.name in PACKAGES and module_of(folder) not in DEPTHS] == []
    assert all(ast.get_docstring(ast.parse((folder / "__init__.py").read_text("utf-8"))) for folder in FOLDERS)


@pytest.mark.parametrize(
    ("library", "home"), [("tensorflow", "pipelines.train."), ("torch", "pipelines.train.backend.on_torch")]
)
def test_backends_stay_in_their_place(library, home):
    users = [module_of(path) for path in SOURCES if any(name.split(".")[0] == library for name in imports_of(path))]
    assert users
    assert [module for module in users if not module.startswith(home)] == []
