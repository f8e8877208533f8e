"""Of a mixture's labellings, the region holds just the one that best matches its template."""

import itertools

import numpy as np
import pytest
from mixlens.em.core.context import Context
from mixlens.models.mcmc.chain import Density, Plan, log_densities_at
from mixlens.models.mcmc.chains import Chains
from mixlens.models.mcmc.jumps import Proposal, jump_scratch
from mixlens.models.mcmc.region import Template
from oracles.relabelling import cheapest_orders, region_costs
from samples import PETALS
from targets import target_for

K = 4


@pytest.fixture(params=["full", "spherical"])
def target(request):
    return target_for(PETALS[::5], K, request.param)


@pytest.fixture
def template(rng):
    return Template(rng.normal(size=(K, 5)), rng.uniform(0.5, 2, (K, 5)))


def best_orders(mixtures, template):
    costs = region_costs(*mixtures.components, template.centres, 1 / template.inverse_sds)
    return cheapest_orders(costs)


def test_best_orders_are_the_cheapest(target, template, rng):
    mixtures = target.constrain(rng.normal(size=(100, target.size))).mixtures
    np.testing.assert_array_equal(template.best_orders(mixtures), best_orders(mixtures, template))


def test_only_the_best_labelling_has_any_density(target, template, rng):
    orders, proposal = np.array(list(itertools.permutations(range(K)))), Proposal.none()
    scratch = Density.of(target, template), proposal, jump_scratch(proposal, target.size)
    for point in rng.normal(size=(10, 1, target.size)):
        copies, found = target.constrain(point.repeat(len(orders), 0)), np.empty((2, len(orders)))
        points = target.unconstrain(copies.take_components(orders))
        log_densities_at(*scratch, rng, False, points, *found)
        expected = best_orders(copies.mixtures[:1], template)
        np.testing.assert_array_equal(orders[found[0] > -np.inf], expected)


def test_a_chain_is_brought_inside_and_remembers_its_own_labels(target, template, rng):
    points = rng.normal(size=(20, target.size))
    start, chains = target.constrain(points).mixtures, Chains.at(target, points, Context(rng))
    another = Template(template.centres[::-1].copy(), template.inverse_sds)
    for region in (template, another):
        draws = chains.run(region, Proposal.none(), Plan(sweeps=0), 1)
        np.testing.assert_array_equal(draws.permutations, best_orders(start, region))
        np.testing.assert_allclose(draws.as_sampled.mixtures.vector, start.vector, atol=1e-9)
    chains.move_into(template)
    np.testing.assert_array_equal(chains.labels, best_orders(start, template))
