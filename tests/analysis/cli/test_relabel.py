"""`mixlens relabel` on other people's files."""

import json

import numpy as np
import pytest
from mixlens.analysis import read_trace
from samples import shared


def relabelled(run, *arguments):
    status, printed, error = run("relabel", *arguments, "--json", "--out", "out")
    assert (status, error) == (0, "")
    return json.loads(printed), read_trace("out/relabelled.nc")


@pytest.mark.parametrize(
    ("name", "verdict", "means"),
    [
        ("chol_per_component.nc", "labels only", {"chol_0_stds": 0.5, "chol_1_stds": 2.0}),
        ("scalar_theta.nc", "labels only", {"theta": 0.75, "mu": [1, 4]}),
        (
            "numbered_scalars.nc",
            "labels only",
            {"theta1": 0.75, "sigma2": 1.3, "b_mu1_Intercept": 1},
        ),
        ("shared_slopes.nc", "labels only", {"beta": [0.5, -1, 2], "sigma": [3, 0.5, 1]}),
        ("stick_breaking.nc", "overlap", {"w": [0.65, 0.35, *[0] * 6]}),
    ],
)
def test_the_layouts_of_other_tools(name, verdict, means, run):
    found, tree = relabelled(run, shared(f"traces/{name}"))
    assert found["verdict"] == verdict
    for variable, mean in means.items():
        np.testing.assert_allclose(
            tree["posterior"][variable].mean(("chain", "draw")), mean, atol=0.03
        )


def test_cmdstan_chains_with_warm_up_and_a_matrix(run, tmp_path):
    rng = np.random.default_rng(0)
    means = np.array([[0.0, 1, 2], [7, 5, 9]])
    names = [f"mu.{k + 1}.{j + 1}" for j in range(3) for k in range(2)]
    for chain, order in enumerate([[0, 1], [1, 0]]):
        draws = rng.normal([-50, 0, *means[order].T.ravel(), [0.8, 0.2][chain]], 0.02, (130, 9))
        draws[:30], draws[:, 1] = 99, 0
        lines = [",".join(map(str, row)) for row in draws]
        lines[30:30] = ["# Adaptation terminated", "# Step size = 0.8"]
        header = ",".join(["lp__", "divergent__", *names, "theta"])
        settings = ["#     num_warmup = 60", "#     save_warmup = true", "#     thin = 2"]
        (tmp_path / f"fit_{chain}.csv").write_text(
            "\n".join([*settings, header, *lines, "# Done\n"])
        )
    found, tree = relabelled(run, "fit_0.csv", "fit_1.csv")
    assert (found["verdict"], found["moved"]) == ("labels only", ["mu", "theta"])
    assert tree["posterior"]["mu"].shape == (2, 100, 2, 3)
    np.testing.assert_allclose(tree["posterior"]["mu"].mean(("chain", "draw")), means, atol=0.02)
    assert not tree["sample_stats"]["diverging"].any()
    assert read_trace(tmp_path)["posterior"].sizes["chain"] == 2
    found, _ = relabelled(run, "fit_0.csv", "fit_1.csv", "--keep", "theta")
    assert list(found["disagreeing"]) == ["theta"]
    assert "first column is lp__" in run("relabel", "petals.csv")[2]
