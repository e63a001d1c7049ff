"""The Python packages form layers, and each of a few things is done in one place."""

import ast
import re
from graphlib import TopologicalSorter

from devtools.paths import CHECKOUT

# Each may import only from the rows above its own.
LAYERS = [
    "errors text units arrays drafts limits rooted",
    "selection trace",
    "symbols",
    "query recorder",
    "retention",
    "exports launch",
    "reports control devices",
    "page tui",
    "cli __init__",
    "__main__",
]
LEVEL = {package: level for level, row in enumerate(LAYERS) for package in row.split()}
SOURCES = {
    ".".join(path.relative_to(CHECKOUT).with_suffix("").parts): ast.parse(path.read_text())
    for path in sorted((CHECKOUT / "mixedtrace").rglob("*.py"))
}


def module_named(name):
    """The module that has a dotted name, such as `mixedtrace.query.View`; None if it is not ours."""
    while name:
        for module in (name, f"{name}.__init__"):
            if module in SOURCES:
                return module
        name = name.rpartition(".")[0]
    return None


def imports(nodes):
    """The modules that these statements import, also by giving `import_module` a name."""
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names += [part.value for part in ast.walk(node.args[0]) if isinstance(part, ast.Constant)]
    return set(filter(None, map(module_named, names)))


def package(module):
    return module.split(".")[1]


def test_every_package_has_a_layer():
    assert set(map(package, SOURCES)) == set(LEVEL)


def test_imports_point_only_to_lower_layers_even_inside_functions():
    wrong = [
        f"{module} imports {imported}"
        for module, source in SOURCES.items()
        for imported in imports(ast.walk(source))
        if package(imported) != package(module) and LEVEL[package(imported)] >= LEVEL[package(module)]
    ]
    assert not wrong


def test_no_modules_need_each_other_to_load():
    graph = {module: imports(source.body) - {module} for module, source in SOURCES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(SOURCES)


def test_imports_are_found_wherever_they_are():
    source = ast.parse(
        "import os, mixedtrace.errors\n"
        "def later(name):\n"
        "    from mixedtrace.cli import main\n"
        "    import_module(f'mixedtrace.exports.{name}')\n"
    )
    expected = {"mixedtrace.errors", "mixedtrace.cli.main", "mixedtrace.exports.__init__"}
    assert imports(ast.walk(source)) == expected


def test_files_are_renamed_into_place_by_one_module():
    def renames(node):
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return False
        is_of_a_path = len(node.args) == 1 and not node.keywords  # A string's `replace` takes two.
        return node.func.attr in ("replace", "rename") and (
            is_of_a_path or ast.unparse(node.func.value) == "os"
        )

    found = {module for module, source in SOURCES.items() if any(map(renames, ast.walk(source)))}
    # `launch.output` moves a trace that the recorder has written.
    assert found == {"mixedtrace.drafts", "mixedtrace.launch.output"}


def test_report_documents_have_types():
    """With `Any` or `object` for its values, mypy cannot check a document's keys."""
    loose = [
        module
        for module, source in SOURCES.items()
        if package(module) in ("reports", "page") and re.search(r"\bAny\b|str, object\]", ast.unparse(source))
    ]
    assert not loose
