"""Standard errors from the observed information."""

import numpy as np
from em_helpers import fit
from oracles.derivatives import hessian
from samples import blobs, log_likelihood, with_gaps


def test_observed_information_equals_a_numerical_hessian():
    X = with_gaps(blobs(200, 2, 2, gap=3)[0], 0.1)
    table = fit(X, 2).uncertainty(X)

    def likelihood(x):
        sds = x[5:9].reshape(2, 2)
        shapes = np.eye(2) + x[9:, None, None] * (1 - np.eye(2))
        covariances = shapes * sds[:, :, None] * sds[:, None]
        return log_likelihood(X, [1 - x[0], x[0]], x[1:5].reshape(2, 2), covariances)

    information = -hessian(likelihood, table["estimate"].to_numpy()[1:])
    expected = np.sqrt(np.diag(np.linalg.inv(information)))
    np.testing.assert_allclose(table["se"][1:], expected, rtol=1e-3)
