"""Relabelling a trace that anyone may have made."""

import numpy as np
import pytest
from mixlens.em import InputError
from mixlens.models import METHODS, diagnose_switching, relabel


@pytest.mark.parametrize("first_label", [0, 1])
@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("method", ["parameters", "ecr"])
def test_a_poisson_hidden_markov_trace_moves_as_a_whole(
    first_label, automatic, method, rng, tree_of, scramble
):
    rates = rng.gamma([200, 900, 2000], 0.01, (4, 200, 3))
    states = np.broadcast_to(rng.permutation(20) % 3, (4, 200, 20))
    moves, order = rng.dirichlet([5, 2, 1], (4, 200, 3)), rng.random((4, 200, 3)).argsort(axis=2)
    dims = ["rate_dim_0", "P_dim_0", "P_dim_1"] if automatic else ["state", "state", "state_bis"]
    tree = tree_of(
        rate=(dims[:1], scramble(rates, order)),
        P=(dims[1:], scramble(scramble(moves, order).mT, order).mT),
        z=(["z_dim_0"], np.take_along_axis(order.argsort(axis=2), states, axis=2) + first_label),
    )
    tree["predictions"] = tree["posterior"].to_dataset()[["rate"]]
    tree["prior"] = tree["predictions"].copy()
    mended = relabel(tree, dims if automatic else "state", method, allocations="z")
    for group, name, expected in [
        ("posterior", "rate", rates),
        ("predictions", "rate", rates),
        ("posterior", "P", moves),
        ("posterior", "z", states + first_label),
    ]:
        np.testing.assert_array_equal(mended[group][name], expected)
    assert mended["prior"].to_dataset().identical(tree["prior"].to_dataset())


def test_one_automatic_name_stands_for_all(rng, tree_of, scramble):
    order = rng.random((4, 200, 2)).argsort(axis=2)
    means, weights = rng.normal([0, 20], 1, (4, 200, 2)), rng.dirichlet([2, 3], (4, 200))
    tree = tree_of(
        mu=(["mu_dim_0"], scramble(means, order)), w=(["w_dim_0"], scramble(weights, order))
    )
    np.testing.assert_array_equal(relabel(tree, "mu_dim_0")["posterior"]["w"], weights)
    with pytest.raises(InputError, match=r"no dimension 'k'.*mu_dim_0"):
        relabel(tree, "k")
    with pytest.raises(InputError, match="needs to know how each draw classifies"):
        relabel(tree, "mu_dim_0", "stephens")


CENTRES = np.array([[0.0, 0], [10, 0], [20, 10]])


@pytest.fixture
def rows(rng):
    # The middle group is small, so that it cannot outvote a neighbour which takes its rows.
    return CENTRES.repeat([20, 5, 20], axis=0) + rng.normal(size=(45, 2))


@pytest.fixture
def mixtures(rng):
    return {
        "weights": rng.dirichlet([50, 50, 50], (2, 50)),
        "means": rng.normal(CENTRES, 0.2, (2, 50, 3, 2)),
        "covariances": rng.uniform(0.8, 1.2, (2, 50, 3, 1, 1)) * [[1, 0.3], [0.3, 1]],
    }


@pytest.fixture
def switched(rng, tree_of, scramble):
    def tree(mixtures):
        order, dims = rng.random((2, 50, 3)).argsort(axis=2), ("component", "feature", "other")
        return tree_of(**{n: (dims[: x.ndim - 2], scramble(x, order)) for n, x in mixtures.items()})

    return tree


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("draws", [0, 7, slice(None)], ids=["first", "one", "all"])
def test_a_weight_of_exactly_zero_is_relabelled(method, draws, mixtures, rows, switched):
    mixtures["weights"][0, draws] = [0.4, 0, 0.6]
    mended = relabel(switched(mixtures), method=method, data=rows)["posterior"]
    for name, expected in mixtures.items():
        np.testing.assert_array_equal(mended[name], expected)


@pytest.mark.parametrize("function", [relabel, diagnose_switching])
@pytest.mark.parametrize(("chain", "draw"), [(0, 0), (1, 7)])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("covariances", [[1, 2], [2, 1]]),
        ("covariances", [[0, 0], [0, 0]]),
        ("covariances", [[-9, 0], [0, 1]]),
        ("weights", -0.1),
    ],
    ids=["indefinite", "zero", "negative-variance", "negative-weight"],
)
def test_a_draw_that_is_no_mixture_is_named(
    function, chain, draw, name, value, mixtures, rows, switched
):
    mixtures[name][chain, draw, 1] = value
    with pytest.raises(InputError, match=rf"Draw {draw} of chain {chain} .* not positive definite"):
        function(switched(mixtures), data=rows)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("with_data", [True, False])
def test_a_negative_variance_reaches_no_arithmetic(with_data, mixtures, rows, switched):
    mixtures["covariances"][1, 7, 1] *= -1
    try:
        mended = relabel(switched(mixtures), data=rows if with_data else None)["posterior"]
    except InputError as error:
        assert "Draw 7 of chain 1" in str(error)
    else:
        np.testing.assert_array_equal(mended["means"], mixtures["means"])


@pytest.mark.slow
def test_a_poisson_mixture_written_by_hand_in_pymc(seed, rng):
    import pymc as pm

    counts = rng.poisson(np.repeat([2, 12, 40], 80))
    with pm.Model():
        rates = pm.LogNormal("rate", 2, 1, shape=3)
        pm.Mixture("y", pm.Dirichlet("w", np.full(3, 5)), pm.Poisson.dist(rates), observed=counts)
        starts = [{"rate": np.roll([2.0, 12, 40], c)} for c in range(3)]
        tree = pm.sample(
            500, tune=500, chains=3, cores=1, initvals=starts, random_seed=seed, progressbar=False
        )
    assert diagnose_switching(tree, "rate_dim_0").verdict == "labels only"
    found = relabel(tree, "rate_dim_0")["posterior"]["rate"].mean(("chain", "draw"))
    np.testing.assert_allclose(found, counts.reshape(3, -1).mean(axis=1), rtol=0.08)
