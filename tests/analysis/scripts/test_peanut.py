"""The peanut study's headline numbers, against 1,000 starts of an independent plain EM."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from mixlens.analysis.scripts.peanut import STARTS, iris, learners_experiment, study
from mixlens.analysis.scripts.peanut_pymc import petal_model
from mixlens.models import build_model
from pymc.model.transform.conditioning import remove_value_transforms

# For each optimum: its log-likelihood, the flowers that it matches, and its share of those starts.
OPTIMA = [(-134.136, 121, 0.778), (-134.377, 133, 0.028), (-135.311, 147, 0.175)]
OPTIMA += [(-137.060, 110, 0.008)]


def about(share):
    """Within four binomial errors of the difference between our starts and the reference's."""
    return pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) * (1 / STARTS + 1 / 1000)))


@pytest.fixture(scope="module")
def peanut():
    return study(nuts=False)


def test_the_optima_and_the_flowers_that_they_match(peanut):
    leading = peanut.optima.query("posterior_mass > 0.01")
    likelihoods, matched, _ = zip(*OPTIMA[:3], strict=True)
    np.testing.assert_allclose(leading["log_likelihood"], likelihoods, atol=1e-3)
    assert tuple(leading["matched"]) == matched


def test_random_starts_end_at_each_optimum_at_its_rate():
    flowers, species = iris()
    scores, _ = learners_experiment(flowers.iloc[:, 2:], species, np.random.default_rng(1))
    for _, matched, share in OPTIMA:
        assert (scores["one start, run to convergence"] == matched).mean() == about(share)


def test_more_care_finds_the_species_less_often_and_another_model_finds_them(peanut):
    shares = peanut.tables["experiments"].set_index("experiment")["share_recovered"]
    assert shares["one start, stopped when labels repeat"] == about(0.126)
    assert shares["one start, run to convergence"] == about(0.175)
    # The species win only if no start of the group reaches a higher optimum.
    assert shares["best of 3 starts"] == about((0.175 + 0.008) ** 3)
    assert shares["best of 10 starts"] <= 1 / STARTS
    assert shares["best fit, tied covariances"] == shares["best fit, all four measurements"] == 1


def test_the_answer_blames_the_model(peanut):
    answer = peanut.findings[0]
    assert answer.kind == "answer"
    assert "It is the model, not the start" in answer
    assert "matches 121 flowers to their species; the optimum that matches 147 lies 1.18" in answer


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.thorough) for s in range(1, 10))]
)
def test_labels_switch_and_relabelling_mends_it(seed, peanut):
    result = study(seed, nuts=False) if seed else peanut
    tree = result.bayes.idata_
    before, after = (
        az.rhat(tree[group].dataset)["means"].max() for group in ("raw_posterior", "posterior")
    )
    assert before > 1.2
    assert after <= 1.01
    assert result.findings[1].kind == "label_switching"
    assert f"R-hat is {result.facts['switching']['before']['max_rhat']:.2f}" in result.findings[1]


def test_the_model_that_is_shown_is_the_one_that_the_tuned_sampler_samples():
    rng = np.random.default_rng(0)
    petals = iris()[0].iloc[:, 2:]
    models = petal_model(petals), build_model(petals, 3)
    draw = {
        each.name: pm.draw(each, random_seed=rng, mode="FAST_COMPILE")
        for each in models[0].free_RVs
    }

    def log_density(model):
        plain = remove_value_transforms(model)
        return plain.compile_logp(mode="FAST_COMPILE")(draw)

    assert log_density(models[0]) == pytest.approx(log_density(models[1]), rel=1e-9)


@pytest.mark.slow
def test_pymc_converges_and_agrees():
    result = study()
    assert result.tables["samplers"]["converged"].all()
    assert result.findings[2].startswith("PyMC agrees with the tuned sampler")
    assert {"model", "three_fits", "averages", "labellings"} <= set(result.figures)
