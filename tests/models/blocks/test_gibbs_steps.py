"""Given the labels, each block is drawn from its conditional distribution."""

import numpy as np
import pytest
from geweke import MODELS
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.linalg import copy
from mixlens.em.mixture.parameters import Moments, Parameters
from mixlens.models.blocks import joint
from mixlens.models.blocks.interface import Unknowns
from oracles import prior as oracle
from samples import blobs
from scipy import stats
from targets import target_for

X = blobs(9, 3, 2, gap=3)[0] * [1, 3, 0.5] + 5
GROUPS = [X[:6], X[6:], X[:0]]


@kernel
def _step_from(blocks, point, moments, state, scratch, rng, parameters, scales):
    for s in range(len(parameters)):
        joint.constrain(blocks, point, state)
        copy(moments, scratch.moments)
        joint.gibbs_steps(blocks, state, scratch, rng)
        copy(state.parameters, parameters[s])
        for j in range(scales.shape[1]):
            scales[s, j] = state.scale[j, j]


def steps_from(point, target, count, rng):
    """The trace variables after each of many independent steps."""
    spec, blocks, scaling = target.spec, target.blocks, target.data.scaling
    centres = target.constrain(point[None]).mixtures.means[0]
    offsets = [scaling.standardise(rows) - m for rows, m in zip(GROUPS, centres, strict=True)]
    moments = Moments.of(
        spec, np.array(list(map(len, GROUPS))), [each.T @ each for each in offsets]
    )
    moments.offsets[:] = [each.sum(axis=0) for each in offsets]
    vectors, scales = np.empty((count, spec.layout.size)), np.empty((count, blocks.scale.size))
    scratch = joint.new_state(blocks), joint.gibbs_scratch(spec.layout)
    _step_from(blocks, point, moments.vector, *scratch, rng, vectors, scales)
    variables = target.variables(Unknowns(Parameters(spec, vectors), scales))
    return {name: variable.values for name, variable in variables.items()}


def assert_uniform(quantiles):
    """Independent draws run along the first axis."""
    columns = np.reshape(quantiles, (len(quantiles), -1)).T
    assert len(columns) * stats.kstest(columns, "uniform", axis=1).pvalue.min() > 1e-5


@pytest.mark.parametrize("name", MODELS)
def test_each_block_follows_its_conditional(name, rng, values_at):
    form, make_prior = MODELS[name]
    target = target_for(X, 3, form, make_prior(X.mean(0), X.std(0)), resolution=0)
    prior, point = target.prior, rng.normal(size=target.size) / 2
    before, after = values_at(target, point), steps_from(point, target, 1500, rng)
    each = [dict(zip(after, values, strict=True)) for values in zip(*after.values(), strict=True)]

    shapes = prior.concentration + np.array(list(map(len, GROUPS)))
    assert_uniform(stats.beta.cdf(after["weights"], shapes, shapes.sum() - shapes))

    for k, rows in enumerate(GROUPS):
        centre, spread = oracle.mean_conditional(prior, rows, before["covariances"][k])
        whitened = np.linalg.solve(np.linalg.cholesky(spread), (after["means"][:, k] - centre).T)
        assert_uniform(stats.norm.cdf(whitened.T))

    # For an inverse Wishart S and any a, a' inverse(S) a / a' inverse(scale) a is chi square.
    given = [{**before, "means": values["means"]} for values in each]
    dofs, scales = zip(
        *(oracle.piece_conditionals(prior, form, v, GROUPS) for v in given), strict=True
    )
    drawn = np.array([oracle.pieces(form, values["covariances"]) for values in each])
    a = rng.normal(size=(drawn.shape[-1], 3))
    ours, theirs = ((np.linalg.inv(matrices) @ a * a).sum(axis=-2) for matrices in (drawn, scales))
    assert_uniform(stats.chi2.cdf(ours / theirs, np.array(dofs)[..., None]))

    if prior.scale is None:
        shapes, rates = zip(*(oracle.scale_conditional(prior, form, v) for v in each), strict=True)
        assert_uniform(stats.gamma.cdf(after["scale"].reshape(len(each), -1) * rates, shapes[0]))
