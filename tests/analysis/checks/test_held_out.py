"""Held-out log densities, against scikit-learn and against quadrature."""

import numpy as np
import pytest
from mixlens.analysis.checks import held_out
from mixlens.analysis.checks.held_out import HeldOut, check_held_out
from mixlens.em.core.context import Context
from mixlens.models import Prior
from samples import blobs
from scipy import stats
from sklearn.mixture import GaussianMixture
from targets import target_for


def folds(X, seed):
    """The rows to fit and to score, dealt as the check deals them from this seed."""
    rows, fold = np.random.default_rng(seed).permutation(X), np.arange(len(X)) % 5
    return [(rows[fold != each], rows[fold == each]) for each in range(5)]


def test_ems_values_are_scikit_learns():
    X = blobs(120, 2, 2, gap=12)[0]
    found = check_held_out(target_for(X, 2), None, Context.of(0, 1))
    peer = GaussianMixture(2, reg_covar=0, tol=1e-10, random_state=0)
    expected = [peer.fit(train).score_samples(test) for train, test in folds(X, 0)]
    np.testing.assert_allclose(found.em, np.concatenate(expected), atol=1e-4)


def test_the_posteriors_values_are_the_exact_predictive_density():
    X = np.random.default_rng(0).normal(size=(15, 1))
    prior = Prior(mean=1.0, mean_sd=0.5, dof=6, scale=[12.0])
    found = check_held_out(target_for(X, 1, prior=prior), prior, Context.of(0, 1))

    grid = np.meshgrid(np.linspace(-3, 4, 150), np.geomspace(0.05, 60, 150))
    mean, variance = (each.ravel() for each in grid)
    normal = stats.norm(mean, np.sqrt(variance))
    # The last factor is the width of a cell of the geometric grid.
    mass = stats.norm.pdf(mean, 1, 0.5) * stats.invgamma.pdf(variance, 3, scale=6) * variance
    first, second = np.hstack(
        [
            [
                np.average(normal.pdf(test) ** power, 1, mass * normal.pdf(train).prod(axis=0))
                for power in (1, 2)
            ]
            for train, test in folds(X, 0)
        ]
    )
    # Each fold keeps 400 draws, of which at least half count.
    errors = np.sqrt((second / first**2 - 1) / 200)
    assert (np.abs(found.posterior - np.log(first)) < 4 * errors).all()
    assert (np.abs(found.em - np.log(first)) > 4 * errors).mean() > 0.5


def test_the_table_gives_the_mean_difference_and_its_error():
    em, posterior = np.array([-1.0, -2.0, -6.0]), np.array([-1.5, -1.0, -2.0])
    assert HeldOut(em, posterior).tables()["held_out"].iloc[0].to_dict() == pytest.approx(
        {
            "held_out_rows": 3,
            "em": -3,
            "posterior": -1.5,
            "difference": 1.5,
            "se": stats.sem(posterior - em),
        }
    )


@pytest.mark.parametrize(
    ("lead", "error", "winner"),
    [(0.31, 0.1, "The posterior"), (-0.31, 0.1, "EM"), (0.29, 0.1, ""), (0.04, 0.001, "")],
)
def test_a_lead_must_be_both_sure_and_large(lead, error, winner):
    finding = HeldOut(np.zeros(2), np.array([lead - error, lead + error])).finding()
    assert (finding or "").partition(" predicts")[0] == winner


def test_a_skipped_check_says_nothing():
    skipped = HeldOut(np.zeros(0), np.zeros(0))
    assert (skipped.tables(), skipped.finding()) == ({}, None)


def test_a_folds_prior_knows_nothing_of_the_held_out_rows(monkeypatch):
    X, sds, sample = blobs(50, 1, 1)[0], [], held_out.sample_posterior

    def watched(target, *arguments, **named):
        sds.append(target.prior.mean_sd[0])
        return sample(target, *arguments, **named)

    monkeypatch.setattr(held_out, "sample_posterior", watched)
    check_held_out(target_for(X, 1), None, Context.of(0, 1))
    np.testing.assert_allclose(sds, [np.ptp(train) for train, _ in folds(X, 0)])


def test_a_loss_is_overfitting_only_if_em_does_better_on_its_own_rows():
    em, posterior = np.array([-2.0, -2.0, -2.1]), np.array([-1.5, -1.4, -1.5])
    assert HeldOut(em, posterior, em_as_fitted=-1.2).overfits
    assert not HeldOut(em, posterior, em_as_fitted=-1.95).overfits
