"""A PyMC model that holds an `MvNormalMixture`, as functions of one flat *point*."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection, RaveledVars
from pymc.pytensorf import extract_obs_data, join_nonshared_inputs

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.mixture.parameters import Components
from ..distributions.pymc_mixture import MixtureRV, parameters_of


def mixture_in(model: Any) -> Any:
    """The model's one observed `MvNormalMixture`."""
    if not isinstance(model, pm.Model):
        raise InputError(f"model is a {type(model).__name__}. Give a pm.Model.")
    found = [each for each in model.observed_RVs if isinstance(each.owner.op, MixtureRV)]
    if len(found) != 1:
        raise InputError(
            f"The model holds {len(found)} observed MvNormalMixture variables, and needs just one. "
            "Use mixlens.models.MvNormalMixture in place of pm.Mixture, or sample the model "
            "yourself and pass its trace."
        )
    return found[0]


def rows_of(model: Any) -> Array:
    rows = extract_obs_data(model.rvs_to_values[mixture_in(model)])
    return np.asarray(rows, dtype=float).reshape(-1, rows.shape[-1])


class CompiledModel:
    """A point holds the unconstrained values of the model's free variables, end to end."""

    def __init__(self, model: Any) -> None:
        parameters = parameters_of(mixture_in(model))
        if discrete := model.discrete_value_vars:
            raise InputError(
                f"NUTS cannot sample the discrete variable {discrete[0].name!r}. Sum it out, or "
                "use pm.sample and pass its trace."
            )
        if not model.value_vars:
            raise InputError("The model has no free variables. Give its parameters priors.")
        self.model = model
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*BLAS")  # numba brings its own
            self._compile(parameters)

    def _compile(self, parameters: list[Any]) -> None:
        model = self.model
        self.initial_values = model.initial_point(random_seed=0)
        in_order = {each.name: self.initial_values[each.name] for each in model.value_vars}
        self.initial_point, self._layout = DictToArrayBijection.map(in_order)
        self.shapes = [values.shape for values in in_order.values()]
        sizes = [values.size for values in in_order.values()]
        self.variable_of_coordinate = np.repeat(np.arange(len(sizes)), sizes)

        traced = [*model.free_RVs, *model.deterministics]
        self.names = [each.name for each in traced]
        outputs = model.replace_rvs_by_values([*parameters, *traced])
        outputs, point = join_nonshared_inputs(self.initial_values, outputs, model.value_vars)
        self.with_gradient = model.logp_dlogp_function(
            ravel_inputs=True, initial_point=self.initial_values, trust_input=True
        )
        self._expand = pm.compile([point], outputs, trust_input=True, on_unused_input="ignore")
        self.with_gradient.set_extra_values({})

    @property
    def size(self) -> int:
        return len(self.initial_point)

    def raveled(self, point: Array) -> RaveledVars:
        return RaveledVars(point, self._layout)

    def log_density(self, point: Array) -> float:
        value = float(self.with_gradient([point])[0])
        return value if np.isfinite(value) else -np.inf

    def gradient(self, point: Array) -> Array:
        return self.with_gradient([point])[1]

    def mixture_at(self, point: Array) -> Components:
        return Components(*self._expand(point)[:3])

    def values_at(self, points: Array) -> tuple[Components, dict[str, Array]]:
        """The stack of mixtures, and each of the model's variables."""
        each = ([np.array(value) for value in self._expand(point)] for point in points)
        stacks = [np.array(values) for values in zip(*each, strict=True)]
        return Components(*stacks[:3]), dict(zip(self.names, stacks[3:], strict=True))
