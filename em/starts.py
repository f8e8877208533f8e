"""Where EM begins: varied random starts, moves from a known optimum, and the user's own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .climb import Problem
from .forms import Form
from .jit import Array, kernel
from .maximise import scratch
from .sketch import log_densities, unexplained_peak
from .steps import maximise_once

# How centres are drawn, whether in whitened coordinates, and the form of the first few steps.
_KINDS = (
    ("spread", False, "EII"),
    ("rows", True, None),
    ("spread", False, "VVI"),
    ("middle", True, None),
    ("spread", True, "EEE"),
    ("rows", False, None),
    ("spread", False, "EEI"),
    ("middle", False, None),
)
_WARM_UPS = np.array([(5, *Form.named(form)) if form else (0, 0, 0, 0) for *_, form in _KINDS])
_SEED_ROWS = 1024


@kernel
def _spread_centres(columns: Array, weights: Array, uniforms: Array) -> Array:
    """Greedy k-means++: uniforms[start, centre, trial] picks the rows to try."""
    n_starts, n_components, n_trials = uniforms.shape
    d, n = columns.shape
    chosen = np.zeros((n_starts, n_components), np.int64)
    nearest, trial, best = np.zeros(n), np.zeros(n), np.zeros(n)
    for s in range(n_starts):
        mass = 0.0
        for r in range(n):
            nearest[r] = np.inf
            mass += weights[r]
        for k in range(n_components):
            least = np.inf
            for t in range(n_trials if k else 1):
                row, target = -1, uniforms[s, k, t] * mass
                while target >= 0.0 and row < n - 1:
                    row += 1
                    target -= nearest[row] if k else weights[row]
                for r in range(n):
                    trial[r] = 0.0
                for j in range(d):
                    centre = columns[j, row]
                    for r in range(n):
                        trial[r] += (columns[j, r] - centre) ** 2
                left = 0.0
                for r in range(n):
                    trial[r] = min(trial[r] * weights[r], nearest[r])
                    left += trial[r]
                if left < least:
                    least, chosen[s, k], trial, best = left, row, best, trial
            mass, nearest, best = least, best, nearest
    return chosen


def _mixtures(means: Array, covariances: Array) -> Array:
    n_components, d = means.shape[-2:]
    packed = np.zeros((*means.shape[:-1], d + 1, d + 1))
    packed[..., :d, :d], packed[..., d, :d] = covariances, means
    packed[..., d, d] = 1 / n_components
    return packed


@dataclass
class RandomStarts:
    problem: Problem
    rng: np.random.Generator
    drawn: int = 0

    @cached_property
    def _cloud(self) -> tuple[Array, Array, Array, Array]:
        """Standardised rows with gaps filled, their chances, mean and covariance."""
        data, size = self.problem.data, max(_SEED_ROWS, 20 * self.problem.n_components)
        chosen = self.rng.choice(data.n, size, replace=False) if data.n > size else slice(None)
        values = (data.values[chosen] - data.scaling.shift) / data.scaling.scale
        if data.incomplete:
            values = np.nan_to_num(values)
        chances = data.counts[chosen] / data.counts[chosen].sum()
        mean = chances @ values
        covariance = (values - mean).T * chances @ (values - mean)
        covariance += np.diag(data.floor**2 + 1e-9 * covariance.diagonal())
        return values, chances, mean, covariance

    def draw(self, count: int) -> tuple[Array, Array]:
        """The next starts in the cycle of kinds, and their warm-ups."""
        values, chances, mean, covariance = self._cloud
        n_components, d = self.problem.n_components, len(mean)
        kinds = (self.drawn + np.arange(count)) % len(_KINDS)
        self.drawn += count
        manner, whitened = (np.array(part)[kinds] for part in list(zip(*_KINDS, strict=True))[:2])
        means = np.empty((count, n_components, d))
        shapes = np.stack([np.diag(covariance.diagonal()), covariance])
        if not self.problem.form.unit_free:
            shapes[0] = np.eye(d) * covariance.diagonal().mean()
        for white, root in enumerate(np.linalg.cholesky(shapes)):
            middle = (manner == "middle") & (whitened == white)
            noise = self.rng.standard_normal((middle.sum(), n_components, d))
            means[middle] = mean + noise @ root.T * (0.7 / np.sqrt(d))
            spread = (manner == "spread") & (whitened == white)
            columns = np.linalg.inv(root) @ values.T
            uniforms = self.rng.random((spread.sum(), n_components, 2 + int(np.log(n_components))))
            means[spread] = values[_spread_centres(columns, chances, uniforms)]
        rows = manner == "rows"
        keys = self.rng.exponential(size=(rows.sum(), len(values))) / chances
        means[rows] = values[np.argpartition(keys, n_components - 1)[:, :n_components]]
        # Narrow components share the rows out nearly as a hard partition would.
        width = np.where(manner == "middle", 1.0, np.where(manner == "rows", 0.3, 0.02))
        covariances = shapes[whitened.astype(int)] * width[:, None, None]
        return _mixtures(means, covariances[:, None]), _WARM_UPS[kinds]


def _merged_pairs(mixture: Array) -> tuple[Array, Array]:
    """Every pair of components as one, those that lose least by it first."""
    pairs = np.transpose(np.triu_indices(len(mixture), 1))
    if len(pairs) > 200:
        gaps = np.square(np.diff(mixture[pairs, -1, :-1], axis=1)).sum(axis=(1, 2))
        light = np.argsort(mixture[pairs, -1, -1].min(axis=1) * gaps)
        pairs = pairs[light[:200]]
    both = mixture[pairs]
    weights = both[..., -1, -1]
    shares = weights / weights.sum(axis=1, keepdims=True)
    merged = (both * shares[..., None, None]).sum(axis=1)
    gap = both[:, 0, -1, :-1] - both[:, 1, -1, :-1]
    merged[:, :-1, :-1] += shares.prod(axis=1)[:, None, None] * gap[:, :, None] * gap[:, None]
    merged[:, -1, -1] = weights.sum(axis=1)
    own = np.linalg.slogdet(mixture[:, :-1, :-1])[1][pairs] / 2 - np.log(shares)
    loss = weights * (np.linalg.slogdet(merged[:, :-1, :-1])[1][:, None] / 2 - own)
    order = np.argsort(loss.sum(axis=1))
    return pairs[order], merged[order]


def split(component: Array, rng: np.random.Generator | None = None) -> Array:
    """Two halves with the same total moments, apart along the longest or a random axis."""
    values, vectors = np.linalg.eigh(component[:-1, :-1])
    direction = np.eye(len(values))[-1] if rng is None else rng.standard_normal(len(values))
    step = 0.8 * vectors @ (np.sqrt(np.abs(values)) * direction / np.linalg.norm(direction))
    halves = np.stack([component, component])
    halves[:, -1, :-1] += [step, -step]
    halves[:, :-1, :-1] -= np.outer(step, step)
    halves[:, -1, -1] /= 2
    return halves


def grown(mixture: Array) -> Array:
    """Starts with one component more: each in turn split in two, or into a core and a halo."""
    starts = []
    for k, component in enumerate(mixture):
        nested = np.stack([component, component])
        nested[:, :-1, :-1] *= np.array([0.2, 1.8])[:, None, None]
        nested[:, -1, -1] /= 2
        others = np.delete(mixture, k, axis=0)
        starts += [np.concatenate([others, pair]) for pair in (split(component), nested)]
    return np.array(starts)


def moves(problem: Problem, mixture: Array, rng: np.random.Generator, most: int) -> Array:
    """Merge two components, and with the one set free split another or cover ill-fitted rows."""
    data = problem.data
    pairs, merged = _merged_pairs(mixture)
    worst = data.values[log_densities(data, mixture, problem.form.diagonal).argmin()]
    planted = np.average(mixture, axis=0, weights=mixture[:, -1, -1])
    planted[-1, :-1] = np.nan_to_num((worst - data.scaling.shift) / data.scaling.scale)
    planted[-1, -1] = 0.01
    bulk = np.log(mixture[:, -1, -1]) + np.linalg.slogdet(mixture[:, :-1, :-1])[1] / 2
    starts = []
    for rank, ((i, j), union) in enumerate(zip(pairs, merged, strict=True)):
        base = mixture.copy()
        base[i], base[j] = union, planted
        if rank < 2:
            starts.append(base.copy())
        for k in np.argsort(-bulk)[: max(most // 2, 2)]:
            if k != j and (k != i or rank == 0):
                start = base.copy()
                start[[k, j]] = split(base[k], rng if k == i or rank % 2 else None)
                starts.append(start)
        if len(starts) >= most:
            break
    chosen = np.array(starts[:most])
    chosen[..., -1, -1] /= chosen[..., -1, -1].sum(axis=1, keepdims=True)
    return chosen


def on_peak(problem: Problem, mixture: Array, rng: np.random.Generator) -> Array | None:
    """One start that frees a component for a tight cluster which the mixture misses, if any."""
    if len(mixture) < 2 or (peak := unexplained_peak(problem.data, mixture, rng)) is None:
        return None
    pairs, merged = _merged_pairs(mixture)
    start = mixture.copy()
    start[pairs[0]] = merged[0], peak
    start[:, -1, -1] /= start[:, -1, -1].sum()
    return start[None]


def from_labels(problem: Problem, values: Array, weights: Array | None, labels: Array) -> Array:
    """The M-step on a partition of the user's rows. Missing cells count as their group's mean."""
    scaling, d = problem.data.scaling, problem.data.d
    at, moments = np.zeros((2, problem.n_components, d + 1, d + 1))
    for k in range(problem.n_components):
        group = (values[labels == k] - scaling.shift) / scaling.scale
        counts = np.ones(len(group)) if weights is None else weights[labels == k]
        at[k, d, :d] = counts @ np.nan_to_num(group) / np.maximum(counts @ (group == group), 1e-300)
        centred = np.nan_to_num(group - at[k, d, :d])
        moments[k, :d, :d], moments[k, d, d] = centred.T * counts @ centred, counts.sum()
    return maximise_once(moments, at, problem.rules, scratch(problem.n_components, d))
