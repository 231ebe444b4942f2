"""What the source imports, at the top of a file or inside a function."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

NEEDED_BUT_NOT_IMPORTED = {
    "fastapi-offline": "It holds the files of Swagger UI, so that /docs needs no network.",
    "httptools": "Uvicorn parses HTTP with it if it is there, which is faster.",
    "python-multipart": "Starlette reads the dashboard's forms with it.",
    "tzdata": "Schedules need time zones, which a slim image lacks.",
}
EXTRAS = ("delta", "onnx", "s3")
IMPORTED_BUT_NOT_NEEDED = {
    "pandas": "Only for annotations: a caller who wants a data frame has it.",
    "polars": "An estimator answers with a Polars frame only when it was given one.",
}


def names(*groups):
    return {canonicalize_name(Requirement(line).name) for group in groups for line in group}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("svmq", include_external_packages=True, cache_dir=None)


def test_no_files_import_each_other_in_a_circle(graph):
    circles = [
        " -> ".join([module, *way_back])
        for module in sorted(graph.modules)
        for imported in graph.find_modules_directly_imported_by(module)
        if (way_back := graph.find_shortest_chain(imported, module))
    ]

    assert "svmq.core.errors" in graph.modules, "The folders behind the links were not read."
    assert circles == []


def test_what_the_benchmarks_import_from_this_project_exists():
    """Only these imports are run, because the benchmarks' own libraries may not be installed."""
    statements = {
        ast.unparse(node)
        for script in (ROOT / "benchmarks").rglob("*.py")
        for node in ast.walk(ast.parse(script.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("svmq", "benchmarks", "tests"))
    }

    assert statements
    for statement in statements:
        exec(statement, {})


def test_the_declared_dependencies_are_the_imported_libraries_or_have_a_reason(graph):
    libraries = {module.partition(".")[0] for module in graph.modules} - {"svmq", *sys.stdlib_module_names}
    providers = packages_distributions()
    imported = names(*(providers.get(library, [library]) for library in libraries))
    declared = names(PROJECT["dependencies"], *(PROJECT["optional-dependencies"][extra] for extra in EXTRAS))

    assert imported - declared == set(IMPORTED_BUT_NOT_NEEDED)
    assert declared - imported == set(NEEDED_BUT_NOT_IMPORTED)


def test_every_declared_dependency_is_pinned_at_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line.partition(" ;")[0].split("==") for line in lines if not line.startswith("#")]

    for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            versions = [version for name, version in pins if name == canonicalize_name(requirement.name)]
            assert versions, requirement
            assert all(version in requirement.specifier for version in versions), requirement
