"""scikit-learn's conventions, and its display in a notebook."""

import pytest
from mixlens.models import BayesianMixture
from samples import PETALS
from sklearn.utils.estimator_checks import estimator_checks_generator

QUICK = {"draws": 20, "chains": 1, "budget": 0, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")


def checks():
    for k in (1, 2):
        for estimator, check in estimator_checks_generator(BayesianMixture(k, **QUICK)):
            name, marks = check.func.__name__, []
            if name == "check_sample_weight_equivalence_on_dense_data":
                marks.append(pytest.mark.slow)  # 30 columns, with covariances on the floor
                if k > 1:
                    reason = "counted and repeated rows agree only to within sampling noise"
                    marks.append(
                        pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
                    )
            yield pytest.param(estimator, check, id=f"{k}-{name}", marks=marks)


@pytest.mark.parametrize(("estimator", "check"), list(checks()))
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_showing_an_estimator_builds_no_pymc_model(is_fitted, monkeypatch):
    built, model = [], BayesianMixture(2, **QUICK)
    monkeypatch.setattr("mixlens.models.pymc.model.model_of", built.append)
    if is_fitted:
        model.fit(PETALS)
    assert "BayesianMixture" in model._repr_html_()
    assert "text/html" in model._repr_mimebundle_()
    listed = {name: getattr(model, name) for name in dir(model)}
    assert ("weights_" in listed) == is_fitted
    assert not built


def test_the_pymc_model_is_built_once_for_each_fit():
    model = BayesianMixture(2, **QUICK).fit(PETALS)
    first = model.model_
    assert model.model_ is first and "model_" in dir(model)
    assert model.fit(PETALS[::2]).model_.coords["row"] == tuple(range(75))
