"""Drawing the labels and the missing cells."""

import numpy as np
import pytest
from em_helpers import as_given, as_parameters, random_mixture, random_rows
from mixlens.em.kernels.block import BLOCK, workspace
from mixlens.em.kernels.compiler import kernel
from mixlens.em.mixture.parameters import Moments
from mixlens.models.mcmc.gibbs import draw_moments
from oracles.e_step import e_step, moments
from scipy import stats


@kernel
def _draw_each(rows, factors, layout, work, rng, vectors):
    for s in range(len(vectors)):
        draw_moments(rows, factors, layout, work, vectors[s], rng)


@pytest.mark.parametrize("form", ["full", "diag"])
@pytest.mark.parametrize(("gaps", "counted"), [(False, False), (True, False), (False, True)])
def test_drawn_moments_average_to_those_of_the_e_step(form, gaps, counted, seed, rng):
    n, mixture = BLOCK + 21, random_mixture(3, 3, form == "diag", seed)
    values, counts = random_rows(n, 3, gaps, seed), rng.choice([1.0, 2, 5, 60], n)
    parameters = as_parameters(mixture, form)
    spec, rows = parameters.spec, as_given(values, counts if counted else None).rows
    vectors, counts = np.empty((2000, spec.layout.size)), counts if counted else np.ones(n)
    _draw_each(rows, parameters.factors(), spec.layout, workspace(spec.layout), rng, vectors)
    drawn = [Moments(spec, vector) for vector in vectors]
    sizes = np.array([each.counts for each in drawn])
    assert (sizes == sizes.round()).all() and (sizes.sum(axis=1) == counts.sum()).all()

    expected, membership = moments(values, *mixture, counts), e_step(values, *mixture)[1]
    used = np.eye(3, dtype=bool) | (form == "full")
    for found, mean in [
        (sizes, expected[0]),
        (np.array([each.offsets for each in drawn]), expected[1]),
        (np.array([each.products[:, used] for each in drawn]), expected[2][:, used]),
        # Each copy of a row has a label of its own.
        (np.square(sizes - expected[0]), counts @ (membership * (1 - membership))),
    ]:
        assert (np.abs(found.mean(axis=0) - mean) < 4.5 * stats.sem(found)).all()
