"""Figures of the checks: intervals, memberships, priors, shapes, prediction and K."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ...models.labels import partitions
from ..checks.shapes import DISTANCE, STATISTICS, WHOLE_COLUMN
from ..core.settings import SETTINGS
from ..core.text import feature_label, source_name
from ..results.result import Result, posterior_of
from .data_space import shown_rows
from .style import GREY, INK, colours, key, literal, palette_of, panels

MOST_PARAMETERS = 18


def shown_parameters(result: Result) -> pd.DataFrame:
    """All that can vary, or those on which the fits differ most, each with a label."""
    table = result.table[result.table["posterior_sd"] > 0]
    table = table[table["parameter"] != "nu"]  # it can be hundreds of sds away and mean the same
    table = table.loc[sorted(table["gap_sd"].abs().nlargest(MOST_PARAMETERS).index)]
    names = result.dataset.names
    labels = [
        f"{literal(feature_label(row.parameter, row.feature, names), 50)} "
        f"[{source_name(row.component)}]"
        for row in table.itertuples()
    ]
    return table.assign(label=labels)


def intervals(result: Result) -> Figure:
    table = shown_parameters(result)
    figure, (ax,) = panels(1, 1, 0.32 * len(table) + 0.9)
    palette = palette_of(result.n_components)[table["component"]]
    styles: dict[str, dict[str, Any]] = {
        "information": {"lw": 1.2, "ls": "-"},
        "bootstrap": {"lw": 1.6, "ls": ":"},
        "posterior": {"lw": 3.5, "ls": "-"},
    }
    for offset, (name, style) in zip((-0.25, 0, 0.27), styles.items(), strict=True):
        ends = [
            (table[f"{name}_{end}"] - table["em"]) / table["posterior_sd"]
            for end in ("lower", "upper")
        ]
        ax.hlines(np.arange(len(table)) + offset, *ends, colors=palette, **style)
    ax.axvline(0, color=INK, lw=0.8)
    ax.set_yticks(range(len(table)), table["label"], fontsize=9)
    ax.set(ylim=(len(table) - 0.4, -0.6), xlabel="distance from the EM estimate, in posterior sds")
    key(figure, 0, *styles.items())
    return figure


def memberships(result: Result) -> Figure:
    rows, n_components = result.rows.iloc[shown_rows(result)], result.n_components
    figure, (ax,) = panels(1, 1, 3.6)
    palette = np.array(colours(n_components))[rows["em_component"].to_numpy(int)]
    ends = rows["posterior_lower"], rows["posterior_upper"]
    ax.fill_between(
        [SETTINGS.memberships.sure, 1.005], 0, SETTINGS.memberships.doubtful, color="#eeeeee", lw=0
    )
    ax.vlines(rows["em_probability"], *ends, colors=palette, lw=0.6, alpha=0.25, rasterized=True)
    ax.scatter(
        rows["em_probability"], rows["posterior_probability"], 14, palette, lw=0, rasterized=True
    )
    low = min(0.5, rows["em_probability"].min())
    ax.plot([low, 1], [low, 1], color=INK, lw=0.8)
    ax.set(xlabel="EM's probability for the component it assigns", ylim=(0, 1.03))
    ax.set_ylabel("posterior probability of the same")
    key(figure, n_components)
    return figure


def priors(result: Result) -> Figure:
    table = result.tables["priors"]
    figure, axes = panels(3, 3, 0.42 * len(table) + 0.4, sharey=True)
    has_errors = "mass_se" in table  # the first release saved only the optimum's mass
    of_what = "clustering" if has_errors else "optimum"
    mass = f"mass_of_em_{of_what}"
    measures = {
        mass: (f"mass of EM's\n{of_what}", 1.0),
        "largest_shift_sd": ("largest shift\n(posterior sds)", 1.0),
        "share_reassigned": ("rows that change\ncomponent", 0.1),
    }
    names = table["prior"].str.replace(" at the ", " at the\n") + np.where(
        table["converged"], "", " ?"
    )
    for ax, (name, (title, least)) in zip(axes, measures.items(), strict=True):
        ax.barh(names, table[name], 0.6, color=[INK] + [GREY] * (len(table) - 1))
        widest = 1.0 if name == mass else max(least, 1.1 * table[name].max())
        ax.set(title=title, xlim=(0, widest))
        ax.locator_params(axis="x", nbins=3)
        if "shift" not in name:
            ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if has_errors:
        errors = SETTINGS.findings.clear_of_error * table["mass_se"]
        axes[0].errorbar(table[mass], names, xerr=errors, fmt="none", color="#d55e00")
    axes[0].invert_yaxis()
    return figure


def shapes(result: Result) -> Figure:
    table, n_components = result.tables["fit_checks"], result.n_components
    worst = table["z"].abs().groupby(table["feature"], sort=False).max()
    features = [name for name in worst.index if name in worst.nlargest(12).index]
    table = table[table["feature"].isin(features)]
    figure, axes = panels(2, 2, 0.4 * len(features) + 1.0, sharey=True, sharex=True)
    palette = np.array([*colours(n_components), INK])
    for ax, statistic in zip(axes, STATISTICS, strict=True):
        own = table[table["statistic"] == statistic]
        heights = (
            own["feature"].map(features.index) + 0.5 * (own["component"] + 1) / n_components - 0.25
        )
        ax.axvspan(-2, 2, color="#eeeeee")
        sizes = np.where(own["flagged"], 80, 24)
        ax.scatter(own["z"], heights, sizes, palette[own["component"]], lw=0)
        ax.set(title=statistic, xlabel="z: observed less expected")
    names = ["distance from centre" if name == DISTANCE else literal(name) for name in features]
    axes[0].set_yticks(range(len(features)), names)
    axes[0].set_ylim(len(features) - 0.5, -0.5)
    key(figure, n_components, ("whole column", {"lw": 5, "color": palette[WHOLE_COLUMN]}))
    return figure


def selection(result: Result) -> Figure:
    table, bayes = result.tables["selection"], result.tables.get("evidence")
    table = (table[table["proper"]] if table["proper"].any() else table).dropna(subset="bic")
    figure, axes = panels(1 if bayes is None else 3, 3, 3.0)
    leaders = list(table["form"].unique()[:3])
    for form, own in table.sort_values("n_components").groupby("form"):
        style: dict[str, Any] = {"color": "#cccccc", "lw": 0.8}
        if form in leaders:
            rank = leaders.index(form)
            style = {"color": INK, "ls": ("-", "--", ":")[rank], "label": form, "zorder": 3}
        axes[0].plot(own["n_components"], own["bic_difference"], marker=".", **style)
    axes[0].set_yscale("symlog", linthresh=10)
    axes[0].set(title="BIC above the best", ylim=(-0.5, None))
    axes[0].yaxis.set_major_formatter("{x:,.0f}")
    axes[0].legend(loc="lower right", fontsize=8)
    if bayes is not None:
        shades = np.where(bayes["converged"], INK, GREY)
        axes[1].bar(bayes["n_components"], bayes["posterior_probability"], color=shades)
        axes[1].set(title=f"posterior of K ({bayes['form'][0]})", ylim=(0, 1))
        if bayes["posterior_probability"].isna().all():
            axes[1].text(0.5, 0.5, "not converged", ha="center", transform=axes[1].transAxes)
        gaps = bayes["n_components"], bayes["loo_difference"], bayes["loo_difference_se"]
        axes[2].errorbar(*gaps, fmt="o", color=INK, ms=4)
        axes[2].set(title="PSIS-LOO below the best")
    for ax in axes:
        ax.set_xlabel("components")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def em_orders(result: Result) -> Figure:
    table, n_components = result.tables["em_orders"], result.n_components
    figure, axes = panels(2, 2, 2.3, sharey=True)
    palette = np.array(colours(n_components))
    for ax, kind in zip(axes, ("restart", "bootstrap"), strict=True):
        own = table[table["kind"] == kind]
        across = own["returned_as"] + 0.5 * own["run"] / max(own["run"].max(), 1) - 0.25
        ax.scatter(across, own["first_mean"], 16, palette[own["component"]], lw=0)
        naive = own.groupby("returned_as")["first_mean"].mean()
        ax.hlines(naive, naive.index - 0.35, naive.index + 0.35, color=INK)
        ax.set(title=f"{kind} fits", xlabel="position in which EM returned it")
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes[0].set_ylabel(f"mean {literal(result.dataset.names[0])}")
    key(figure, n_components, ("naive average", {}))
    return figure


def co_clustering(result: Result) -> Figure:
    values = result.dataset.values[shown_rows(result, 300)]
    predictor = posterior_of(result).predictor
    chances = predictor.membership(values)
    labels = chances.argmax(axis=1)
    order = np.lexsort((chances @ np.arange(chances.shape[1]), labels))
    figure, (ax,) = panels(1, 1, 3.8)
    image = ax.imshow(
        partitions.co_clustering(predictor, values[order]), cmap="Greys", vmin=0, vmax=1
    )
    palette = palette_of(result.n_components)[labels[order]]
    ax.scatter(np.full(len(order), -0.03 * len(order)), range(len(order)), 40, palette, marker="_")
    ax.set(xticks=[], yticks=[], xlabel="rows", ylabel="rows")
    ax.spines[:].set_visible(False)
    figure.set_layout_engine("compressed")
    figure.colorbar(image, label="probability of sharing a component", shrink=0.8)
    return figure


FIGURES = {
    "intervals": intervals,
    "memberships": memberships,
    "priors": priors,
    "shapes": shapes,
    "selection": selection,
    "em_orders": em_orders,
    "co_clustering": co_clustering,
}
