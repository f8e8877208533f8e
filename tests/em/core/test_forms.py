"""The names and properties of the covariance forms."""

import numpy as np
import pytest
from em_helpers import fit
from mixlens.em import FORM_NAMES
from mixlens.em.core.forms import Form
from samples import IRIS, SPECIES


@pytest.mark.parametrize("code", FORM_NAMES)
def test_a_form_is_known_by_its_code_and_its_name(code):
    assert Form.named(Form.named(code).name).code == code


def test_scikit_learns_names_and_mclusts_for_one_column():
    names = ["full", "tied", "diag", "spherical", "E", "V"]
    assert [Form.named(name).code for name in names] == ["VVV", "EEE", "VVI", "VII", "EII", "VII"]


@pytest.mark.parametrize("code", FORM_NAMES)
def test_unit_free_forms_are_those_whose_fit_follows_a_change_of_units(code):
    units = np.array([3, 1, 1 / 3, 1])  # their product is 1, which leaves the likelihood as it is
    plain, scaled = (
        fit(X, covariance_type=code, labels_init=SPECIES, resolution=0).log_likelihood_
        for X in (IRIS, IRIS * units)
    )
    assert (abs(plain - scaled) < 1e-4) == Form.named(code).unit_free
