"""Standard errors from resamples."""

import numpy as np
import pytest
from em_helpers import assert_rate, fit
from mixlens.em import FORM_NAMES, FitWarning
from samples import IRIS, SPECIES


@pytest.mark.parametrize("form", FORM_NAMES)
def test_both_standard_errors_agree_where_the_model_is_true(form):
    def agree(seed):
        X = fit(IRIS[:, 1:], 3, seed, covariance_type=form, labels_init=SPECIES).sample(3000)[0]
        model = fit(X, 3, seed, covariance_type=form)
        information, bootstrap = (
            model.uncertainty(X, method=m) for m in ("information", "bootstrap")
        )
        assert (information["lower"] <= information["estimate"] + 1e-12).all()
        # 200 resamples give each standard error to 5%; the sample's own kurtosis adds as much.
        return np.allclose(information["se"], bootstrap["se"], rtol=0.3, atol=1e-9)

    assert_rate(agree, at_least=2, of=3)


def test_resamples_that_collapse_are_counted():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(100, 2)), rng.normal(30, 1, size=(5, 2))])
    with pytest.warns(FitWarning, match="of 400 bootstrap resamples") as caught:
        table = fit(X, 2).uncertainty(X, method="bootstrap", n_resamples=400)
    assert f"In {table.attrs['n_collapsed']} of" in str(caught[-1].message)
    # It takes three distinct rows to span two columns; 26% of resamples have fewer of the five.
    assert 0.17 < table.attrs["n_collapsed"] / 400 < 0.6
