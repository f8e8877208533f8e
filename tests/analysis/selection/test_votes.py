"""Each criterion's vote, and the sentence about them, from tables made by hand."""

import pandas as pd
import pytest
from mixlens.analysis.selection.choice import Selection
from mixlens.em.mixture.specification import Specification

TABLE = pd.DataFrame(
    [
        (3, "VEV", 20.0, True),
        (2, "EEE", 10.0, True),
        (3, "VVV", 30.0, True),
        (5, "VVV", 0.0, False),
    ],
    columns=["n_components", "form", "icl", "proper"],
)


def test_an_improper_fit_gets_no_vote():
    assert Selection(TABLE, 3, "VEV").votes() == {"BIC": 3, "ICL": 2}


@pytest.mark.parametrize(("behind", "k"), [(1.9, 2), (2.1, 3)])
def test_loo_votes_for_the_least_k_within_two_errors_of_its_best(behind, k):
    bayes = pd.DataFrame(
        {
            "n_components": [1, 2, 3, 4],
            "log_evidence": [-90.0, -52.0, -51.0, -50.0],
            "loo_difference": [-40.0, -behind, 0.0, -0.1],
            "loo_difference_se": [5.0, 1.0, 0.0, 1.0],
            "converged": True,
        }
    )
    votes = Selection(TABLE, 3, "VEV", bayes).votes()
    assert (votes["PSIS-LOO"], votes["the evidence"]) == (k, 4)
    votes = Selection(TABLE, 3, "VEV", bayes.assign(converged=[True, True, True, False])).votes()
    assert "the evidence" not in votes
    assert votes["PSIS-LOO"] == k


@pytest.mark.parametrize(("p_value", "k"), [(0.05, 3), (0.075, 2)])
def test_the_ratio_test_votes_for_the_first_k_that_it_does_not_reject(p_value, k):
    tests = pd.DataFrame({"n_components": [1, 2], "against": [2, 3], "p_value": [0.025, p_value]})
    assert Selection(TABLE, 3, "VEV", tests=tests).votes()["the likelihood-ratio test"] == k


def test_the_finding_names_dissent_and_a_better_form_that_only_em_has():
    chosen = Selection(TABLE, 3, "VEV")
    assert chosen.best_shared() == (2, "tied")
    assert chosen.finding(Specification.of(2, "tied", 2)) == (
        "BIC chose 2 components with tied covariances among the forms that both fits have; "
        "among all forms it prefers 3; ICL agrees."
    )
    assert chosen.finding(Specification.of(3, "VEV", 2)).endswith("disagree: ICL prefers 2.")
