"""Data that the tests make for themselves, and a Dask cluster to put them on."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles.e_step import log_joint as log_joint
from oracles.e_step import log_likelihood as log_likelihood
from sklearn.datasets import load_iris

SHARED = Path(__file__).resolve().parents[2] / "shared"
IRIS, SPECIES = load_iris(return_X_y=True)
PETALS = IRIS[:, 2:]


def shared(name):
    """A reference file from beside the checkout. Its absence is a failure only in CI."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs ../shared")
    path = SHARED / name
    return pd.read_csv(path) if path.suffix == ".csv" else path


def features(name):
    return shared(name).drop(columns=["group", "label"], errors="ignore")


def blobs(n=300, d=2, k=3, gap=8.0, seed=0):
    """Groups of unequal size and shape, with neighbouring centres `gap` apart."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(k, n, p=rng.dirichlet(np.full(k, 20)))
    steps = rng.normal(size=(k, d)) * 0.4 + 1
    centres = np.cumsum(gap * steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0)
    roots = np.eye(d) + rng.normal(size=(k, d, d)) * 0.25 / np.sqrt(d)
    return centres[labels] + (roots[labels] @ rng.normal(size=(n, d, 1)))[..., 0], labels


def ring(k=6, each=40, seed=0):
    angles = np.repeat(np.arange(k), each) * 2 * np.pi / k
    noise = np.random.default_rng(seed).normal(size=(k * each, 2))
    return 1.6 * k * np.column_stack([np.cos(angles), np.sin(angles)]) + noise


def with_gaps(values, share=0.15, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)


def fitted(model):
    return model.weights_, model.means_, model.covariances_


def cluster(**settings):
    """Two Dask worker processes on loopback."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **settings
    )
