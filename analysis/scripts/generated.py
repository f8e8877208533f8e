"""Mixtures with known groups, drawn at random over the things that make fitting hard.

Even seeds are for setting rules, and odd seeds for reporting on them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group

type Noise = Callable[[tuple[int, int]], np.ndarray]


@dataclass(frozen=True)
class Design:
    form: str
    n_components: int
    n_rows: int
    signal_columns: int
    noise_columns: int
    separation: float  # between the two closest centres, in sds
    balance: str
    units: str
    tight_group: bool

    @property
    def n_columns(self) -> int:
        return self.signal_columns + self.noise_columns


@dataclass(frozen=True)
class Generated:
    design: Design
    values: np.ndarray
    labels: np.ndarray


# The largest group is this many times the size of the smallest.
_SIZE_RATIOS = {"even": 1.0, "uneven": 3.0, "lopsided": 10.0}


def weights_of(n_components: int, balance: str) -> np.ndarray:
    sizes = np.geomspace(1, _SIZE_RATIOS[balance], n_components)
    return sizes / sizes.sum()


def _draw_design(rng: np.random.Generator) -> Design:
    form = str(rng.choice(["full", "full", "tied", "diag", "spherical"]))
    n_components, balance = int(rng.integers(2, 7)), str(rng.choice(list(_SIZE_RATIOS)))
    signal_columns = int(rng.choice([1, 2, 2, 3, 5, 8]))
    noise_columns = int(rng.choice([0, 0, 0, 2, 5, 10, 25, 50, 80]))
    if form == "full":
        noise_columns = min(noise_columns, 30)
    d = signal_columns + noise_columns
    # The smallest group has several times the rows that its covariance needs.
    smallest = max(15, 4 * d) if form == "full" else max(15, d / 2)
    least_rows = max(smallest / weights_of(n_components, balance)[0], 3 * d)
    # A change of units, or a rotation, is applied only where the form allows it.
    choices = {"spherical": ["same"], "diag": ["same", "different"]}
    units = rng.choice(
        choices.get(
            form, ["same", "different", "rotated", "rotated, different", "different, rotated"]
        )
    )
    return Design(
        form=form,
        n_components=n_components,
        n_rows=int(least_rows * 8 ** rng.random()),
        signal_columns=signal_columns,
        noise_columns=noise_columns,
        separation=float(rng.choice([4, 5, 7, 10])),
        balance=balance,
        units=str(units),
        tight_group=form != "tied" and rng.random() < 0.15,
    )


def _roots(design: Design, rng: np.random.Generator) -> np.ndarray:
    """Each group's covariance is root.T @ root. Noise columns are alike in all groups."""
    n_components, d, signal = design.n_components, design.n_columns, design.signal_columns
    roots = np.tile(np.eye(d), (n_components, 1, 1))
    for k in range(n_components):
        sds = 1.5 ** rng.uniform(-1, 1, signal)
        if design.form == "spherical":
            roots[k] *= 1.15 ** rng.uniform(-1, 1)
        elif design.form == "diag":
            roots[k, :signal, :signal] = np.diag(sds)
        elif design.form == "full" or k == 0:
            roots[k, :signal, :signal] = sds[:, None] * ortho_group.rvs(signal, random_state=rng)
        else:
            roots[k] = roots[0]
    if design.tight_group:
        roots[0] *= 0.05
    return roots


def table_of(design: Design, rng: np.random.Generator, noise: Noise | None = None) -> Generated:
    """`noise` draws the groups' standardised values, which are otherwise normal."""
    noise = noise or rng.standard_normal
    n_components, d = design.n_components, design.n_columns
    centres = np.zeros((n_components, d))
    # The most even of a few layouts, or two close centres would push the others far apart.
    layouts = rng.normal(size=(20, n_components, design.signal_columns))
    if n_components > 1:
        layout = max(layouts, key=lambda each: pdist(each).min() / pdist(each).max())
        centres[:, : design.signal_columns] = layout * design.separation / pdist(layout).min()
    if design.tight_group:  # inside another group, where it is hardest to see
        centres[0] = centres[-1] + rng.normal(size=d) * 0.7

    sizes = np.rint(weights_of(n_components, design.balance) * design.n_rows).astype(int)
    labels, roots = np.repeat(np.arange(n_components), sizes), _roots(design, rng)
    groups = [centres[k] + noise((size, d)) @ roots[k] for k, size in enumerate(sizes)]
    values = np.vstack(groups)
    for step in design.units.split(", "):
        if step == "rotated":
            values = values @ ortho_group.rvs(d, random_state=rng)
        elif step == "different":
            decades = 1 if design.units.endswith("rotated") else 3  # or columns would be collinear
            values = values * 10 ** rng.uniform(-decades, decades, d)
    rows, columns = rng.permutation(len(values)), rng.permutation(d)
    return Generated(design, values[rows][:, columns], labels[rows])


def clean_measurements(seed: int) -> Generated:
    """Normal groups, or only one, that are positive as measurements are, and often rounded."""
    rng = np.random.default_rng([15, seed])
    n_components, d = int(rng.integers(1, 5)), int(rng.choice([1, 2, 2, 3, 4, 6]))
    balance = str(rng.choice(["even", "uneven"]))
    least_rows = max(20, 6 * d) / weights_of(n_components, balance)[0]
    design = Design(
        form=str(rng.choice(["full", "full", "tied", "diag"])),
        n_components=n_components,
        n_rows=int(least_rows * 16 ** rng.random()),
        signal_columns=d,
        noise_columns=0,
        separation=float(rng.choice([3, 4, 5, 8])),
        balance=balance,
        units="same",
        tight_group=False,
    )
    table = table_of(design, rng)
    values = table.values - table.values.min(axis=0) + 30 ** rng.random(d)
    values = values.round(int(rng.choice([0, 1, 8, 8])))
    return Generated(design, values * 10.0 ** rng.integers(-2, 3, d), table.labels)


def generate(seed: int) -> Generated:
    rng = np.random.default_rng([12, seed])
    return table_of(_draw_design(rng), rng)
