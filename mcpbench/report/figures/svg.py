"""Draw a matplotlib figure in the page's style, as inline SVG that is the same on every run."""

import hashlib
import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

INK, MUTED, RULE, FAINT = "#1c2430", "#5b6675", "#e3e7ec", "#b9c1cb"
# Okabe and Ito's colours, without the yellow, which does not show on white. Markers repeat the distinction in print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b8608f", "#b97f00", "#3d9bd1", "#1c2430")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, so it can be searched and any script shows
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.facecolor": "none",
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titley": 1.0,  # placing a title automatically measures every tick again
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": RULE,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
}
_LOCK = threading.Lock()  # matplotlib's settings are global, and two runs may share a process


def figure_svg(draw: Callable[[Figure], None], description: str, size: tuple[float, float] = (5.6, 3.2)) -> Markup:
    """Call `draw` on a new figure of `size` inches. `description` is for screen readers, and unique in its page."""
    salt = hashlib.sha256(description.encode()).hexdigest()[:8]
    buffer = io.StringIO()
    with _LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        # Start from the defaults, so that the user's own matplotlibrc does not show.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": salt})
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=size, frameon=False)
        draw(figure)
        FigureCanvasSVG(figure).print_svg(buffer)
    text = buffer.getvalue()
    body = re.sub(r"<[^>]+>", _slim, text[text.index("</defs>") + len("</defs>") :])  # the first defs is a global style
    start = Markup('<svg class="chart" role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">')
    return start.format(description, size[0] * 72, size[1] * 72) + Markup(re.sub(r">\n\s*<", "><", body).strip())


def _slim(tag: re.Match[str]) -> str:
    """Drop what the page does not need from one tag. Users' text lies between tags and is never touched."""
    text = re.sub(r'^<g id="[^"]*"', "<g", tag[0])  # these ids would repeat from figure to figure
    text = re.sub(r"font-family: [^;\"]*;? ?", "", text).replace("xlink:href", "href")
    return re.sub(r"(\.\d\d)\d+", r"\1", re.sub(r"\s+", " ", text))
