"""Turning a Matplotlib drawing into SVG that can sit inside any page."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The stylesheet has the same colours. The series stay apart for readers with any common colour blindness.
INK, MUTED, RULE = "#17212e", "#566273", "#dde2e9"
BLUE, ORANGE, GREY, RED = "#1d5a9e", "#d9730d", "#7d8896", "#b3261e"
SERIES = (BLUE, ORANGE, "#00876c", "#a5509f", "#4fa8dc", INK)

# One SVG unit is one pixel on a phone, so text is legible there and a little larger on a desktop.
SIZE = (360.0, 290.0)
WIDEST_TO_SHRINK = 460

_POINTS_PER_INCH = 72
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 11,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 2,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 10.5,
    "xtick.color": MUTED,
    "xtick.major.size": 0,
    "xtick.major.pad": 7,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
    "ytick.major.pad": 6,
}
# Matplotlib's settings are global to the process, so only one thread may draw at a time.
_DRAWING = threading.Lock()


def draw_svg(
    title: str, draw: Callable[["Axes"], None], size: tuple[float, float] = SIZE, *, matrix: bool = False
) -> Markup:
    """Return the SVG of `draw` on new axes. With `matrix`, the axes fill `size`, with labels outside."""
    from matplotlib import style
    from matplotlib.figure import Figure

    written = io.StringIO()
    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib's font only measures the text. The browser draws it, in any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        inches = (size[0] / _POINTS_PER_INCH, size[1] / _POINTS_PER_INCH)
        figure = Figure(inches, layout=None if matrix else "constrained")
        draw(figure.add_axes((0, 0, 1, 1)) if matrix else figure.add_subplot())
        figure.savefig(written, format="svg", bbox_inches="tight" if matrix else None, pad_inches=0.04)
    return _inline(written.getvalue(), printable(title), matrix)


def printable(text: str, longest: int | None = None) -> str:
    """Return one XML-safe line. Long text is cut in the middle, as names often differ only at their ends."""
    line = "".join(character if character.isprintable() else " " for character in text)
    if longest is None or len(line) <= longest:
        return line
    tail = (longest - 1) // 2
    return f"{line[: longest - 1 - tail]}…{line[-tail:]}"


def _inline(document: str, title: str, matrix: bool) -> Markup:
    """Rewrite Matplotlib's SVG for embedding in a page.

    Ids are removed because they would clash between plots, and inline styles because the content security
    policy blocks them.
    """
    drawn = ElementTree.fromstring(document)
    box = drawn.attrib["viewBox"]
    width, height = (round(float(length)) for length in box.split()[2:])
    kind = "chart" if not matrix else "matrix wide" if width > WIDEST_TO_SHRINK else "matrix"
    svg = ElementTree.Element(
        "svg",
        {"class": f"plot {kind}", "viewBox": box, "role": "img", "aria-label": title},
        width=str(width),
        height=str(height),
    )
    svg.set("stroke-linejoin", "round")
    ElementTree.SubElement(svg, "title").text = title
    shapes = {f"#{shape.get('id')}": shape for shape in drawn.iterfind(".//{*}defs/{*}path")}
    _copy_marks(drawn, svg, shapes)
    return Markup(ElementTree.tostring(svg, encoding="unicode"))


def _copy_marks(
    group: ElementTree.Element, svg: ElementTree.Element, shapes: dict[str, ElementTree.Element]
) -> None:
    """Copy the paths and text into `svg`. Clip paths are dropped, so a plot must stay within its limits."""
    for mark in group:
        tag = mark.tag.rpartition("}")[2]
        if tag == "g":
            _copy_marks(mark, svg, shapes)
        elif tag == "use":
            shape = shapes[mark.attrib["{http://www.w3.org/1999/xlink}href"]]
            moved = f"translate({mark.get('x', 0)} {mark.get('y', 0)})"
            ElementTree.SubElement(svg, "path", _attributes(shape) | _attributes(mark), transform=moved)
        elif tag in ("path", "text"):
            ElementTree.SubElement(svg, tag, _attributes(mark)).text = mark.text


def _attributes(mark: ElementTree.Element) -> dict[str, str]:
    placing = ("x", "y", "transform") if mark.tag.endswith("text") else ("d",)
    attributes = {name: " ".join(mark.attrib[name].split()) for name in placing if name in mark.attrib}
    attributes |= dict(rule.split(": ", 1) for rule in mark.get("style", "").split("; ") if rule)
    attributes.pop("font-family", None)  # The page's own font is inherited.
    return attributes
