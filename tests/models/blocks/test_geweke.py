"""For every block, every move keeps the posterior."""

import numpy as np
import pytest
from geweke import CASES, LIMIT, largest_z

REPLICATES = 2500


@pytest.mark.parametrize("name", CASES)
def test_moves_keep_the_posterior(name, seed):
    assert largest_z(*CASES[name], REPLICATES, [seed, *name.encode()]) < LIMIT


def changed(value, path, change):
    """A copy of nested named tuples, with the field at a dotted path changed."""
    name, _, rest = path.partition(".")
    field = getattr(value, name)
    return value._replace(**{name: changed(field, rest, change) if rest else change(field)})


@pytest.mark.parametrize(
    ("trial", "path", "change"),
    [
        ("sweeps", "density.blocks.covariances.dof", lambda dof: dof + 1),
        ("sweeps-counts", "density.rows.row_weights", np.ones_like),
        ("jumps", "proposal.whitening", lambda whitening: 0.4 * whitening),
        ("both-3x3", "density.blocks.weights.concentration", lambda a: a + 1),
        ("collapsed", "scratch.clusters.size_terms", np.zeros_like),
        ("partition-jumps", "scratch.clusters.cumulative_size_terms", lambda terms: 8 * terms),
    ],
)
def test_broken_moves_are_caught(trial, path, change, seed):
    case = CASES[f"full-learned_scale-{trial}"]
    assert largest_z(*case, REPLICATES, seed, sabotage=lambda s: changed(s, path, change)) > 6
