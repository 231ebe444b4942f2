import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_package_list_names_every_package_in_the_tree():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]

    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for package, folder in setup["package-dir"].items()
        for path in (ROOT / folder).rglob("*.py")
    }

    assert sorted(found) == setup["packages"]
