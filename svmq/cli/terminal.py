"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

T = TypeVar("T")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STATE_STYLES = {"succeeded": "green", "running": "cyan", "held": "yellow", "failed": "red", "dead": "red"}
PIPED_WIDTH = 200


class Styled(NamedTuple):
    """A value in a printed table that has a colour of its own."""

    text: str
    style: str


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    # Users' text stays text: it is never read as markup.
    result = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not result.is_terminal:
        result.width = PIPED_WIDTH
    return result


def plain(value: object) -> str:
    """Return a value as text that cannot move the cursor or recolour the terminal."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else _CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(value))


def say(message: str, style: str = "") -> None:
    """Print a message on standard error."""
    console(stderr=True).print(plain(message), style=style, soft_wrap=True)


def show(line: str = "", style: str = "") -> None:
    """Print a line of the result on standard output."""
    console().print(plain(line), style=style, soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(
        *(Column(plain(h), overflow="fold") for h in headers),
        box=None,
        pad_edge=False,
        show_header=any(headers),
    )
    for row in rows:
        grid.add_row(*(Text(*_styled(cell)) for cell in row))
    return grid


def _styled(cell: object) -> Styled:
    if isinstance(cell, Styled):
        return Styled(plain(cell.text), cell.style)
    return Styled(plain(cell), _STATE_STYLES.get(str(cell), ""))


def show_grid(grid: "Table") -> None:
    with console().capture() as drawn:
        console().print(grid)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), flush=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str = "") -> None:
    grid = table(headers, rows)
    if grid.row_count:
        show_grid(grid)
    elif if_empty:
        say(if_empty)


def show_facts(facts: dict[str, object]) -> None:
    show_table(["", ""], [(name, value) for name, value in facts.items() if value not in (None, "")])


def emit(value: T, as_json: bool, for_people: Callable[[T], Any]) -> None:
    """Print a command's answer, as JSON or through `for_people`."""
    if as_json:
        print(json.dumps(value, indent=2), flush=True)
    else:
        for_people(value)


def local_time(moment: datetime | str | None) -> str:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else ""
