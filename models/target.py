"""One posterior: the data, the form and the prior, as the samplers need them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, multigammaln

from ..em.base import refuse_text
from ..em.data import Data, check_weights
from ..em.errors import InputError
from ..em.feasibility import check_size
from ..em.fit import check_count
from ..em.forms import ALIASES, EQUAL, IDENTITY, Form
from ..em.jit import Array
from ..em.linalg import LOG_2PI
from .density import Model, State, constrain_all, unconstrain_all
from .prior import Prior

MAX_WRITTEN_OUT_ROWS = 20_000_000


def bayesian_form(name: str, d: int) -> Form:
    form = Form.named(name)
    if d == 1:
        return Form.named("tied" if form.volume == EQUAL else "full")
    if form.name not in ALIASES:
        raise InputError(
            f"The Bayesian mixture has no {name} form. Use one of {', '.join(ALIASES)}."
        )
    return form


def write_out(values: Array, counts: Array) -> Array:
    if counts.sum() > MAX_WRITTEN_OUT_ROWS:
        raise InputError(
            f"This step writes each counted row out, and {counts.sum():.0f} rows are over its "
            f"limit of {MAX_WRITTEN_OUT_ROWS}. Use the default sampler on complete rows, or EM."
        )
    return np.repeat(values, counts.astype(int), axis=0)


@dataclass(frozen=True, eq=False)
class Target:
    data: Data
    form: Form
    n_components: int
    prior: Prior
    values: Array  # as the user gave them
    counts: Array | None

    @classmethod
    def of(
        cls,
        X: Any,
        n_components: int,
        covariance_type: str,
        prior: Prior | None,
        resolution: Any,
        sample_weight: Any = None,
        names: list[str] | None = None,
    ) -> "Target":
        refuse_text(X)
        values = np.asarray(X, dtype=float)
        if values.ndim != 2:
            raise InputError("The data must be a table. For one column, use X.reshape(-1, 1).")
        if names is None:
            names = list(map(str, getattr(X, "columns", (f"x{j}" for j in range(values.shape[1])))))
        counts = check_weights(sample_weight, len(values))
        if counts is not None and (fractional := counts != np.rint(counts)).any():
            raise InputError(
                f"The weight of row {fractional.argmax() + 1} is {counts[fractional.argmax()]:g}, "
                "but a posterior takes weights as counts of rows. Give whole numbers, or use EM."
            )
        data = Data.prepare(values, counts, names, resolution)
        if data.incomplete and data.weights is not None:
            # Each copy of an incomplete row has missing cells of its own.
            copies = np.where(np.isnan(data.values).any(axis=1), data.weights, 1)
            data = data.take(
                write_out(np.arange(data.n), copies), write_out(data.weights / copies, copies)
            )
        form = bayesian_form(covariance_type, data.d)
        check_size(data, check_count("n_components", n_components))
        prior = (prior or Prior()).completed(data.values)
        return cls(data.suited_to(form), form, int(n_components), prior, values, counts)

    def observed_rows(self) -> Array:
        """The user's rows in order, with counts written out and empty rows dropped."""
        values = self.values if self.counts is None else write_out(self.values, self.counts)
        return values[~np.isnan(values).all(axis=1)] if self.data.n_empty else values

    def with_prior(self, prior: Prior) -> "Target":
        return replace(self, prior=prior.completed(self.data.values))

    @cached_property
    def fixed_scale(self) -> Array:
        """Standardised; zero where the scale is learned."""
        scale, d = self.data.scaling.scale, self.data.d
        if self.prior.scale is None:
            return np.zeros((d, d))
        matrix = self.prior.scale / np.outer(scale, scale)
        return np.eye(d) * matrix.trace() / d if self.form.shape == IDENTITY else matrix

    @cached_property
    def model(self) -> Model:
        prior, scaling, d, k = self.prior, self.data.scaling, self.data.d, self.n_components
        groups = 1 if self.form.volume == EQUAL else k
        span, block = (1 if self.form.shape == IDENTITY else d), (1 if self.form.diagonal else d)
        # A diagonal form's variances keep the marginal that the inverse Wishart gives them.
        dof, learned = float(prior.dof - d + block), prior.scale is None
        mean_sd, alpha = prior.mean_sd / scaling.scale, float(prior.concentration)
        constant = gammaln(k * alpha) - k * gammaln(alpha)
        constant -= k * (np.log(mean_sd).sum() + d * LOG_2PI / 2)
        constant += groups * span * np.log(2) * (1 - dof / 2)
        constant -= groups * (span // block) * multigammaln(dof / 2, block)
        shape, rate = 0.0, np.zeros(span)
        if learned:
            shape = float(prior.scale_shape)
            rate = shape / (prior.scale_mean / scaling.scale**2).reshape(span, -1).mean(axis=1)
            constant += (shape * np.log(rate) - gammaln(shape)).sum()
        else:
            scale = np.diag(self.fixed_scale.diagonal()[:span]) if block == 1 else self.fixed_scale
            constant += groups * dof / 2 * np.linalg.slogdet(scale)[1]
        floor = self.data.floor.reshape(span, -1).max(axis=1)
        mean = (prior.mean - scaling.shift) / scaling.scale
        return Model(
            groups, span, block, learned, alpha, mean, mean_sd, dof, shape, rate, floor,
            float(constant),
        )  # fmt: skip

    @property
    def n_scales(self) -> int:
        return self.model.span * self.model.learned

    @cached_property
    def coordinate_groups(self) -> Array:
        """A group for each coordinate; given the labels, groups are nearly independent."""
        k, d, model = self.n_components, self.data.d, self.model
        columns = np.tril_indices(model.block)[1]
        n_blocks = model.groups * model.span // model.block
        roots = (np.arange(n_blocks)[:, None] * model.block + columns).ravel()
        parts = np.zeros(k - 1), np.repeat(np.arange(k), d) + 1, roots + k + 1
        return np.concatenate([*parts, -1 - np.arange(self.n_scales)])

    @property
    def size(self) -> int:
        return len(self.coordinate_groups)

    def state(self) -> State:
        mixture, factors = np.zeros((2, self.n_components, self.data.d + 1, self.data.d + 1))
        return State(
            mixture, self.fixed_scale.copy(), factors, np.zeros((6, *self.fixed_scale.shape))
        )

    def constrain(self, points: Array) -> tuple[Array, Array]:
        """Mixtures and learned scales, standardised."""
        state = self.state()
        mixtures = np.empty((len(points), *state.mixture.shape))
        scales = np.empty((len(points), self.n_scales))
        constrain_all(np.ascontiguousarray(points), self.model, state, mixtures, scales)
        return mixtures, scales

    def unconstrain(self, mixtures: Array, scales: Array) -> Array:
        points = np.empty((len(mixtures), self.size))
        mixtures, scales = np.ascontiguousarray(mixtures), np.ascontiguousarray(scales)
        unconstrain_all(mixtures, scales, self.model, self.state(), points)
        return points

    def starts_at(self, mixtures: Array) -> Array:
        """Points near EM optima: clear of the floor, and with a scale that suits them."""
        mixtures, d, model = mixtures.copy(), self.data.d, self.model
        mixtures[..., :d, :d] += np.diag(0.2 * self.data.floor**2)
        mixtures[..., range(d), range(d)] *= 1 + 1e-9
        mixtures[..., d, d] = np.maximum(mixtures[..., d, d], 1e-6)
        precisions = np.linalg.inv(mixtures[..., :d, :d]).diagonal(axis1=-2, axis2=-1)
        return self.unconstrain(mixtures, model.dof / precisions.mean(axis=1)[:, : self.n_scales])

    def draw_untruncated(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Covariance blocks and scales from the prior, and which draws clear the floor."""
        model, size = self.model, self.model.block
        scales = (
            rng.gamma(model.scale_shape, size=(count, self.n_scales))
            / model.scale_rate[: self.n_scales]
        )
        if model.learned:
            root = np.sqrt(scales).reshape(count, 1, -1, size, 1) * np.eye(size)
        elif size == 1:
            root = np.sqrt(self.fixed_scale.diagonal()[: model.span]).reshape(-1, 1, 1)
        else:
            root = np.linalg.cholesky(self.fixed_scale)
        shape = (count, model.groups, model.span // size, size)
        bartlett = np.tril(rng.standard_normal((*shape, size)), -1)
        bartlett += np.sqrt(rng.chisquare(model.dof - np.arange(size), shape))[..., None] * np.eye(
            size
        )
        half = np.linalg.solve(bartlett, root.mT)
        blocks, floor = half.mT @ half, model.floor.reshape(-1, size, 1)
        least = np.linalg.eigvalsh(blocks / (floor * floor.mT))[..., 0]
        return blocks, scales, (least > 1).all(axis=(1, 2))

    def _prior_batches(self, wanted: int, rng: np.random.Generator) -> tuple[Array, Array, int]:
        batch = min(max(2 * wanted, 100), 2**21 // (self.model.groups * self.data.d**2) + 1)
        kept: list[tuple[Array, Array]] = []
        while (found := sum(len(blocks) for blocks, _ in kept)) < wanted:
            if len(kept) >= 200 and found < 1e-4 * batch * len(kept):
                raise InputError(
                    "Almost all of the prior lies below the floor that the data's resolution "
                    "sets. Give the prior a larger scale, or pass a finer resolution."
                )
            blocks, scales, clear = self.draw_untruncated(batch, rng)
            kept.append((blocks[clear], scales[clear]))
        blocks, scales = map(np.concatenate, zip(*kept, strict=True))
        return blocks, scales, batch * len(kept)

    def draw_prior(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Mixtures and scales, standardised."""
        model, d, k = self.model, self.data.d, self.n_components
        blocks, scales = (part[:count] for part in self._prior_batches(count, rng)[:2])
        mixtures = np.zeros((count, k, d + 1, d + 1))
        mixtures[..., :d, :d] = blocks[:, :, 0] if model.block > 1 else blocks[..., 0] * np.eye(d)
        mixtures[..., d, :d] = rng.normal(model.mean, model.mean_sd, (count, k, d))
        mixtures[..., d, d] = rng.dirichlet(np.full(k, model.concentration), count)
        return mixtures, scales

    def log_mass_above_floor(self, rng: np.random.Generator) -> tuple[float, float]:
        """The log of the constant that truncation takes from the prior, and its standard error."""
        wanted = min(4000, 2**22 // (self.model.groups * self.data.d**2) + 100)
        blocks, _, tried = self._prior_batches(wanted, rng)
        share = len(blocks) / tried
        return float(np.log(share)), float(np.sqrt((1 - share) / len(blocks)))

    def log_prior(self, mixtures: Array) -> Array:
        """Up to a constant, with any learned scale integrated out."""
        model, d = self.model, self.data.d
        result = (model.concentration - 1) * np.log(mixtures[..., d, d]).sum(axis=1)
        result -= (
            np.square((mixtures[..., d, :d] - model.mean) / model.mean_sd).sum(axis=(1, 2)) / 2
        )
        covariances = mixtures[:, : model.groups, : model.span, : model.span]
        result -= (model.dof + model.block + 1) / 2 * np.linalg.slogdet(covariances)[1].sum(axis=1)
        precision = np.linalg.inv(covariances).sum(axis=1)
        if not model.learned:
            scale = self.fixed_scale[: model.span, : model.span]
            return result - (precision * scale).sum(axis=(1, 2)) / 2
        rate = model.scale_rate + precision.diagonal(axis1=1, axis2=2) / 2
        return result - (model.scale_shape + model.groups * model.dof / 2) * np.log(rate).sum(
            axis=1
        )
