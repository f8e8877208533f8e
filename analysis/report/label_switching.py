"""The report's section on label switching, for a reader who has not met it."""

import math
from collections.abc import Callable
from typing import Any

from ..results.result import Result, posterior_of
from . import tables


def _what_it_is(result: Result) -> str:
    n_components = result.n_components
    return (
        "A mixture's components have no names of their own. Call the first one the second and the "
        "second the first, and it is the same mixture, with the same likelihood. So with "
        f"{n_components} components every fit comes in {n_components}! = "
        f"{math.factorial(n_components):,} labellings, which tie unless the prior tells them "
        "apart. Each chain of a sampler settles in one of them by chance, and may move to another. "
        "That is label switching."
    )


def _how_the_chains_began(result: Result) -> str:
    posterior = posterior_of(result)
    if posterior.sampling.sampler == "trace":
        return "The labels as sampled are those of your trace."
    # The first release started every chain from one search.
    if "unweighed_modes" not in posterior.diagnostics:
        return "No labels were shuffled afterwards."
    return (
        "Here each chain started from an EM search of its own, independent of the others, and kept "
        "the labels which that search happened to give. No labels were shuffled afterwards."
    )


def _what_remains(result: Result) -> str | None:
    if not any(finding.kind == "rival_optima" for finding in result.findings):
        return None
    return (
        "Relabelling does not remove the rival clusterings. Two labellings put the same rows "
        "together, under other names; two rivals put different rows together. So a relabelled "
        "trace may still move between levels, and that is real doubt about the groups."
    )


def label_switching(result: Result, figure: Callable[[str], Any]) -> list[Any]:
    if result.n_components == 1:
        return [figure("traces")]
    found = result.facts["switching"]
    return [
        _what_it_is(result),
        figure("labellings"),
        f"{_how_the_chains_began(result)} {found['text']}",
        *map(figure, ("traces", "averages")),
        tables.relabelling(result),
        _what_remains(result),
        figure("permutations"),
        tables.method_agreement(found["agreement"]),
        *map(figure, ("em_orders", "co_clustering")),
    ]
