"""For every block, the compiled sampler, the PyMC model and SciPy have one density."""

from functools import partial

import numpy as np
import pytensor.tensor as pt
import pytest
from geweke import FORMS, MODELS, Model
from mixlens.em.core.context import Context
from mixlens.models import Prior, build_model
from mixlens.models.mcmc.chain import Plan
from mixlens.models.mcmc.chains import Chains
from mixlens.models.mcmc.jumps import Proposal
from mixlens.models.mcmc.region import Template
from oracles import prior as oracle
from samples import blobs, log_likelihood, with_gaps
from targets import target_for

X, K = blobs(40, 3, 2)[0] * [1, 30, 0.01] + 5, 3
RESOLUTION = [0.5, 9, 0.002]
CASES = {f"{name}-gaps-counts": (model, True) for name, model in MODELS.items()}
CASES |= {f"{form}-default": (Model(form, lambda *_: Prior()), False) for form in FORMS}


def value_point(model, target, point):
    """One of the compiled sampler's points, as the PyMC model's unconstrained values."""
    variables, values = target.variables(target.constrain(point[None]).at(0)), {}
    for variable in model.free_RVs:
        value = pt.as_tensor(variables[variable.name].values)
        if (transform := model.rvs_to_transforms[variable]) is not None:
            value = transform.forward(value, *variable.owner.inputs)
        values[model.rvs_to_values[variable].name] = value.eval(mode="FAST_COMPILE")
    return values


def compiled_density(target, point, rng):
    """A chain that makes no move scores its start."""
    template = Template.of(target.constrain(point[None]).mixtures)
    chains = Chains.at(target, point[None], Context(rng))
    draws = chains.run(template, Proposal.none(), Plan(sweeps=0), 1)
    return draws.log_density[0] + target.data.log_jacobian


@pytest.mark.parametrize("name", CASES)
def test_densities_and_variables_are_equal(name, rng, values_at, interpreted):
    (form, make_prior), awkward = CASES[name]
    rows, counts = (with_gaps(X), np.arange(40) % 3) if awkward else (X, None)
    prior = make_prior(X.mean(0), X.std(0))
    target = target_for(rows, K, form, prior, RESOLUTION, counts)
    model = build_model(
        rows, K, covariance_type=form, prior=prior, resolution=RESOLUTION, sample_weight=counts
    )

    variables = target.variables(target.constrain(np.zeros((1, target.size))))
    declared = [each.name for each in model.free_RVs + model.deterministics]
    dims = {each: tuple(model.named_vars_to_dims.get(each, ())) for each in declared}
    assert {each: variable.dims for each, variable in variables.items()} == dims

    logp = model.compile_logp()
    for point in rng.normal(size=(3, target.size)) / 2:
        ours, values = compiled_density(target, point, rng), values_at(target, point)
        # PyMC centres the log weights where the sampler divides by the last: a Jacobian of K.
        assert ours == pytest.approx(logp(value_point(model, target, point)) - np.log(K), rel=1e-9)

        mixture = values["weights"], values["means"], values["covariances"]
        scipys = log_likelihood(rows, *mixture, row_weights=counts if awkward else 1)
        scipys += sum(oracle.log_densities(target.prior, form, values).values())
        scipys += sum(oracle.log_jacobians(form, partial(values_at, target), point).values())
        assert ours == pytest.approx(scipys, rel=1e-9, abs=1e-6)
