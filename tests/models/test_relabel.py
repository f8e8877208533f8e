"""Undoing label switching, in our traces and anyone's."""

import itertools

import numpy as np
import pytest
import xarray as xr
from mixlens.em import InputError
from mixlens.models import METHODS, BayesianMixture, diagnose_switching, relabel
from mixlens.models.assignment import assign_all
from mixlens.models.partitions import least_loss_partition
from mixlens.models.relabelling import agreement
from samples import PETALS, blobs, log_joint
from scipy import special
from scipy.optimize import linear_sum_assignment

SAMPLE = ("chain", "draw")


def tree_of(**variables):
    arrays = {name: ((*SAMPLE, *dims), values) for name, (dims, values) in variables.items()}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays)})


def shuffled(k, rng, shape=(4, 200)):
    return rng.random((*shape, k)).argsort(axis=2)


def scramble(values, order):
    return np.take_along_axis(values, order.reshape(order.shape + (1,) * (values.ndim - 3)), axis=2)


def undone(order, mended):
    """The share of draws in which the relabelling is the inverse of `order`."""
    k = order.shape[2]
    return agreement(
        order.argsort(axis=2).reshape(-1, k),
        mended["relabelling"]["permutation"].values.reshape(-1, k),
    )


@pytest.mark.parametrize("k", [1, 2, 5, 12])
def test_assignments_are_optimal(k):
    costs = np.random.default_rng(k).normal(size=(200, k, k)).round(1)
    chosen, total = assign_all(costs)
    assert (np.sort(chosen, axis=1) == np.arange(k)).all()
    assert total == pytest.approx(sum(cost[linear_sum_assignment(cost)].sum() for cost in costs))


@pytest.mark.parametrize("k", [2, 3, 7, 15, 30])
def test_random_permutations_are_undone_where_ordering_fails(k):
    rng = np.random.default_rng(k)
    centres = np.column_stack([np.zeros(k), 12 * np.arange(k), np.zeros(k)])
    order = shuffled(k, rng)
    means = scramble((centres + rng.normal(size=(4, 200, k, 3))) * [1e6, 1e-6, 1] + 7, order)
    tree = tree_of(mu=(("component", "column"), means))
    assert undone(order, relabel(tree)) == 1
    assert undone(order, relabel(tree, method="ordering")) < 0.6


@pytest.fixture(scope="module")
def scrambled_fit():
    X = blobs(120, 2, 4, gap=7)[0]
    posterior = BayesianMixture(4, draws=200, random_state=0).fit(X).idata_["posterior"]
    order = shuffled(4, np.random.default_rng(0))
    names = ("weights", "means", "covariances")
    return (
        X,
        order,
        tree_of(
            **{n: (posterior[n].dims[2:], scramble(posterior[n].values, order)) for n in names}
        ),
    )


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_undoes_clear_switching_and_leaves_its_input(method, scrambled_fit):
    X, order, tree = scrambled_fit
    before = tree.copy(deep=True)
    assert undone(order, relabel(tree, method=method, data=X)) == 1
    assert tree.identical(before)


def test_stephens_ends_where_no_permutation_does_better():
    fit = BayesianMixture(3, draws=60, random_state=0).fit
    with pytest.warns(UserWarning):
        posterior = relabel(fit(PETALS).idata_, method="stephens", data=PETALS)["posterior"]
    draws = [np.concatenate(posterior[name].values) for name in ("weights", "means", "covariances")]
    chances = np.array(
        [special.softmax(log_joint(PETALS, *each), 1) for each in zip(*draws, strict=True)]
    )
    logs = np.log(chances.mean(axis=0))
    fits = np.array(
        [(chances[..., order] * logs).sum((1, 2)) for order in itertools.permutations(range(3))]
    )
    assert (fits.argmax(axis=0) == 0).all()


@pytest.mark.parametrize("first_label", [0, 1])
@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("method", ["parameters", "ecr"])
def test_a_poisson_hidden_markov_trace_moves_as_a_whole(first_label, automatic, method):
    rng = np.random.default_rng(0)
    rates, states = (
        rng.gamma([200, 900, 2000], 0.01, (4, 200, 3)),
        rng.integers(3, size=(4, 200, 20)),
    )
    states[:] = states[0, 0]
    moves, order = rng.dirichlet([5, 2, 1], (4, 200, 3)), shuffled(3, rng)
    axes = (
        (["rate_dim_0"], ["P_dim_0", "P_dim_1"])
        if automatic
        else (["state"], ["state", "state_bis"])
    )
    tree = tree_of(
        rate=(axes[0], scramble(rates, order)),
        P=(axes[1], scramble(scramble(moves, order).mT, order).mT),
        z=(["z_dim_0"], np.take_along_axis(order.argsort(axis=2), states, axis=2) + first_label),
    )
    tree["predictions"] = tree["posterior"].to_dataset()[["rate"]]
    tree["prior"] = tree["predictions"].copy()
    mended = relabel(tree, [*axes[0], *axes[1]] if automatic else "state", method, allocations="z")
    for group, name, expected in [
        ("posterior", "rate", rates),
        ("predictions", "rate", rates),
        ("posterior", "P", moves),
        ("posterior", "z", states + first_label),
    ]:
        np.testing.assert_array_equal(mended[group][name], expected)
    assert mended["prior"].to_dataset().identical(tree["prior"].to_dataset())


def test_one_automatic_name_stands_for_all():
    rng = np.random.default_rng(0)
    order, means, weights = (
        shuffled(2, rng),
        rng.normal([0, 20], 1, (4, 200, 2)),
        rng.dirichlet([2, 3], (4, 200)),
    )
    tree = tree_of(
        mu=(["mu_dim_0"], scramble(means, order)), w=(["w_dim_0"], scramble(weights, order))
    )
    np.testing.assert_array_equal(relabel(tree, "mu_dim_0")["posterior"]["w"], weights)
    with pytest.raises(InputError, match=r"no dimension 'k'.*mu_dim_0"):
        relabel(tree, "k")
    with pytest.raises(InputError, match="needs to know how each draw classifies"):
        relabel(tree, "mu_dim_0", "stephens")


@pytest.mark.parametrize(
    ("centres", "moved", "verdict"),
    [
        ([0, 9, 20], 0, "labels only"),
        ([0, 9, 20], 4, "different modes"),
        ([0, 0, 20], 0, "overlap"),
    ],
)
def test_the_three_cases_are_told_apart(centres, moved, verdict):
    rng = np.random.default_rng(0)
    means = rng.normal(centres, 1, (4, 500, 3))
    means[0, :, 2] += moved
    tree = tree_of(
        mu=(["component"], scramble(means, shuffled(3, rng, (4, 5)).repeat(100, axis=1)))
    )
    for found in (diagnose_switching(tree), diagnose_switching(relabel(tree))):
        assert found.verdict == verdict
        assert found.before["max_rhat"] > 1.05
        assert (found.after["max_rhat"] > 1.05) == (verdict == "different modes")


@pytest.mark.parametrize("d", [1, 3])
def test_a_surplus_component_has_no_identity(d):
    fit = BayesianMixture(2, random_state=0).fit(blobs(200, d, 1)[0])
    assert diagnose_switching(fit.idata_).verdict == "overlap"


def test_co_clustering_is_the_mean_product_of_memberships():
    fit = BayesianMixture(3, draws=250, random_state=0).fit(PETALS)
    draws = [
        np.concatenate(fit.idata_["posterior"][name].values)
        for name in ("weights", "means", "covariances")
    ]
    chances = np.array(
        [special.softmax(log_joint(PETALS[::9], *each), 1) for each in zip(*draws, strict=True)]
    )
    expected = (chances @ chances.mT).mean(axis=0)
    np.fill_diagonal(expected, 1)
    np.testing.assert_allclose(fit.co_clustering(PETALS[::9]), expected, atol=1e-5)
    assert (np.bincount(fit.best_partition(PETALS)) > 20).sum() == 3


@pytest.mark.parametrize("loss", ["binder", "vi"])
def test_the_best_partition_equals_exhaustive_search(loss):
    rng = np.random.default_rng(0)
    draws = np.where(
        rng.random((6, 40)) < 0.25, rng.integers(3, size=(6, 40)), [[0], [0], [1], [1], [2], [2]]
    )

    def expected_loss(labels):
        same, ours = draws[:, None] == draws, (labels[:, None] == labels)[..., None]
        if loss == "binder":
            return (same != ours).mean()
        return np.log(same.sum(1) * ours.sum(1) / (same & ours).sum(1) ** 2).mean()

    best = min(
        expected_loss(np.array([0, *rest])) for rest in itertools.product(range(4), repeat=5)
    )
    found = least_loss_partition(draws.astype(np.uint8), list(draws.T[:5]), loss)
    assert expected_loss(found) == pytest.approx(best)


@pytest.mark.slow
def test_a_poisson_mixture_written_by_hand_in_pymc():
    import pymc as pm

    counts = np.random.default_rng(0).poisson(np.repeat([2, 12, 40], 80))
    with pm.Model():
        rates = pm.LogNormal("rate", 2, 1, shape=3)
        pm.Mixture("y", pm.Dirichlet("w", np.full(3, 5)), pm.Poisson.dist(rates), observed=counts)
        starts = [{"rate": np.roll([2.0, 12, 40], c)} for c in range(3)]
        tree = pm.sample(
            500, tune=500, chains=3, cores=1, initvals=starts, random_seed=0, progressbar=False
        )
    assert diagnose_switching(tree, "rate_dim_0").verdict == "labels only"
    found = relabel(tree, "rate_dim_0")["posterior"]["rate"].mean(SAMPLE)
    np.testing.assert_allclose(found, counts.reshape(3, -1).mean(axis=1), rtol=0.08)
