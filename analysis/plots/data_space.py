"""Figures in the space of the data: the fits, the rival optima, and EM's path."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.special import betaln

from ...em.core.arrays import Array
from ...em.data.subsample import fixed_sample
from ...em.mixture.parameters import Components, Parameters
from ..core.shares import share_with_error
from ..results.result import Result, posterior_of
from .style import GREY, INK, key, literal, outlines, palette_of, panels

MOST_POINTS = 3000
_LOG_LIKE = 0.25  # a power


def shown_rows(result: Result, most: int = MOST_POINTS) -> Array:
    used = np.flatnonzero(result.dataset.used)
    return used[fixed_sample(len(used), most)]


def telling_columns(result: Result, most: int) -> list[int]:
    """The columns in which the components differ most, in their original order."""
    weights, means, covariances = result.fit.optima.at(0)
    between = weights @ np.square(means - weights @ means)
    within = weights @ covariances.diagonal(axis1=1, axis2=2)
    return sorted(np.argsort(-between / within, kind="stable")[:most].tolist())


@dataclass
class View:
    """Some of the rows, seen in one column or two."""

    result: Result
    columns: list[int]

    def __post_init__(self) -> None:
        dataset, rows = self.result.dataset, shown_rows(self.result)
        self.rows = dataset.values[rows]
        self.counts = dataset.counts[rows]
        self.names = [literal(dataset.names[j]) for j in self.columns]
        self.palette = palette_of(self.result.n_components)
        self.scaling = self.result.fit.scaling.take_columns(np.array(self.columns))

    def data(self, ax: Any, mixture: Parameters | None) -> None:
        """The rows, coloured as this mixture classifies them, or else grey."""
        values = self.rows[:, self.columns]
        if len(self.columns) == 1:
            low, high = self.extent()
            step = self.scaling.resolution[0] if self.scaling.transform is None else 0.0
            width = (high - low) / np.clip(2 * np.sqrt(self.counts.sum()), 15, 80)
            width = max(round(width / step), 1) * step if step else width
            edges = np.arange(low - step / 2, high + 1.5 * width, width)
            heights = np.histogram(values[:, 0], edges, weights=self.counts, density=True)[0]
            ax.stairs(heights, edges, fill=True, color="#dddddd")
            ax.set(xlabel=self.names[0], ylabel="density")
            self._mark_scales(ax)
            return
        shades: Any = GREY
        if mixture is not None:
            shades = self.palette[self.result.fit.predictor_for(mixture).labels(self.rows)]
        size = np.clip(2500 / len(values), 2, 14) * np.sqrt(self.counts / self.counts.mean())
        ax.scatter(*values.T, size, shades, alpha=0.65, lw=0, rasterized=True)
        ax.set(xlabel=self.names[0], ylabel=self.names[1])
        for axis in (ax.xaxis, ax.yaxis):
            if axis.get_scale() == "linear":
                ax.locator_params(axis.axis_name, nbins=5)
        self._mark_scales(ax)

    def extent(self) -> tuple[float, float]:
        values = self.rows[:, self.columns[0]]
        low, high = np.nanmin(values), np.nanmax(values)
        return (low, high) if high > low else (low - 1, high + 1)

    def _densities(self, mixture: Parameters, means: Array, variances: Array) -> Array:
        """Curves (..., point, 2) of each component's weighted density, in the column's units."""
        sds, nu = np.sqrt(variances), np.minimum(mixture.nu, 1e6)[..., None]
        z = np.linspace(-4, 4, 81)
        shape = np.exp(-betaln(nu / 2, 0.5) - np.log(nu) / 2 - (nu + 1) / 2 * np.log1p(z * z / nu))
        x, heights = (means + sds * z)[..., None], mixture.shares[..., None] / sds * shape
        if (transform := self.scaling.transform) is not None:
            x = transform.backward(x)
            heights = heights * np.exp(transform.log_slopes(x)[..., 0])
        return np.stack([x[..., 0], heights], axis=-1)

    def components(self, ax: Any, mixture: Parameters, **style: Any) -> None:
        """Ellipses, or in one column weighted densities, for one mixture or a stack of them."""
        _, means, covariances = mixture.in_user_units(self.result.fit.scaling)
        means = means[..., self.columns]
        covariances = covariances[..., self.columns, :][..., self.columns]
        if len(self.columns) == 1:
            curves = self._densities(mixture, means, covariances[..., 0])
        else:
            curves = outlines(means, covariances, mixture.nu)
            if self.scaling.transform is not None:
                curves = self.scaling.transform.backward(curves)
        for cell in self.result.facts.get("undetermined", ()):
            if self.result.dataset.names.index(cell["column"]) in self.columns:
                curves[..., cell["component"], :, :] = np.nan
        lines = np.where(np.isfinite(curves), curves, np.nan).reshape(-1, *curves.shape[-2:])
        collection = LineCollection(lines, colors=self.palette[:-1], **style)
        # A transformed curve may run far out, so there the rows alone set the frame.
        widens = means.ndim == 2 and (self.scaling.transform is None or len(self.columns) == 1)
        ax.add_collection(collection, autolim=widens)
        ax.autoscale_view()
        if self.scaling.transform is not None and len(self.columns) == 1:
            ax.set_xlim(self.extent())

    def _mark_scales(self, ax: Any) -> None:
        """Limits are dotted lines. A scatter plot of logs, or nearly so, gets log axes."""
        transform, limits = self.scaling.transform, self.scaling.limits
        for j, (line, set_scale) in enumerate(
            [(ax.axvline, ax.set_xscale), (ax.axhline, ax.set_yscale)][: len(self.columns)]
        ):
            for limit in () if limits is None else limits[np.isfinite(limits[:, j]), j]:
                line(limit, color=GREY, lw=0.8, ls=":")
            if transform is not None and len(self.columns) == 2 and transform.powers[j] < _LOG_LIKE:
                set_scale("log")


def fit(result: Result) -> Figure:
    columns = telling_columns(result, 4)
    views = [list(pair) for pair in combinations(columns, 2)] or [columns]
    figure, axes = panels(len(views), 3, 4.2 if len(views) == 1 else 2.6)
    best, posterior = result.fit.parameters[0], result.posterior
    for ax, pair in zip(axes, views, strict=True):
        view = View(result, pair)
        view.data(ax, best)
        view.components(ax, best, lw=1.8)
        if posterior is not None:
            some = slice(None, None, max(len(posterior.predictor.stack) // 24, 1))
            view.components(ax, posterior.predictor.stack[some], lw=0.5, alpha=0.25)
            view.components(ax, posterior.draws.mixtures.mean(), lw=1.8, ls="--")
    styles: list[tuple[str, dict[str, Any]]] = [("EM", {})]
    if posterior is not None:
        styles += [
            ("posterior mean", {"ls": "--"}),
            ("posterior draws", {"lw": 0.6, "color": GREY}),
        ]
    key(figure, result.n_components, *styles)
    return figure


def leading_optima(result: Result, most: int) -> list[int]:
    """EM's own optimum, then those with most posterior mass or most starts."""
    table = result.optima
    interest = table["share_of_starts"] + 3 * table.get("posterior_mass", 0.0)
    close = table["log_likelihood"] > table["log_likelihood"][0] - 20
    others = interest[1:][close[1:] & (interest[1:] > 0.015)]
    return [0, *sorted(others.nlargest(most - 1).index)]


def landscape(result: Result) -> Figure:
    chosen, view = leading_optima(result, 6), View(result, telling_columns(result, 2))
    height = {1: 3.6, 2: 3.3, 4: 3.0}.get(len(chosen), 2.9)
    figure, axes = panels(
        len(chosen), 2 if len(chosen) == 4 else 3, height, sharex=True, sharey=True
    )
    for ax, index in zip(axes, chosen, strict=True):
        row, mixture = result.optima.iloc[index], result.fit.parameters[index]
        view.data(ax, mixture)
        view.components(ax, mixture, lw=1.5)
        lines = [
            f"{'spurious' if row['spurious'] else 'optimum'} {index}: "
            f"log L {row['log_likelihood']:.2f}",
            f"{row['share_of_starts']:.0%} of starts",
        ]
        if np.isfinite(row.get("matched", np.nan)):
            lines[1] += f", {row['matched']:,.0f} matched"
        if "posterior_mass" in row:
            mass = share_with_error(row["posterior_mass"], row["posterior_mass_se"])
            lines.append(f"posterior mass {mass}")
        ax.set_title("\n".join(lines), fontsize=9)
        if not ax.get_subplotspec().is_first_col():
            ax.set_ylabel("")
    return figure


def paths(result: Result) -> Figure:
    table, view = result.tables["paths"], View(result, [0, 1])
    runs = table.groupby("ends_at", sort=False)
    n_steps = runs["step"].nunique().max()
    figure, axes = panels(len(runs) * n_steps, n_steps, 1.8, sharex=True, sharey=True)
    frames = table.groupby(["ends_at", "step"], sort=False)
    for ax, ((end, step), frame) in zip(axes, frames, strict=True):
        covariances = frame[["var_0", "cov", "cov", "var_1"]].to_numpy().reshape(-1, 2, 2)
        means = frame[["mean_0", "mean_1"]].to_numpy()
        components = Components(frame["weight"].to_numpy(), means, covariances)
        mixture = Parameters.from_user_units(result.fit.spec, result.fit.scaling, components)
        view.data(ax, mixture)
        view.components(ax, mixture, lw=1.2)
        ax.set_title(f"step {step}\nlog L {frame['log_likelihood'].iloc[0]:.1f}", fontsize=8.5)
        ax.set(xticks=[], yticks=[], xlabel="", ylabel=end if step == 0 else "")
    low, high = view.rows.min(axis=0), view.rows.max(axis=0)
    ends = np.array([low, high]) + [[-0.15], [0.15]] * (high - low)
    axes[0].set(xlim=ends[:, 0], ylim=ends[:, 1])
    figure.supxlabel(f"{view.names[0]} across, {view.names[1]} up", fontsize=9, color=INK)
    return figure


def averages(result: Result) -> Figure:
    view, draws = View(result, telling_columns(result, 2)), posterior_of(result).draws
    figure, axes = panels(2, 2, 3.0, sharex=True, sharey=True)
    stacks = {"averaged as sampled": draws.as_sampled.mixtures, "relabelled first": draws.mixtures}
    for ax, (title, stack) in zip(axes, stacks.items(), strict=True):
        mixture = stack.mean()
        view.data(ax, None)
        view.components(ax, mixture, lw=1.8)
        ax.set_title(title)
    axes[1].set_ylabel("")
    key(figure, result.n_components)
    return figure


FIGURES = {
    "averages": averages,
    "fit": fit,
    "landscape": landscape,
    "paths": paths,
}
