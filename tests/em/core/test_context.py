"""The generator, threads, budget and progress of a computation."""

import numpy as np
import pytest
from mixlens.em import InputError
from mixlens.em.core.context import Context


@pytest.mark.parametrize("source", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_of_any_kind_fixes_the_draws(source):
    first, again, other = (Context.of(source(seed), 1).rng.random() for seed in (1, 1, 2))
    assert first == again != other


def test_the_users_own_generator_is_used():
    rng = np.random.default_rng(0)
    assert Context.of(rng, 1).rng is rng


@pytest.mark.parametrize(
    ("random_state", "n_jobs", "name"),
    [(-1, 1, "random_state"), ("a", 1, "random_state"), (0.5, 1, "random_state"), (0, 0, "n_jobs")],
)
def test_bad_arguments_are_named(random_state, n_jobs, name):
    with pytest.raises(InputError, match=f"^{name} is"):
        Context.of(random_state, n_jobs)


def test_a_budget_makes_a_new_context_that_draws_from_the_same_stream():
    context = Context.of(0, 3, print)
    limited = context.with_budget(0.5)
    assert (context.budget, limited.budget) == (None, 0.5)
    assert limited.rng is context.rng
    assert (limited.threads, limited.progress) == (3, print)


def test_a_quiet_context_reports_nothing():
    heard = []
    context = Context.of(0, 1, lambda *report: heard.append(report))
    context.report("searching")
    context.quiet().report("an inner step", 0.2)
    context.report("searching", 0.5)
    assert heard == [("searching", 0.0), ("searching", 0.5)]
