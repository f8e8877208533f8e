"""Counting a model's parameters and rows, and refusing a model."""

import math

import numpy as np
import pytest
from mixlens.em import FORM_NAMES, InputError
from mixlens.em.mixture.specification import Specification


def covariance_parameters(form, k, d):
    """Celeux and Govaert's counts, where b is that of one whole covariance."""
    b = d * (d + 1) // 2
    return {
        "EII": 1,
        "VII": k,
        "EEI": d,
        "VEI": d + k - 1,
        "EVI": k * d - k + 1,
        "VVI": k * d,
        "EEE": b,
        "VEE": b + k - 1,
        "EVE": b + (k - 1) * (d - 1),
        "VVE": b + (k - 1) * d,
        "EEV": k * b - (k - 1) * d,
        "VEV": k * b - (k - 1) * (d - 1),
        "EVV": k * b - (k - 1),
        "VVV": k * b,
    }[form]


@pytest.mark.parametrize("form", FORM_NAMES)
def test_the_count_of_parameters(form):
    for k, d in [(1, 1), (1, 4), (3, 1), (2, 2), (5, 7)]:
        expected = k - 1 + k * d + covariance_parameters(form, k, d)
        assert Specification.of(k, form, d).n_parameters == expected


@pytest.mark.parametrize(
    ("form", "each", "in_all"),
    [("EII", 1, 4), ("EEI", 1, 4), ("VII", 2, 6), ("VVI", 2, 6), ("EEE", 1, 8), ("VVV", 6, 18)],
)
def test_the_rows_that_three_components_need_in_five_columns(form, each, in_all):
    spec = Specification.of(3, form, 5)
    assert (spec.rows_per_component, spec.rows_needed) == (each, in_all)


def test_the_count_of_labellings():
    assert Specification.of(4, "full", 2).log_labellings == pytest.approx(math.log(24))


def test_one_model_is_one_value_however_it_was_named():
    first, second = Specification.of(np.int64(3), "tied", 2), Specification.of(3, "EEE", 2)
    assert {first, second, Specification.of(7, "EEE", 2).with_components(3)} == {first}
    assert type(first.n_components) is int
    assert first != Specification.of(3, "EEI", 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, "full", 2), "n_components is 0"),
        ((2.0, "full", 2), "n_components is 2.0"),
        ((True, "full", 2), "n_components is True"),
        ((2, "VIV", 2), "Unknown covariance form 'VIV'"),
        ((2, None, 2), "Unknown covariance form None"),
        ((1, "diag", 501), "501 columns, and the limit is 500"),
        ((201, "full", 2), "with 2 columns the limit is 200"),
        ((17, "full", 500), "with 500 columns the limit is 16"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        Specification.of(*arguments)


@pytest.mark.parametrize(("k", "d"), [(200, 2), (16, 500)])
def test_the_limits_themselves_are_allowed(k, d):
    spec = Specification.of(k, "full", d)
    assert (spec.n_components, spec.n_columns) == (k, d)


@pytest.mark.parametrize("form", FORM_NAMES)
def test_the_posterior_knows_four_forms_and_every_form_in_one_column(form):
    in_one_column = Specification.of(2, form, 1).for_posterior()
    assert in_one_column == Specification.of(2, "tied" if form[0] == "E" else "full", 1)
    spec = Specification.of(2, form, 3)
    if form in ("VVV", "EEE", "VVI", "VII"):
        assert spec.for_posterior() == spec
    else:
        with pytest.raises(InputError, match=f"no {form} form"):
            spec.for_posterior()
