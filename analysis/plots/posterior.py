"""The ArviZ figures. Each returns a plot collection."""

import warnings
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ...em.core.arrays import Array
from ...em.mixture.quantities import quantities
from ...em.mixture.shown import shown as as_shown
from ...models.core.assignment import permute
from ..results.result import Result, posterior_of
from .checks import shown_parameters
from .data_space import shown_rows, telling_columns
from .style import GREY, INK, WIDTH, colours, key, literal, palette_of, panels

_DIMS = ("chain", "draw", "component")


def _tree(
    variables: dict[str, Array], dims: tuple[str, ...] = _DIMS, group: str = "posterior"
) -> Any:
    shape = next(iter(variables.values())).shape
    coords = {dim: np.arange(size) for dim, size in zip(dims, shape, strict=True)}
    arrays = {name: (dims, values) for name, values in variables.items()}
    return xr.DataTree.from_dict({group: xr.Dataset(arrays, coords)})


def _options(height: float, **more: Any) -> dict[str, Any]:
    layout = {"figsize": (WIDTH, height), "layout": "constrained", **more}
    return {"backend": "matplotlib", "figure_kwargs": layout}


def _figure(collection: Any) -> Figure:
    return collection.viz["figure"].item()


def switching_traces(raw: Array, permutations: Array, label: str) -> Any:
    """From one parameter's raw[chain, draw, component], and the permutations that relabel it."""
    n_chains, n_draws, n_components = raw.shape
    flat = raw.reshape(-1, n_components)
    versions = {
        "as sampled": flat,
        "ordered": np.sort(flat, axis=1),
        "relabelled": permute(flat, permutations.reshape(flat.shape)),
    }
    # End to end, the chains show their swaps and their differences in one line of sight.
    stride = max(len(flat) // 4000, 1)
    tree = _tree({name: values[::stride] for name, values in versions.items()}, _DIMS[1:])
    collection = azp.plot_trace_dist(
        tree,
        sample_dims=["draw"],
        aes={"color": ["component"]},
        color=colours(max(n_components, 3)),
        kind="kde",
        stats={"dist": {"bw": np.ptp(flat) / 150 + 1e-300}},  # alike in every panel
        visuals={"trace": {"linewidth": 0.35}, "label": False, "xlabel_trace": False},
        **_options(5.6, width_ratios=[1, 2.2]),
    )
    axes = np.reshape(_figure(collection).axes, (3, 2))
    for (density, trace), name in zip(axes, versions, strict=True):
        density.set(yticks=[], ylabel=name)
        centres = np.arange(n_chains) + 0.5
        trace.set_xticks(centres * n_draws / stride, [f"chain {c}" for c in range(n_chains)])
        trace.tick_params(axis="x", length=0, labelbottom=name == "relabelled" and n_chains <= 8)
        for edge in range(1, n_chains):
            trace.axvline(edge * n_draws / stride, color=INK, lw=0.6)
    axes[-1, 0].set_xlabel(literal(label, 34))
    key(_figure(collection), n_components)
    return collection


def timeline(permutations: Array) -> Figure:
    """For each chain, which component each of its own labels stood for at each draw."""
    n_chains, n_draws, n_components = permutations.shape
    figure, axes = panels(min(n_chains, 8), 1, 0.25 + 0.1 * min(n_components, 6), sharex=True)
    palette = ListedColormap(colours(n_components))
    for chain, ax in enumerate(axes):
        held = np.argsort(permutations[chain], axis=1).T
        ax.imshow(
            held,
            palette,
            aspect="auto",
            interpolation="nearest",
            vmin=-0.5,
            vmax=n_components - 0.5,
        )
        ax.set_yticks([(n_components - 1) / 2], [f"chain {chain}"])
    axes[-1].set(xlabel="draw", xlim=(-0.5, n_draws - 0.5))
    key(figure, n_components)
    return figure


def _permutations(result: Result) -> Array:
    draws = posterior_of(result).draws
    return draws.by_chain(draws.permutations)


def traces(result: Result) -> Any:
    draws = posterior_of(result).draws
    raw = draws.by_chain(as_shown(draws.as_sampled.mixtures, result.fit.scaling).means[..., 0])
    return switching_traces(raw, _permutations(result), f"mean {result.dataset.names[0]}")


def permutations(result: Result) -> Figure:
    return timeline(_permutations(result))


def posterior(result: Result) -> Any:
    draws, em, names = posterior_of(result).draws, result.fit.best, result.fit.names
    weights, means, covariances = map(draws.by_chain, as_shown(draws.mixtures, result.fit.scaling))
    shown = {"weight": (weights, em.weights)} if result.n_components > 1 else {}
    columns = telling_columns(result, 4)
    for j in columns:
        shown[f"mean {names[j]}"] = means[..., j], em.means[:, j]
    for j in columns:
        variances = covariances[..., j, j], em.covariances[:, j, j]
        shown[f"sd {names[j]}"] = np.sqrt(variances[0]), np.sqrt(variances[1])
    # Users' names go in only as titles: not every name can be a variable's.
    tree = _tree({f"v{i}": values for i, (values, _) in enumerate(shown.values())})
    hidden = dict.fromkeys(
        ("credible_interval", "point_estimate", "point_estimate_text", "title"), False
    )
    collection = azp.plot_dist(
        tree,
        kind="kde",
        cols=["__variable__"],
        col_wrap=3,
        aes={"color": ["component"]},
        color=colours(result.n_components),
        visuals=hidden,
        **_options(0.5 + 1.8 * -(-len(shown) // 3)),
    )
    for i, (title, (_, estimates)) in enumerate(shown.items()):
        ax = collection.get_target(f"v{i}", {})
        ax.set_title(literal(title))
        ax.locator_params(axis="x", nbins=4)
        for estimate, colour in zip(estimates, colours(len(estimates)), strict=True):
            ax.axvline(estimate, color=colour, ls="--", lw=1.1)
    key(_figure(collection), result.n_components, ("EM", {"ls": "--"}))
    return collection


def forest(result: Result) -> Any:
    table, draws = shown_parameters(result), posterior_of(result).draws
    values = draws.by_chain(quantities(draws.mixtures, result.fit.scaling)[:, table.index])
    standard = (values - table["em"].to_numpy()) / table["posterior_sd"].to_numpy()
    tree = _tree({"gap": standard}, ("chain", "draw", "parameter"))
    palette = palette_of(result.n_components)[table["component"]].tolist()
    collection = azp.plot_forest(
        tree,
        combined=True,
        ci_kind="eti",
        ci_probs=(0.5, 0.95),
        point_estimate="mean",
        labels=["parameter"],
        aes={"color": ["parameter"]},
        color=palette,
        **_options(0.9 + 0.24 * len(table), width_ratios=[1, 1.3]),
    )
    labels, ax = _figure(collection).axes
    for text in labels.texts:
        text.set(text=table["label"].iloc[int(text.get_text())], fontsize=9, color=INK)
    labels.axis("off")
    ax.axvline(0, color=INK, ls="--", lw=1)
    ax.set_xlabel("distance from the EM estimate (dashed), in posterior sds")
    return collection


def predictive(result: Result) -> Any:
    rng, dataset, columns = np.random.default_rng(0), result.dataset, telling_columns(result, 6)
    chosen = shown_rows(result, 1000)
    if dataset.row_weights is not None:
        cumulative = dataset.row_weights.cumsum()
        size = min(int(cumulative[-1]), 1000)
        chosen = np.searchsorted(cumulative, (np.arange(size) + 0.5) * cumulative[-1] / size)
    rows = dataset.values[chosen]
    copies = posterior_of(result).predictor.replicates(rows, 20, rng)
    tree = _tree(
        {f"v{j}": copies[None, ..., j] for j in columns},
        ("chain", "draw", "row"),
        "posterior_predictive",
    )
    tree["observed_data"] = _tree({f"v{j}": rows[:, j] for j in columns}, ("row",))["posterior"]
    with warnings.catch_warnings():
        # ArviZ advises against densities for whole numbers, but an ECDF suits them.
        warnings.simplefilter("ignore", UserWarning)
        collection = azp.plot_ppc_dist(
            tree,
            kind="ecdf",
            num_samples=20,
            col_wrap=3,
            visuals={
                "predictive_dist": {"color": GREY},
                "observed_dist": {"color": INK},
                "title": False,
            },
            **_options(0.6 + 2.1 * -(-len(columns) // 3)),
        )
    for j in columns:
        collection.get_target(f"v{j}", {}).set_title(literal(dataset.names[j]))
    key(_figure(collection), 0, ("observed", {}), ("simulated from the posterior", {"color": GREY}))
    return collection


FIGURES = {
    "traces": traces,
    "permutations": permutations,
    "posterior": posterior,
    "forest": forest,
    "predictive": predictive,
}
