"""Named views on a flat vector."""

import numpy as np
import pytest
from em_helpers import as_parameters, assert_same_mixture, random_mixture
from mixlens.em.core.forms import Form
from mixlens.em.data.scaling import Scaling
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.layout import permute_components
from mixlens.em.mixture.parameters import Components, Moments, Parameters
from mixlens.em.mixture.specification import Specification
from oracles.e_step import log_joint


@pytest.fixture
def mixtures():
    """Four mixtures of three components in two columns."""
    each = [random_mixture(3, 2, seed=seed) for seed in range(4)]
    return Components(*map(np.array, zip(*each, strict=True)))


def assert_holds(parameters, expected):
    assert_same_mixture(parameters.components, expected, 1e-15)
    assert_same_mixture(
        (parameters.weights, parameters.means, parameters.covariances), expected, 1e-15
    )


def test_what_goes_in_comes_out(mixtures):
    stack = as_parameters(mixtures)
    assert_holds(stack, mixtures)
    np.testing.assert_array_equal(stack.variances, mixtures.covariances[..., [0, 1], [0, 1]])


def test_weights_and_covariances_are_broadcast_to_the_means(mixtures):
    stack = as_parameters((0.25, mixtures.means.reshape(2, 2, 3, 2), np.eye(2)))
    np.testing.assert_array_equal(stack.weights, np.full((2, 2, 3), 0.25), strict=True)
    np.testing.assert_array_equal(stack.covariances[1, 0, 2], np.eye(2))


@pytest.mark.parametrize("part", Components._fields)
@pytest.mark.parametrize("chosen", [2, slice(1, None, 2)])
def test_writing_to_a_view_changes_that_part_of_the_stack_alone(mixtures, part, chosen):
    stack = as_parameters(mixtures)
    getattr(stack[chosen], part)[...] = getattr(mixtures, part)[chosen] = 9.0
    assert_holds(stack, mixtures)


def test_stacks_are_indexed_joined_and_averaged(mixtures):
    stack = as_parameters(mixtures)
    joined = Parameters.join([stack[3], stack[:0], stack[:2], stack[0][None]])
    assert len(joined) == 4
    assert_holds(joined, mixtures.at([3, 0, 1, 0]))
    assert_holds(stack[np.array([True, False, False, True])], mixtures.at([0, 3]))
    assert_holds(stack.mean(), [part.mean(axis=0) for part in mixtures])


@pytest.mark.parametrize("order", [[2, 0, 1], [1], [0, 0, 2, 1]])
def test_taking_the_same_components_from_each_mixture(mixtures, order):
    stack = as_parameters(mixtures, "VEV")
    taken = stack.take_components(np.array(order))
    assert taken.spec == stack.spec.with_components(len(order))
    assert_holds(taken, mixtures.at((slice(None), order)))
    assert_holds(stack[1].take_components(np.array(order)), mixtures.at((1, order)))


def test_taking_other_components_from_each_mixture(mixtures):
    orders = np.array([[0, 1], [2, 0], [1, 1], [1, 2]])
    taken = as_parameters(mixtures).take_components(orders)
    for s, order in enumerate(orders):
        assert_holds(taken[s], mixtures.at((s, order)))


def test_changed_copies_leave_the_original(mixtures):
    one = as_parameters(mixtures)[0]
    replaced = one.replacing({1: mixtures.at((3, 2))})
    normalised = replaced.normalised()
    one.copy().vector[:] = 0.0
    expected = mixtures.at(([0, 3, 0], [0, 2, 2]))
    assert_holds(replaced, expected)
    assert_holds(normalised, expected._replace(weights=expected.weights / expected.weights.sum()))
    assert_holds(one, mixtures.at(0))


def test_units_make_a_round_trip(mixtures):
    stack, scaling = (
        as_parameters(mixtures),
        Scaling.exact(np.array([3e4, -2e-6]), np.array([1e3, 1e-6])),
    )
    shown = stack.in_user_units(scaling)
    assert not any(np.shares_memory(part, stack.vector) for part in shown)
    back = Parameters.from_user_units(stack.spec, scaling, shown)
    assert_same_mixture(back.components, mixtures, 1e-13)


def test_a_mixture_in_user_units_is_the_same_distribution(mixtures):
    scaling = Scaling.exact(np.array([30.0, -2.0]), np.array([5.0, 0.1]))
    rows = np.random.default_rng(0).normal(size=(5, 2))
    shown = as_parameters(mixtures)[0].in_user_units(scaling)
    found = log_joint(rows * scaling.spread + scaling.centre, *shown) + np.log(5.0 * 0.1)
    np.testing.assert_allclose(found, log_joint(rows, *mixtures.at(0)))


def test_distinct_entries_hold_each_parameter_once(mixtures):
    found = as_parameters(mixtures).distinct_entries()[2]
    weights, means, covariances = mixtures.at(2)
    expected = np.r_[weights, means.ravel(), covariances[:, *np.triu_indices(2)].ravel()]
    np.testing.assert_allclose(np.sort(found), np.sort(expected))


def test_validity_is_judged_for_each_mixture(mixtures):
    mixtures.weights[0, 1] = 0.0
    mixtures.covariances[1, 2] = [[1, 2], [2, 1]]
    mixtures.means[3, 0, 1] = np.nan
    assert as_parameters(mixtures).is_valid().tolist() == [True, False, True, False]


def test_precision_roots_of_a_read_only_stack(mixtures):
    stack = as_parameters(mixtures)
    stack.vector.flags.writeable = False
    roots = stack.precision_roots()
    np.testing.assert_allclose(roots.mT @ roots, np.linalg.inv(mixtures.covariances), atol=1e-12)


def test_moments_about_the_rows_own_means(mixtures):
    counts, _, products = mixtures.at(0)
    moments = Moments.of(as_parameters(mixtures).spec, counts, products)
    found = moments.counts, moments.offsets, moments.products
    assert_same_mixture(found, (counts, np.zeros((3, 2)), products), 1e-15)


class WithExtras(Specification):
    """As for a family with two more numbers in each component, and one that all share."""

    @property
    def layout(self):
        return super().layout._replace(n_extras=2, n_shared=1)


@kernel
def _permute(source, order, layout, target):
    permute_components(source, order, layout, target)


def test_extras_move_with_their_component_and_shared_numbers_stay():
    spec, order = WithExtras(3, Form.named("full"), 2), np.array([2, 0, 1])
    mixture = Parameters(spec, np.arange(float(spec.layout.size)))
    assert mixture.extras.tolist() == [[27, 28], [29, 30], [31, 32]]

    taken = mixture.take_components(order)
    assert taken.extras.tolist() == [[31, 32], [27, 28], [29, 30]]
    assert taken.shared.tolist() == [33]
    compiled = mixture.copy()
    _permute(mixture.vector, order, spec.layout, compiled.vector)
    np.testing.assert_array_equal(compiled.vector, taken.vector)
