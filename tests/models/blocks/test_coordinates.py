"""Each block's unconstrained coordinates, and its log prior in them."""

from functools import partial

import numpy as np
import pytest
from geweke import MODELS
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.layout import matrices
from mixlens.models.blocks import covariances, joint, means, scale, weights
from oracles import prior as oracle
from samples import blobs
from targets import target_for

UNITS = np.array([1, 30, 0.01])
pytestmark = [
    pytest.mark.parametrize("name", MODELS),
    pytest.mark.parametrize(("k", "d"), [(1, 2), (2, 1), (3, 3)]),
]


@kernel
def _log_priors(blocks, point, state):
    joint.constrain(blocks, point, state)
    components = matrices(state.parameters, blocks.layout)
    factors = matrices(state.factors, blocks.layout)
    return (
        weights.log_prior(blocks.weights, components),
        means.log_prior(blocks.means, components),
        covariances.log_prior(blocks.covariances, point, factors, state.scale),
        scale.log_prior(blocks.scale, state.scale),
    )


@pytest.fixture
def target(name, k, d):
    X, model = blobs(40, d, 2)[0] * UNITS[:d] + 5, MODELS[name]
    return target_for(X, k, model.form, model.prior(X.mean(0), X.std(0)), UNITS[:d] / 2)


def test_there_is_a_coordinate_for_each_free_parameter(target):
    assert target.size == target.spec.n_parameters + target.blocks.scale.size
    assert len(target.blocks.coordinate_groups()) == target.size


def test_every_point_is_a_mixture_above_the_floor_and_comes_back(target, rng):
    points = rng.normal(size=(50, target.size)) / 2
    unknowns = target.constrain(points)
    mixtures = unknowns.mixtures.in_user_units(target.data.scaling)
    np.testing.assert_allclose(mixtures.weights.sum(axis=1), 1, rtol=1e-14)
    assert oracle.above_floor(mixtures.covariances, target.data.scaling.floor).all()
    np.testing.assert_allclose(target.unconstrain(unknowns), points, atol=1e-9)


def test_a_mixture_below_the_floor_has_no_coordinates(target):
    unknowns = target.constrain(np.zeros((2, target.size)))
    unknowns.mixtures.covariances[1] = np.diag(0.99 * target.data.floor**2)
    assert np.isnan(target.unconstrain(unknowns)[:, 0]).tolist() == [False, True]


def test_log_priors_are_scipys_densities_times_the_jacobian(target, rng, values_at):
    blocks, form = target.blocks, target.spec.form.name
    point = rng.normal(size=target.size) / 2
    found = np.array(_log_priors(blocks, point, joint.new_state(blocks)))
    found += [block.log_constant for block in blocks.in_coordinate_order()[:4]]

    densities = oracle.log_densities(target.prior, form, values := values_at(target, point))
    jacobians = oracle.log_jacobians(form, partial(values_at, target), point)
    expected = {name: densities[name] + jacobians[name] for name in densities}
    # The scale's block holds the inverse Wisharts' terms in its standardised determinant.
    dof, scales = oracle.piece_priors(target.prior, form, values)
    units = np.broadcast_to(np.diag(target.data.scaling.spread**2), values["covariances"].shape)
    ratios = np.linalg.slogdet(scales)[1] - np.linalg.slogdet(oracle.pieces(form, units))[1]
    expected["covariances"] -= dof / 2 * ratios.sum()
    expected["scale"] += dof / 2 * ratios.sum()
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-6)
