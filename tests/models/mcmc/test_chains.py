"""Cutting a run into short calls, so that it can be interrupted, changes nothing."""

import numpy as np
import pytest
from mixlens.em.core.context import Context
from mixlens.models.mcmc import chains
from mixlens.models.mcmc.chain import Plan
from mixlens.models.mcmc.costs import draw_cost
from mixlens.models.mcmc.jumps import Proposal
from mixlens.models.mcmc.region import Template
from samples import PETALS
from targets import target_for


@pytest.mark.parametrize(
    ("cycles", "draws_per_slice"),
    [(3, 2.5), (4, 0.7), (3, 0.7)],
    ids=["whole-draws", "even-cycles", "odd-cycles"],
)
def test_every_planned_cycle_is_made(cycles, draws_per_slice, seed, monkeypatch):
    target, plan = target_for(PETALS, 1), Plan(cycles=cycles)
    points = np.zeros((2, target.size))
    template = Template.of(target.constrain(points[:1]).mixtures)

    def run():
        started = chains.Chains.at(target, points, Context.of(seed, 1))
        return started.run(template, Proposal.none(), plan, 7).mixtures.vector

    in_one_call = run()
    monkeypatch.setattr(chains, "TIME_SLICE", draws_per_slice * draw_cost(target, 0, plan))
    np.testing.assert_allclose(run(), in_one_call, atol=1e-9)
