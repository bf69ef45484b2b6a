"""Includes and imports point one way."""

import ast
import graphlib
import re

import support

ROOT = support.TESTS.parent
BELOW = {
    "core": set(),
    "math": {"core"},
    "cpu": {"math", "core"},
    "cuda": {"math", "core"},
    "ops": {"cpu", "cuda", "math", "core"},
    "override": {"ops", "cpu", "cuda", "math", "core"},
}


def test_a_layer_includes_only_those_below_it():
    includes = [
        (layer, path, target)
        for layer in BELOW
        for path in (ROOT / "csrc" / layer).rglob("*.*")
        for target in re.findall(r'#include ["<]([\w.]+)/', path.read_text())
    ]
    assert len(includes) > 200
    for layer, path, target in includes:
        assert target not in BELOW or target in {layer, *BELOW[layer]}, path


def test_the_command_line_has_no_import_circle():
    modules = {
        f"myops.cli.{path.stem}".removesuffix(".__init__"): path
        for path in (ROOT / "myops/cli").glob("*.py")
    }
    imports = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                inner = f"{node.module}.{alias.name}"
                imports[name].add(inner if inner in modules else node.module)
    imports["myops.cli"] |= set(modules) - {"myops.cli"}  # it loads the commands by name
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= set(modules)
