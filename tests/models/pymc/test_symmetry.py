"""Permuting a model's coordinates permutes its mixture, whatever its variables are."""

import itertools

import numpy as np
import pymc as pm
import pytest
from mixlens.em import InputError
from mixlens.models import MvNormalMixture, build_model
from mixlens.models.pymc.compiled import CompiledModel
from mixlens.models.pymc.symmetry import find_symmetry
from samples import blobs
from user_models import with_lkj_factors, with_sds

pytestmark = pytest.mark.usefixtures("interpreted")
# K, the columns and the packed factors have equal lengths, so that lengths alone would mislead.
TWO, THREE = blobs(20, 2)[0], blobs(20, 3)[0]
MODELS = {
    "ours": (lambda: build_model(THREE, 3), True),
    "lkj": (lambda: with_lkj_factors(TWO, 3), True),
    "hierarchy": (lambda: with_sds(THREE, 3), True),
    "uneven weights": (lambda: with_sds(THREE, 3, concentration=[1, 2, 9]), False),
}


def symmetry_of(model, rng):
    compiled = CompiledModel(model)
    points = compiled.initial_point + rng.normal(size=(4, compiled.size)) / 5
    return compiled, find_symmetry(compiled, points[:3]), points[3]


@pytest.mark.parametrize("name", MODELS)
def test_every_permutation_moves_whole_components(name, rng):
    make, is_exchangeable = MODELS[name]
    compiled, symmetry, point = symmetry_of(make(), rng)
    assert symmetry.is_exchangeable == is_exchangeable
    mixture, heights = compiled.values_at(point[None])[0].at(0), []
    for order in map(np.array, itertools.permutations(range(3))):
        (moved,) = symmetry.permuted(point[None], order)
        heights.append(compiled.log_density(moved))
        for found, expected in zip(compiled.mixture_at(moved), mixture.at(order), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)
    assert (np.ptp(heights) < 1e-8) == is_exchangeable


def test_ordered_means_cannot_be_permuted(rng):
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("mu", 0, 10, shape=3, transform=ordered, initval=[0, 1, 2])
        weights = pm.Dirichlet("w", np.ones(3))
        MvNormalMixture("x", weights, means[:, None], np.eye(1), observed=TWO[:, :1])
    assert symmetry_of(model, rng)[1] is None


def test_models_that_cannot_be_sampled_are_refused():
    with pytest.raises(InputError, match=r"Give a pm\.Model"):
        CompiledModel(with_sds)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=[1.0])
    with pytest.raises(InputError, match="holds 0 observed MvNormalMixture"):
        CompiledModel(model)
    with with_sds(TWO, 2) as model:
        pm.Poisson("count", 3)
    with pytest.raises(InputError, match="discrete variable 'count'"):
        CompiledModel(model)
