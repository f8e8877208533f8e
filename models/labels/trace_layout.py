"""Finding the components in a trace that anyone may have made."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.forms import Form
from ...em.core.threads import thread_count
from ...em.core.validation import default_names
from ...em.data.scaling import Scaling
from ...em.mixture.parameters import Components, Parameters
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ..core.settings import SETTINGS
from .by_rows import Chunk, Classifications
from .methods import Relabeller, gaussian_features

SAMPLE = ("chain", "draw")
_AUTOMATIC = re.compile(r".+_dim_\d+")
_CHUNK_CELLS = 2**22


@dataclass
class TraceLayout:
    tree: xr.DataTree
    dim: str | Sequence[str]
    allocations: Sequence[str] = ()

    def __post_init__(self) -> None:
        if "posterior" not in self.tree.children or set(SAMPLE) - set(self.tree["posterior"].dims):
            raise InputError(
                "The trace has no posterior group with chain and draw dimensions. Pass the "
                "DataTree that pm.sample or ArviZ returns."
            )
        self.posterior = self.tree["posterior"].to_dataset()
        self.named = [self.dim] if isinstance(self.dim, str) else list(self.dim)
        sizes = {str(d): n for d, n in self.posterior.sizes.items() if d not in SAMPLE}
        if unknown := [name for name in self.named if name not in sizes]:
            listed = ", ".join(f"{name} ({size})" for name, size in sizes.items()) or "none"
            raise InputError(f"The posterior has no dimension {unknown[0]!r}. It has: {listed}.")
        if len({sizes[name] for name in self.named}) != 1:
            raise InputError(f"The dimensions {self.named} differ in length. Name only components.")
        self.n_components = sizes[self.named[0]]
        self.shape = tuple(self.posterior.sizes[name] for name in SAMPLE)
        for name in self.allocations:
            self.variable(name)

    def variable(self, name: str) -> xr.DataArray:
        for node in (self.tree["posterior"], *self.tree.subtree):
            if name in node.data_vars:
                return node[name]
        raise InputError(
            f"The trace has no variable {name!r}. It has: {', '.join(map(str, self.posterior))}."
        )

    @cached_property
    def _twins(self) -> set[str]:
        """Second copies of the dimension, as a transition matrix has: `state_bis`, `state_to`."""
        pattern = "|".join(map(re.escape, self.named))
        twin = re.compile(rf"({pattern})(_?(bis|to|from|next|prev|2|T)|_|')")
        return {str(name) for name in self.posterior.dims if twin.fullmatch(str(name))}

    def axes(self, variable: Any, name: str) -> list[int]:
        """Which of a variable's axes run over the components."""
        fitting = [i for i, size in enumerate(variable.shape) if size == self.n_components]
        axes = [i for i in fitting if variable.dims[i] in {*self.named, *self._twins}]
        # ArviZ names each variable's dimensions apart, so one such name stands for all that fit.
        if (
            len(self.named) > 1
            or not _AUTOMATIC.fullmatch(self.named[0])
            or name in self.allocations
        ):
            return axes
        automatic = [i for i in fitting if _AUTOMATIC.fullmatch(variable.dims[i])]
        if len(automatic) > 1:
            both = ", ".join(variable.dims[i] for i in automatic)
            raise InputError(
                f"Variable {name!r} has several unnamed dimensions of length {self.n_components} "
                f"({both}), and any might be the components. List every component dimension."
            )
        return axes or automatic

    def flat(self, variable: xr.DataArray) -> Array:
        """Values with chains end to end along the first axis."""
        positions = [variable.dims.index(name) for name in SAMPLE]
        values = np.moveaxis(variable.values, positions, (0, 1))
        return values.reshape(-1, *values.shape[2:])

    @cached_property
    def parameters(self) -> dict[str, Array]:
        """values[draw, component, feature] of each variable that has components."""
        found = {}
        for name, variable in self.posterior.data_vars.items():
            axes = self.axes(variable, str(name))
            if not axes or set(SAMPLE) - set(variable.dims) or variable.dtype.kind not in "fiub":
                continue
            own = [i for i, dim in enumerate(variable.dims) if dim not in SAMPLE]
            positions = [1 + own.index(axis) for axis in axes]
            values = np.moveaxis(self.flat(variable), positions, range(1, len(axes) + 1))
            values = np.einsum(f"s{'k' * len(axes)}...->sk...", values)
            values = values.reshape(len(values), self.n_components, -1)
            step = (values.shape[2] - 1) // SETTINGS.relabelling.most_features + 1
            values = values[..., ::step].astype(float)
            if not np.isfinite(values).all():
                raise InputError(f"Variable {name!r} has missing or infinite draws. Drop them.")
            found[str(name)] = values
        if not found:
            raise InputError(f"No sampled variable has the dimension {self.named[0]!r}.")
        return found

    @cached_property
    def _gaussian(self) -> Predictor | None:
        """The draws as mixtures, if they are in the layout that `BayesianMixture` uses."""
        names, k = Components._fields, self.n_components
        if not set(names) <= set(self.parameters):
            return None
        weights, means, covariances = (self.flat(self.posterior[name]) for name in names)
        d = means.shape[-1]
        if (weights.shape[1:], means.shape[1:], covariances.shape[1:]) != ((k,), (k, d), (k, d, d)):
            return None
        variances = covariances[0].diagonal(axis1=1, axis2=2).mean(axis=0)
        spread = np.sqrt(np.where(variances > 0, variances, 1.0))  # the draw may be invalid
        scaling = Scaling.exact(means[0].mean(axis=0), spread)
        spec, components = (
            Specification(k, Form.named("full"), d),
            Components(weights, means, covariances),
        )
        stack = Parameters.from_user_units(spec, scaling, components)
        return Predictor(stack, scaling, default_names(d), thread_count(None))

    def _classify(self, predictor: Predictor, values: Array) -> Classifications:
        if values.shape[1] != len(predictor.names):
            raise InputError(
                f"The data have {values.shape[1]} columns and the trace's means have "
                f"{len(predictor.names)}. Pass the columns that were fitted."
            )

        def produce() -> Iterator[Chunk]:
            for span, _, membership in predictor.chunks(values):
                # An invalid draw gives NaN for every row, which is cheaper to see than to foresee.
                if np.isnan(membership[:, 0, 0]).any():
                    self._refuse_invalid(predictor.stack)
                yield Chunk(span, self.n_components, membership)

        return Classifications(produce, len(predictor.stack), self.n_components, len(values))

    def _refuse_invalid(self, stack: Parameters) -> None:
        if not (valid := stack.is_valid()).all():
            chain, draw = np.unravel_index(valid.argmin(), self.shape)
            raise InputError(
                f"Draw {draw} of chain {chain} has a negative weight, or a covariance that is not "
                "positive definite, so it cannot classify rows. Drop it, or leave out the data."
            )

    def _features(self, raw: Array) -> Array:
        """The raw parameters serve where a variance is not positive, since one NaN spoils all."""
        if self._gaussian and (self._gaussian.stack.variances > 0).all():
            return gaussian_features(self._gaussian.stack)
        return raw

    def lowest_code(self, name: str) -> int:
        """0, or 1 where labels are counted as Stan and JAGS count them."""
        values, k = self.variable(name).values, self.n_components
        low, high = values.min(), values.max()
        whole = values.dtype.kind in "iub" or (values == np.rint(values)).all()
        if not whole or low < 0 or high > k or (low == 0 and high == k):
            raise InputError(
                f"Allocations {name!r} must be whole numbers from 0 to {k - 1}, or 1 to {k}."
            )
        return 1 if high == k else 0

    def _classifications(
        self, values: Array | None, memberships: str | None
    ) -> Classifications | None:
        k, labels, chances = self.n_components, None, None
        if self.allocations:
            labels = self.flat(self.variable(self.allocations[0]))
            labels, lowest = labels.reshape(len(labels), -1), self.lowest_code(self.allocations[0])
        if memberships:
            variable = self.variable(memberships)
            if variable.ndim != 4 or len(axes := self.axes(variable, memberships)) != 1:
                raise InputError(
                    f"{memberships!r} must have dimensions chain, draw, row, component."
                )
            chances = self.flat(variable.transpose(*SAMPLE, variable.dims[axes[0]], ...))
        elif values is not None and labels is None and self._gaussian:
            return self._classify(self._gaussian, values)
        given = labels if chances is None else chances
        if given is None:
            return None
        n_draws, n_rows = len(given), given.shape[-1]
        size = max(_CHUNK_CELLS // (n_draws * k), 1)

        def produce() -> Iterator[Chunk]:
            for first in range(0, n_rows, size):
                span = slice(first, first + size)
                codes = None if labels is None else labels[:, span] - lowest
                yield Chunk(span, k, None if chances is None else chances[..., span], codes)

        return Classifications(produce, n_draws, k, n_rows)

    def _values(self, data: Any) -> Array:
        fitted = self.posterior.coords.get("feature")
        if fitted is not None and set(fitted.values) <= set(getattr(data, "columns", ())):
            data = data[list(fitted.values)]
        values = np.asarray(data, dtype=float)
        return values.reshape(len(values), -1)

    def ordering_variable(self, name: str | None) -> str:
        likely = (each for each in self.parameters if re.match(r"mean|mu|loc|rate|lam", each))
        name = name or next(likely, next(iter(self.parameters)))
        if name not in self.parameters:
            raise InputError(f"Cannot order by {name!r}. Use one of {', '.join(self.parameters)}.")
        return name

    def relabeller(self, data: Any, memberships: str | None, order_by: str | None) -> Relabeller:
        parameters = {name: x for name, x in self.parameters.items() if name != memberships}
        parameters = parameters or self.parameters
        raw = np.concatenate(list(parameters.values()), axis=2)
        stats: Any = self.tree.children.get("sample_stats", {})
        names = [name for name in ("lp", "logp") if name in stats]
        values = None if data is None else self._values(data)
        return Relabeller(
            self._features(raw),
            raw,
            self.parameters[self.ordering_variable(order_by)][..., 0],
            self.flat(stats[names[0]]) if names else None,
            self._classifications(values, memberships),
            values,
        )
