"""Problems that were made to deserve one finding, or to have modes of exactly equal mass."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from mixlens.analysis import agreement
from mixlens.models import Prior
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

from .generated import Design, table_of, weights_of

type Generator = np.random.Generator


@dataclass(frozen=True)
class Planted:
    values: np.ndarray
    n_components: int
    form: str = "full"
    prior: Prior | None = None
    n_axes: int = 0  # the leading columns that a symmetry permutes


def _easy_design(rng: Generator, least_each: int = 40, most_components: int = 5) -> Design:
    """Groups far apart, each with plenty of rows."""
    n_components, d = int(rng.integers(2, most_components + 1)), int(rng.integers(1, 6))
    balance = str(rng.choice(["even", "uneven"]))
    smallest = max(least_each, 15 * d) * 4 ** rng.random()
    return Design(
        form=str(rng.choice(["full", "full", "tied", "diag"])),
        n_components=n_components,
        n_rows=int(smallest / weights_of(n_components, balance)[0]),
        signal_columns=d,
        noise_columns=0,
        separation=float(rng.choice([8, 10, 14])),
        balance=balance,
        units="same",
        tight_group=False,
    )


def _in_any_units(design: Design, rng: Generator) -> Design:
    return replace(design, units=str(rng.choice(["same", "different"])))


def _planted(design: Design, rng: Generator) -> Planted:
    return Planted(table_of(design, rng).values, design.n_components, design.form)


def easy(rng: Generator) -> Planted:
    return _planted(_easy_design(rng), rng)


def _misleads_scikit_learn(values: np.ndarray, labels: np.ndarray, design: Design) -> bool:
    """Whether its single start misses the groups every time, even when run to convergence."""
    model = GaussianMixture(
        design.n_components, covariance_type=design.form, tol=1e-8, max_iter=500
    )
    with warnings.catch_warnings(action="ignore"):
        fits = (model.set_params(random_state=seed).fit_predict(values) for seed in range(4))
        return all(agreement(labels, fit).adjusted_rand < 0.9 for fit in fits)


def misleading_units(rng: Generator) -> Planted:
    """Easy groups beside a few noise columns in far larger units, which k-means follows."""
    while True:
        design = _easy_design(rng, least_each=80, most_components=4)
        table = table_of(design, rng)
        sds = table.values.std() * 10 ** rng.uniform(1, 3, rng.integers(1, 4))
        values = np.hstack([table.values, rng.normal(size=(len(table.values), len(sds))) * sds])
        if _misleads_scikit_learn(values, table.labels, design):
            return Planted(values, design.n_components, design.form)


def conflicting_prior(rng: Generator) -> Planted:
    """Easy groups, and a prior that is sure of the wrong weights, means or widths."""
    design = replace(_in_any_units(_easy_design(rng, most_components=4), rng), balance="uneven")
    table = table_of(design, rng)
    own = table.values[table.labels == 0]
    strength = design.n_rows * rng.uniform(0.5, 3)
    # A normal prior of sd t moves a mean by about distance * error / t ** 2 of its standard errors.
    distance, error = np.ptp(table.values, axis=0) / 3, own.std(axis=0) / np.sqrt(len(own))
    priors = [
        Prior(concentration=strength),
        Prior(mean_sd=np.sqrt(distance * error / rng.uniform(3, 8))),
        Prior(dof=strength, scale=strength * own.var(axis=0) * rng.choice([0.3, 3.0])),
    ]
    return Planted(table.values, design.n_components, design.form, priors[rng.integers(3)])


def too_few_rows(rng: Generator) -> Planted:
    """Groups that overlap and have a handful of rows, or have barely more rows than columns."""
    design = replace(_in_any_units(_easy_design(rng, most_components=3), rng), form="full")
    if rng.random() < 0.5:
        d, separation = int(rng.integers(2, 5)), rng.uniform(2.5, 3.5)
        each = float(rng.integers(12, 25))
    else:
        d, separation = int(rng.integers(6, 11)), rng.uniform(4, 5)
        each = d * rng.uniform(1.8, 2.8)
    design = replace(design, balance="even", signal_columns=d, separation=separation)
    return _planted(replace(design, n_rows=int(each * design.n_components)), rng)


def surplus_component(rng: Generator) -> Planted:
    problem = _planted(_in_any_units(_easy_design(rng, 100, most_components=3), rng), rng)
    return replace(problem, n_components=problem.n_components + 1)


def _shaped(rng: Generator, noise: Callable[[tuple[int, int]], np.ndarray]) -> Planted:
    design = _in_any_units(_easy_design(rng, 200, most_components=3), rng)
    design = replace(design, separation=2 * design.separation)
    return Planted(table_of(design, rng, noise).values, design.n_components, design.form)


def skewed(rng: Generator) -> Planted:
    shape = rng.uniform(1, 3)
    return _shaped(rng, lambda size: (rng.gamma(shape, size=size) - shape) / np.sqrt(shape))


def heavy_tailed(rng: Generator) -> Planted:
    dof = rng.uniform(3, 4.5)
    return _shaped(rng, lambda size: rng.standard_t(dof, size) * np.sqrt((dof - 2) / dof))


def symmetric(rng: Generator) -> Planted:
    """Moving each of the first few columns on to the next maps the table onto itself.

    There is a group on each of an odd number of axes, and two components to hold them all. So every
    mode has other images, of exactly the same mass.
    """
    n_axes, n_noise = int(rng.choice([3, 3, 3, 5, 5, 7, 11])), int(rng.choice([0, 0, 2, 6, 10]))
    # With as many groups as that, free covariances would make every dealing of them alike.
    form = "diag" if n_axes > 5 else str(rng.choice(["full", "full", "tied", "diag"]))
    d = n_axes + n_noise
    group = rng.normal(size=(int(max(30, 6 * d) * 3 ** rng.random()), d))
    group[:, 0] += rng.uniform(5, 10)
    axes, noise = group[:, :n_axes], group[:, n_axes:]
    images = [np.hstack([np.roll(axes, step, axis=1), noise]) for step in range(n_axes)]
    return Planted(rng.permutation(np.vstack(images)), 2, form, n_axes=n_axes)


def rival_clusterings(rng: Generator) -> Planted:
    """A symmetric table, or the iris petals with each moved within its recording step."""
    if rng.random() < 0.5:
        return symmetric(rng)
    return Planted(load_iris().data[:, 2:] + rng.uniform(-0.05, 0.05, (150, 2)), 3)


#: For each situation: how to make one, and the kind of finding that should be its first cause.
SITUATIONS: dict[str, tuple[Callable[[Generator], Planted], str | None]] = {
    "easy": (easy, None),
    "misleading units": (misleading_units, "start"),
    "conflicting prior": (conflicting_prior, "prior_sensitive"),
    "too few rows": (too_few_rows, "too_little_data"),
    "surplus component": (surplus_component, "too_many_components"),
    "rival clusterings": (rival_clusterings, "rival_optima"),
    "skewed groups": (skewed, "misfit"),
    "heavy tails": (heavy_tailed, "misfit"),
}


def plant(situation: str, seed: int) -> Planted:
    return SITUATIONS[situation][0](np.random.default_rng([seed, *situation.encode()]))
