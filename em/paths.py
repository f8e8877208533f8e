"""Plain EM, one recorded step at a time, for teaching and for studying starts."""

from typing import Any, NamedTuple

import numpy as np

from .climb import Problem, climb
from .data import Data
from .forms import Form
from .jit import Array
from .predictor import Predictor


class Paths(NamedTuple):
    """Each array's first two axes are the start and the step; step 0 is the start itself."""

    weights: Array
    means: Array
    covariances: Array
    log_likelihood: Array
    labels: Array


def em_paths(
    X: Any,
    weights: Any,
    means: Any,
    covariances: Any,
    steps: int,
    *,
    covariance_type: str = "full",
    resolution: Any = "auto",
) -> Paths:
    """Follow EM from means[start, component, column]; weights and covariances are broadcast."""
    values, means, form = (
        np.asarray(X, float),
        np.asarray(means, float),
        Form.named(covariance_type),
    )
    names = [f"x{j}" for j in range(values.shape[1])]
    data = Data.prepare(values, None, names, resolution).suited_to(form)
    mixtures = data.scaling.pack(np.broadcast_to(weights, means.shape[:2]), means, covariances)
    record = []
    for step in range(steps + 1):
        found = climb(Problem(data, form, means.shape[1], 0.0, min(step, 1), False), mixtures)
        mixtures = found.mixtures
        chunks = Predictor(mixtures, data.scaling, form.diagonal, names).chunks(values)
        labels = np.hstack(
            [membership.argmax(axis=1).astype(np.uint8) for *_, membership in chunks]
        )
        record.append(
            (*data.scaling.unpack(mixtures), found.likelihood + data.log_jacobian, labels)
        )
    return Paths(*(np.stack(part, axis=1) for part in zip(*record, strict=True)))
