"""The manual's examples run, and its reference pages leave nothing out."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from svmq.cli.main import app
from svmq.host.settings import Settings
from tests.support.data import defaults, loans, save

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def table_rows(text, start):
    return re.findall(rf"^\| ({start}.*?) \| (.*) \|$", text, re.MULTILINE)


def shapes(routes):
    """Without their queries, or the names of their parameters."""
    return {re.sub(r"{\w+}", "{}", route.partition("?")[0]) for route in routes}


def command_lines(text):
    lines = (line.strip() for line in text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"svmq [a-z]", line)]


def commands(group=None, path=()):
    group = group or typer.main.get_command(app)
    for name, command in group.commands.items():
        yield from (
            commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]
        )


def test_the_guides_can_be_followed_from_first_to_last(svmq, site, monkeypatch):
    site.start_worker()
    monkeypatch.setenv("SVMQ_HOME", str(site.settings["home"]))
    for seed, name in enumerate(("loans", "tonight", "last-quarter")):
        frame = loans(300, seed).rename(columns={"id": "ID", "outcome": "default"})
        save(frame.assign(ID=[f"L{row:04}" for row in range(300)]), f"{name}.csv")

    for text in map(page, ("quickstart.md", "search.md", "nightly.md", "service.md")):
        lines = command_lines("".join(examples(text, "sh")))
        assert lines
        for arguments in lines:
            svmq(*arguments)
        for program in examples(text, "python"):
            exec(program, {})

    assert all(Path(name).exists() for name in ("scores.csv", "credit.html", "review.html", "credit.json"))


def test_the_regression_page_can_be_followed(svmq, site, monkeypatch):
    site.start_worker()
    monkeypatch.setenv("SVMQ_HOME", str(site.settings["home"]))
    for seed, name in ((0, "defaults"), (1, "book"), (1, "recovered")):
        frame = defaults(300, seed).rename(columns={"ltv": "LTV", "region": "purpose"})
        save(
            frame[["LTV", "purpose", "lgd"]].assign(ID=[f"L{1800 + row}" for row in range(300)]),
            f"{name}.csv",
        )

    printed = "".join(svmq(*line) for line in command_lines("".join(examples(page("regression.md"), "sh"))))

    assert "Version 1 passes both tests." in printed
    assert "lgd:2 is now the champion" in printed
    assert Path("lgd.sql").exists()


def test_the_estimators_example_runs(capsys):
    exec(examples(page("solver.md"), "python")[-1], {})

    classified, predicted = capsys.readouterr().out.splitlines()
    assert classified.endswith("True")
    assert len(predicted.strip("[ ]").split()) == 3


def test_the_python_pages_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = loans(300).rename(columns={"id": "ID", "outcome": "default"})
    save(frame, "loans.csv")

    model, scorecard, _ = examples(page("python.md"), "python")

    exec(model, names := {})
    assert capsys.readouterr().out.endswith("True\n")
    with pytest.warns(UserWarning, match="Bins were set before validation"):
        exec(scorecard, names)
    assert "up to 0.4" in capsys.readouterr().out


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_command_shown_exists_with_its_options_and_every_link_leads_somewhere(path):
    text, known = path.read_text().replace("\\\n", " "), dict(commands())
    shown = "\n".join([*re.findall(r"^    svmq .*", text, re.MULTILINE), *examples(text, "sh")])

    for arguments in command_lines(shown):
        command = known.get(tuple(arguments[:2])) or known[arguments[0],]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in arguments if re.match("--?[A-Za-z]", word)} <= options, arguments
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }


def test_the_solvers_page_names_files_that_exist():
    named = re.findall(r"`([\w/]+\.py)`", page("solver.md"))
    folders = ROOT, ROOT / "core/parts/kernel"

    assert named
    assert [name for name in named if not any((folder / name).exists() for folder in folders)] == []


def test_the_reference_names_every_command_and_no_other():
    """A row names whole commands, or a group in its first cell and the group's commands in its second."""
    known, named = {path for path, _ in commands()}, set()
    groups = {path[0] for path in known if len(path) > 1}

    for first, second in table_rows(page("commands.md"), "`svmq "):
        for name in re.findall(r"`svmq ([a-z-]+)", first):
            members = re.findall(r"`([a-z][a-z-]*)`", second)
            named |= {(name, member) for member in members} if name in groups else {(name,)}

    assert named == known


def test_the_reference_names_every_setting_and_no_other():
    assert set(re.findall(r"SVMQ_(\w+)", page("settings.md"))) == {
        *map(str.upper, Settings.model_fields),
        "API_KEY_FILE",
        "CONNECTION_DW",
    }


def test_the_reference_names_every_route_and_no_other(http):
    """A row names routes in its first cell, and may list more as "Under `/{id}`: ..." or "Under it: ..."."""
    named, stems = set(), set()

    for first, second in table_rows(page("http.md"), "`/"):
        routes = re.findall(r"`(/[^`]*)`", first)
        named.update(routes)
        for stem, endings in re.findall(r"Under (?:it|`(/[^`]+)`): ((?:`[^`]+`(?:, )?)+)", second):
            stems.add(routes[0] + stem)
            named.update(f"{routes[0]}{stem}/{ending}" for ending in re.findall(r"`([^`]+)`", endings))

    known = shapes(http.get("/openapi.json").json()["paths"])
    assert known - shapes(named | stems) == set()
    assert shapes(named) - known == set()
