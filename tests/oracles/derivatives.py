"""Central differences."""

import numpy as np


def gradient(function, x, step=1e-5):
    steps = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([function(x + a) - function(x - a) for a in steps], x.shape) / (2 * step)


def hessian(function, x, step=1e-4):
    def second_difference(a, b):
        ahead = function(x + a + b) - function(x + a - b)
        return ahead - function(x - a + b) + function(x - a - b)

    steps = step * np.eye(len(x))
    return np.array([[second_difference(a, b) for b in steps] for a in steps]) / (4 * step**2)
