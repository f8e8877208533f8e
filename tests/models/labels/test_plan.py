"""Working out from the draws which variables follow the components."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from em_helpers import assert_rate
from mixlens.em import InputError
from mixlens.models import METHODS, diagnose_switching, relabel
from mixlens.models.labels.moves import broken_stick

SHAPE = (4, 200)


def by_chain(*orders):
    return np.repeat(np.array(orders)[:, None], SHAPE[1], axis=1)


TWO, THREE = (
    by_chain([0, 1], [1, 0], [0, 1], [0, 1]),
    by_chain([0, 1, 2], [2, 0, 1], [1, 0, 2], [0, 1, 2]),
)


def near(rng, centres, sd=0.05):
    return rng.normal(centres, sd, SHAPE + np.shape(centres))


def trace(**variables):
    return az.from_dict({"posterior": variables})


def members(pattern, values):
    return {pattern.format(k + 1): values[:, :, k] for k in range(values.shape[2])}


def assert_holds(tree, expected, group="posterior"):
    for name, values in expected.items():
        np.testing.assert_allclose(tree[group][name], values, atol=1e-12, err_msg=name)


def test_families_and_a_scalar_weight_follow_and_shared_variables_stay(rng, scramble):
    mu, sd, theta = near(rng, [1, 4]), near(rng, [[1, 2, 3], [2, 1, 1]]), near(rng, 0.75, 0.02)
    shared = {"slope1": near(rng, 0.5), "slope2": near(rng, -1), "rho": near(rng, 0.3, 0.02)}

    def layout(order):
        means, weight = scramble(mu, order), np.where(order[..., 0], 1 - theta, theta)
        own = members("b_mu{}_x", means) | members("chol_{}_stds", scramble(sd, order))
        return own | shared | {"theta": weight, "gap": means[..., 1] - means[..., 0]}

    assert_holds(relabel(trace(**layout(TWO))), layout(np.sort(TWO)))
    assert diagnose_switching(trace(**layout(TWO))).verdict == "labels only"


def test_equal_length_alone_moves_nothing(rng, scramble):
    """Not the slopes, the entries of a packed factor, the columns, or the sampler's statistics."""
    mu, packed = near(rng, [[0, 5, 1], [3, 0, 2], [6, 2, 9]]), near(rng, rng.random((3, 3)), 0.01)
    beta, alike = near(rng, [0.5, -1, 2]), near(rng, [0, 0, 0])

    def layout(order):
        factors = members("chol_{}", scramble(packed, order))
        return {"mu": scramble(mu, order), "beta": beta, "alike": alike, **factors}

    tree = trace(**layout(THREE))
    tree["sample_stats"] = trace(accept=scramble(mu[..., 0], THREE))["posterior"]
    tree["log_prior"] = trace(mu=-(scramble(mu, THREE) ** 2))["posterior"]
    for dim in (None, "mu_dim_0"):
        mended = relabel(tree, dim)
        assert_holds(mended, layout(np.sort(THREE)))
        assert_holds(mended, {"mu": -(mu**2)}, "log_prior")
        assert mended["sample_stats"].equals(tree["sample_stats"])
    assert "do not show whether they follow: alike." in mended["relabelling"].attrs["decisions"]


def test_a_variable_that_cannot_be_told_from_noise_is_seldom_moved(scramble):
    def stays(seed):
        rng = np.random.default_rng(seed)
        noise = np.apply_along_axis(np.convolve, 1, near(rng, [0, 0, 0]), np.ones(10), "same")
        tree = trace(mu=scramble(near(rng, [0, 3, 6]), THREE), noise=noise)
        return np.array_equal(relabel(tree)["posterior"]["noise"], noise)

    assert_rate(stays, at_least=38, of=40)


def test_scales_tell_apart_components_with_one_mean(rng, scramble):
    mu, sd = near(rng, [0, 0]), near(rng, [1, 3])
    mended = relabel(trace(mu=scramble(mu, TWO), sd=scramble(sd, TWO)), "mu_dim_0", order_by="sd")
    assert_holds(mended, {"mu": mu, "sd": sd})


def test_no_all_clear_while_any_variable_disagrees(rng, scramble):
    """A second mixture switches by itself, so it is left alone and named."""
    mu, other = near(rng, [1, 4]), scramble(near(rng, [0, 9]), TWO[::-1])
    tree = trace(mu=scramble(mu, TWO), other=other)
    mended, found = relabel(tree, "mu_dim_0"), diagnose_switching(tree, "mu_dim_0")
    assert_holds(mended, {"mu": mu, "other": other})
    assert (found.verdict, list(found.disagreeing)) == ("different modes", ["other"])
    assert "disagree on other" in str(found)
    assert found.after["max_rhat"] == pytest.approx(az.rhat(mended)["other"].max())


def test_without_switching_components_are_not_renumbered_apart_from_their_scales(rng):
    draws = {"mu": near(rng, [4, 1]), "sd": near(rng, [1, 2]), "theta": near(rng, 0.3, 0.01)}
    assert_holds(relabel(trace(**draws)), draws)
    ordered = relabel(trace(**draws), move=["sd", "theta"], order_by="mu")
    assert_holds(ordered, {"sd": draws["sd"][..., ::-1], "theta": 1 - draws["theta"]})


def test_a_decision_can_be_overridden_even_after_it_was_carried_out(rng, scramble):
    mu, sd, beta = near(rng, [0, 3, 6]), near(rng, [1, 2, 3]), near(rng, [0.5, -1, 2])
    tree = trace(mu=scramble(mu, THREE), **members("sd{}", scramble(sd, THREE)), beta=beta)
    again = relabel(relabel(tree), "mu_dim_0", keep="sd*", move="beta")
    assert_holds(again, {"sd1": tree["posterior"]["sd1"], "beta": scramble(beta, THREE.argsort())})
    assert set(diagnose_switching(again).disagreeing) == set()
    with pytest.raises(InputError, match="no variable 'sigma'"):
        relabel(tree, keep="sigma")
    with pytest.raises(InputError, match="cannot follow 3 components"):
        relabel(tree, move="sd1", keep="sd2")


@pytest.mark.parametrize("first_label", [0, 1])
@pytest.mark.parametrize("named", [None, "z"])
def test_allocations_in_which_an_end_label_is_unused(first_label, named, rng, scramble):
    used = np.array([1, 2]) - first_label
    swapped = np.arange(3)
    swapped[used] = used[::-1]
    order, mu = by_chain(*[np.arange(3), swapped] * 2), near(rng, [9, 3, 6])
    z = np.broadcast_to(rng.choice(used, 30), (*SHAPE, 30))
    sampled = np.take_along_axis(order.argsort(), z, axis=2) + first_label
    tree = trace(mu=scramble(mu, order), z=sampled.astype(float))
    found = relabel(tree, allocations=named)["posterior"]
    of_each_row = np.take_along_axis(
        found["mu"].values, found["z"].values.astype(int) - first_label, 2
    )
    np.testing.assert_array_equal(of_each_row, np.take_along_axis(mu, z, axis=2))


def test_stick_breaking_shares_still_give_the_weights(rng, scramble, tree_of):
    order = by_chain(*(np.r_[rng.permutation(3), 3:6] for _ in range(4)))
    w = scramble(rng.dirichlet([130, 70, 0.1, 0.1, 0.1, 0.1, 0.1], SHAPE)[..., :6], order)
    left = 1 - np.cumsum(w, axis=2) + w
    mu = scramble(near(rng, [-1, 1, 0, 0, 0, 0], [0.05, 0.05, 1, 1, 1, 1]), order)
    shares = np.clip(w / np.maximum(left, 1e-300), 0, 1)
    tree = tree_of(beta=(["component"], shares), w=(["component"], w), mu=(["component"], mu))
    mended, found = relabel(tree)["posterior"], diagnose_switching(tree)
    pieces = broken_stick(mended["beta"].values.reshape(-1, 6))[:, :6]
    np.testing.assert_allclose(pieces, mended["w"].values.reshape(-1, 6), atol=1e-9)
    assert (found.verdict, found.empty) == ("overlap", [2, 3, 4, 5])


def test_an_infinite_generated_quantity_moves_with_the_rest(rng, scramble, tree_of):
    mu, log_p = near(rng, [0, 3, 6]), near(rng, [-1, -2, -3])
    log_p[1, 7, 2] = -np.inf
    tree = tree_of(mu=(["k"], scramble(mu, THREE)), log_p=(["k"], scramble(log_p, THREE)))
    assert_holds(relabel(tree), {"mu": mu, "log_p": log_p})
    assert diagnose_switching(tree).verdict == "labels only"


@pytest.mark.parametrize("sign", [1, -1])
def test_the_pivot_is_a_likely_draw_whatever_the_sign_of_lp(sign, rng, scramble):
    from mixlens.models.labels.traces import layout_of

    mu = near(rng, [0, 3, 6], 0.3)
    lp = -np.square(mu - [0, 3, 6]).sum(axis=2)
    tree = trace(mu=scramble(mu, THREE))
    tree["sample_stats"] = trace(lp=sign * lp)["posterior"]
    assert layout_of(tree).relabeller._pivot == lp.argmax()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("variables", [None, ["theta", "m*", "s"]])
def test_every_method_works_on_any_gaussian_mixture(method, variables, rng, scramble):
    rows = np.r_[rng.normal(0, 1, 70), rng.normal(6, 2, 30)]
    mu, sd, theta = near(rng, [0, 6]), near(rng, [1, 2]), near(rng, 0.7, 0.02)
    weight = np.where(TWO[..., 0], 1 - theta, theta)
    tree = trace(theta=weight, s=scramble(sd, TWO), **members("m{}", scramble(mu, TWO)))
    tree["observed_data"] = xr.Dataset({"y": ("row", rows)})
    mended = relabel(tree, method=method, data=None if variables else rows, variables=variables)
    assert_holds(mended, {"theta": theta, "s": sd, "m1": mu[..., 0]})


def test_two_plausible_dimensions_need_naming(rng):
    with pytest.raises(InputError, match=r"a_dim_0 \(2\), b_dim_0 \(3\)"):
        relabel(trace(a=near(rng, [0, 3]), b=near(rng, [0, 3, 6])))
