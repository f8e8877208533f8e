"""What every figure shares: colours, fonts, ellipses, and keeping users' text as text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from ...em.core.arrays import Array
from ..core.text import printable, shortened

WIDTH = 7.6
INK, GREY = "#222222", "#999999"
# Okabe and Ito's colour-blind-safe set, then Paul Tol's muted one.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933"),
    *("#882255", "#44AA99", "#DDCC77", "#117733", "#AA4499", "#661100", "#555555"),
)
_EAST_ASIAN_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "IPAexGothic")
# No dates or versions, so that a seed gives the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None, "Creator": None}},
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 3}},
}


def colours(n: int) -> list[str]:
    return [_COLOURS[k % len(_COLOURS)] for k in range(n)]


def palette_of(n_components: int) -> Array:
    """To be indexed by labels. Noise comes last, so -1 is grey."""
    return np.array([*colours(n_components), GREY])


def literal(text: Any, most: int = 28) -> str:
    """A user's text, shortened, and safe from matplotlib's mathematics."""
    return shortened(printable(" ".join(str(text).split())), most).replace("$", r"\$")


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _EAST_ASIAN_FONTS if name in installed)]


@contextmanager
def house_style() -> Iterator[None]:
    settings: Any = {
        "font.family": _fonts(),
        "font.size": 10,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "legend.fontsize": 9,
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "mixlens",
    }
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        warnings.filterwarnings("ignore", message="Dataset.to_array")  # from inside ArviZ
        yield


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


def panels(count: int, per_row: int, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    per_row = min(per_row, count)
    n_rows = -(-count // per_row)
    figure = Picture(figsize=(WIDTH, height * n_rows + 0.5), layout="constrained")
    axes = list(figure.subplots(n_rows, per_row, squeeze=False, **options).ravel())
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def key(figure: Figure, n_components: int, *others: tuple[str, dict[str, Any]]) -> None:
    """A legend under the figure: the components' colours, then other named line styles."""
    word = "component " if n_components <= 4 else ""
    entries = [(f"{word}{k}", {"color": c, "lw": 5}) for k, c in enumerate(colours(n_components))]
    entries += others
    handles = [Line2D([], [], **{"color": INK, **style}) for _, style in entries]
    columns = -(-len(entries) // (1 + (sum(len(name) + 7 for name, _ in entries) - 1) // 105))
    figure.legend(handles, [name for name, _ in entries], loc="outside lower center", ncols=columns)


def outlines(means: Array, covariances: Array, nu: Array) -> Array:
    """Ellipses (..., point, 2) that hold 90% of two-column normal or t densities."""
    angles = np.linspace(0, 2 * np.pi, 72)
    nu = np.minimum(nu, 1e9)[..., None, None]
    circles = np.sqrt(nu * np.expm1(-2 * np.log(0.1) / nu)) * [np.cos(angles), np.sin(angles)]
    return means[..., None, :] + (np.linalg.cholesky(covariances) @ circles).mT


@cache
def _drawable() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def render(drawn: Any) -> tuple[bytes, str]:
    """A figure's bytes and format. Scripts that matplotlib's font lacks are left to the viewer."""
    figure = drawn if isinstance(drawn, Figure) else drawn.viz["figure"].item()
    characters = {ord(c) for text in figure.findobj(Text) for c in text.get_text() if c != "\n"}
    kind, buffer = "png" if characters <= _drawable() else "svg", io.BytesIO()
    with house_style():
        figure.savefig(buffer, format=kind, dpi=130, **_SAVING[kind])
    if figure.canvas.manager is not None:
        from matplotlib import pyplot

        pyplot.close(figure)
    return buffer.getvalue(), kind
