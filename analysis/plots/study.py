"""Figures of the iris study: its PyMC model, the three fits, and the labellings that tie."""

from itertools import permutations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..results.result import Result
from .data_space import View
from .style import INK, colours, key, literal, panels


def _heights(graph: pd.DataFrame) -> dict[str, int]:
    """How many arrows lie between each variable and the data. Parents come before children."""
    heights = dict.fromkeys(graph["variable"], 0)
    for line in graph[::-1].itertuples():
        for parent in str(line.parents).split():
            heights[parent] = max(heights[parent], heights[str(line.variable)] + 1)
    return heights


def model(result: Result) -> Figure:
    graph = result.tables["pymc_model"].fillna({"parents": ""})
    heights, boxes = _heights(graph), {}
    places: dict[str, tuple[float, int]] = {}
    children = {p: line.variable for line in graph.itertuples() for p in str(line.parents).split()}
    for height in sorted(set(heights.values())):
        level = [name for name in heights if heights[name] == height]
        for i, name in enumerate(level):
            above_child = len(level) == 1 and name in children
            across = places[children[name]][0] if above_child else (i + 0.5) / len(level)
            places[name] = across, height

    figure, (ax,) = panels(1, 1, 1.0 * max(heights.values()) + 0.8)
    for line in graph.itertuples():
        style = {
            "boxstyle": "round,pad=0.6",
            "ec": INK,
            "fc": "#dddddd" if line.observed else "white",
        }
        text = f"{line.variable} ({line.shape})\n~ {line.distribution}"
        boxes[line.variable] = ax.text(
            *places[line.variable], text, ha="center", va="center", bbox=style
        )
    for parent, child in children.items():
        ends = {"patchA": boxes[parent].get_bbox_patch(), "patchB": boxes[child].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": INK, **ends}
        ax.annotate("", places[child], places[parent], arrowprops=arrow)
    ax.set(xlim=(0, 1), ylim=(-0.45, max(heights.values()) + 0.45))
    ax.axis("off")
    return figure


def three_fits(result: Result) -> Figure:
    table, palette = result.tables["three_fits"], np.array(colours(result.n_components))
    styles = {"tuned": {"marker": "o"}, "PyMC": {"marker": "s", "mfc": "white"}}
    figure, axes = panels(table["parameter"].nunique(), 3, 2.6, sharey=True)
    for ax, (name, lines) in zip(axes, table.groupby("parameter", sort=False), strict=True):
        for line in lines.to_dict("records"):
            k, colour = line["component"], palette[line["component"]]
            y = k + 0.25 * list(styles).index(line["sampler"])
            ax.plot([line["lower"], line["upper"]], [y, y], color=colour, lw=1)
            ax.plot([line["low"], line["high"]], [y, y], color=colour, lw=3)
            ax.plot(line["mean"], y, color=colour, ms=5, **styles[line["sampler"]])
            ax.plot(line["em"], k - 0.25, "x", color=colour, ms=6, mew=1.5)
        ax.set_xlabel(literal(name))
    components = range(result.n_components)
    axes[0].set_yticks(components, [f"component {k}" for k in components])
    axes[0].invert_yaxis()
    entries = [
        (f"{name} sampler" if name == "tuned" else "PyMC's NUTS", x) for name, x in styles.items()
    ]
    key(figure, 0, ("EM", {"marker": "x", "ls": ""}), *entries)
    return figure


def labellings(result: Result) -> Figure:
    """EM's fit under every order of its labels, each with its log-likelihood computed afresh."""
    view, orders = View(result, [0, 1]), list(permutations(range(result.n_components)))
    figure, axes = panels(len(orders), len(orders), 1.35, sharex=True, sharey=True)
    for ax, order in zip(axes, orders, strict=True):
        mixture = result.fit.parameters[0].take_components(np.array(order))
        view.data(ax, mixture)
        view.components(ax, mixture, lw=1.1)
        log_likelihood = result.fit.predictor_for(mixture).log_density(result.dataset.values).sum()
        ax.set_title(f"log L {log_likelihood:.2f}", fontsize=8.5)
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    key(figure, result.n_components)
    return figure


FIGURES = {"model": model, "three_fits": three_fits, "labellings": labellings}
