"""The proposal is a mixture of Student t's, in its density and in its draws."""

import numpy as np
import pytest
from em_helpers import random_covariances
from mixlens.models.mcmc.chain import Density, log_densities_at
from mixlens.models.mcmc.jumps import Proposal, jump_scratch
from mixlens.models.mcmc.proposal import fit_proposal
from mixlens.models.mcmc.region import Template
from samples import PETALS
from scipy import special, stats
from targets import target_for

DOF, SHARES = 6.5, np.array([0.2, 0.5, 0.3])


@pytest.fixture(scope="module")
def target():
    return target_for(PETALS[::10], 1)


@pytest.fixture
def terms(target, rng):
    return rng.normal(size=(3, target.size)), random_covariances(3, target.size, rng)


def log_proposed(target, proposal, points, rng, afresh=False):
    density = Density.of(target, Template.of(target.constrain(points[:1]).mixtures))
    scratch, found = jump_scratch(proposal, target.size), np.empty((2, len(points)))
    log_densities_at(density, proposal, scratch, rng, afresh, points, *found)
    return found[1]


def test_its_density_is_scipys(target, terms, rng):
    centres, scatters = terms
    centres[1] += 200  # so that at each point some term is negligible
    points = np.resize(centres, (30, target.size)) + 2 * rng.normal(size=(30, target.size))
    each = [stats.multivariate_t.logpdf(points, *term, DOF) for term in zip(*terms, strict=True)]
    expected = special.logsumexp(np.transpose(each), b=SHARES, axis=1)
    proposal = Proposal.of(DOF, 7 * SHARES, centres, scatters)
    np.testing.assert_allclose(log_proposed(target, proposal, points, rng), expected, rtol=1e-10)


def test_its_draws_are_student_in_every_direction(target, terms, rng):
    (centres, scatters), points = terms, np.zeros((30_000, target.size))
    log_proposed(target, Proposal.of(DOF, SHARES, *terms), points, rng, afresh=True)
    for a in rng.normal(size=(4, target.size)):
        along = stats.t(DOF, centres @ a, np.sqrt(a @ scatters @ a))
        assert stats.kstest(along.cdf(points @ a[:, None]) @ SHARES, "uniform").pvalue > 1e-5


def test_a_fitted_proposal_offers_both_of_two_modes_and_not_the_valley(target, rng):
    sides = np.where(rng.random((3000, 1)) < 0.2, -10.0, 10.0)
    proposal = fit_proposal(target, sides + rng.normal(size=(3000, target.size)), rng)
    points = np.array([[-10.0], [0.0], [10.0]]) * np.ones(target.size)
    smaller, valley, larger = log_proposed(target, proposal, points, rng)
    assert valley + 1 < min(smaller, larger)
