"""Imports point one way, as docs/architecture.md says."""

import ast
import graphlib
from pathlib import Path

import gsn_pymc

PACKAGE = Path(gsn_pymc.__file__).parent
ORDER = [
    *("exceptions", "codegen", "jit", "threads", "progress", "parallel", "series", "data"),
    *("seeds", "model", "search", "stats", "results", "sampling", "comparison", "plots", "pymc"),
    *("datasets", "analysis", "cli"),
]


def imports(eager_only):
    found = {}
    for path in PACKAGE.rglob("*.py"):
        tree, names = ast.parse(path.read_text()), set()
        for node in tree.body if eager_only else ast.walk(tree):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        found[".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)] = names
    return found


def test_there_is_no_cycle():
    graph = imports(eager_only=False)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


def test_imports_point_up_the_list_and_only_one_folder_has_pymc():
    for module, names in imports(eager_only=True).items():
        own = module.split(".")[1]
        for first, *rest in (name.split(".") for name in names):
            assert own == "pymc" or first not in ("pymc", "pytensor"), module
            if first == "gsn_pymc" and rest:
                assert ORDER.index(rest[0]) <= ORDER.index(own), (module, rest)
