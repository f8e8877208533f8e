"""A diagnosis of label switching: only labels, different modes, or no identities at all."""

from dataclasses import dataclass

import numpy as np

from ..em.jit import Array
from .assignment import assign_all, permute
from .by_parameters import swap_chances
from .convergence import Convergence
from .relabelling import Relabeller, agreement

DIFFERENT_MODES_RHAT = 1.05
NO_IDENTITY_CHANCE = 0.03
LEAST_SEPARATION = 2.0


def _flat_convergence(values: Array) -> Convergence:
    return Convergence.of(values.reshape(*values.shape[:2], -1))


def _separation(gaps: Array) -> float:
    """How many sds from zero two components' difference gaps[draw, feature] stays."""
    centre, variance = gaps.mean(axis=0), gaps.var(axis=0) + 1e-300
    combined = gaps @ (centre / variance)
    along = combined.mean() / (combined.std() + 1e-300)
    return float(np.max(np.abs(centre) / np.sqrt(variance), initial=along))


def _blurred_pairs(values: Array, chances: Array) -> list[tuple[int, int]]:
    """Pairs whose labels are often in doubt, or that only their weights tell apart."""
    values = values[..., (np.abs(values.sum(axis=1) - 1) > 1e-6).any(axis=0)]
    pairs = np.transpose(np.triu_indices(values.shape[1], 1)).tolist()
    return [
        (i, j)
        for (i, j), chance in zip(pairs, chances.mean(axis=0), strict=True)
        if chance > NO_IDENTITY_CHANCE
        or (values.size and _separation(values[:, i] - values[:, j]) < LEAST_SEPARATION)
    ]


def _name_pairs(pairs: list[tuple[int, int]]) -> str:
    return "; ".join(f"{i} and {j}" for i, j in pairs[:3]) + " (and more)" * (len(pairs) > 3)


def cause_of_disagreement(features: Array) -> str:
    """Why chains with these relabelled features[chain, draw, component, feature] fall short."""
    if _flat_convergence(np.sort(features, axis=2)).max_rhat > DIFFERENT_MODES_RHAT:
        return "The chains sit in different modes, and seldom or never cross between them."
    values = features.reshape(-1, *features.shape[2:])
    if pairs := _blurred_pairs(values, swap_chances(values)):
        return f"Components {_name_pairs(pairs)} overlap too much to keep their identities."
    return "The chains agree roughly, but there are too few independent draws."


@dataclass(frozen=True)
class Switching:
    """What relabelling found.

    Attributes
    ----------
    swaps : how many times each chain changed its labelling
    chain_permutations : each chain's usual label for each component
    before, after : R-hat and ESS
    label_free_rhat : R-hat of the sorted parameters, which no relabelling can affect
    ambiguity : for each chain and draw, the chance that some pair of labels should be exchanged
    blurred_pairs : components whose labels are often in doubt
    agreement : for each other method, the share of draws that it labels alike
    """

    swaps: list[int]
    chain_permutations: list[list[int]]
    before: dict[str, float]
    after: dict[str, float]
    label_free_rhat: float
    ambiguity: Array
    blurred_pairs: list[tuple[int, int]]
    agreement: dict[str, float]

    @property
    def different_modes(self) -> bool:
        unexplained = self.after["max_rhat"] if not self.blurred_pairs else 1.0
        return max(self.label_free_rhat, unexplained) > DIFFERENT_MODES_RHAT

    @property
    def switched(self) -> bool:
        return any(self.swaps) or len(set(map(tuple, self.chain_permutations))) > 1

    @property
    def verdict(self) -> str:
        """One of "different modes", "overlap", "labels only" and "no switching"."""
        if self.different_modes:
            return "different modes"
        if self.blurred_pairs:
            return "overlap"
        return "labels only" if self.switched else "no switching"

    def __str__(self) -> str:
        distinct = len(set(map(tuple, self.chain_permutations)))
        parts = [
            f"The chains changed labels {sum(self.swaps)} times, and between them mostly use "
            f"{distinct} labelling{'s' * (distinct > 1)}. Relabelling takes the largest R-hat from "
            f"{self.before['max_rhat']:.3f} to {self.after['max_rhat']:.3f}, and the smallest bulk "
            f"ESS from {self.before['min_ess_bulk']:.0f} to {self.after['min_ess_bulk']:.0f}."
        ]
        if self.different_modes:
            parts.append(
                "The chains differ by more than their labels: they sit in different modes (R-hat "
                f"is {self.label_free_rhat:.3f} even on sorted values). Relabelling cannot "
                "mend that."
            )
        if self.blurred_pairs:
            parts.append(
                f"Components {_name_pairs(self.blurred_pairs)} overlap too much to have firm "
                "identities. Their separate summaries depend on the relabelling method."
            )
        if self.verdict == "labels only":
            parts.append("Only the labels differed, which is harmless once undone.")
        return " ".join(parts)


def diagnose(
    relabeller: Relabeller, permutations: Array, n_chains: int, others: list[str]
) -> Switching:
    n_components = permutations.shape[1]
    raw = relabeller.features
    relabelled = permute(raw, permutations)

    def by_chain(values: Array) -> Array:
        return values.reshape(n_chains, len(values) // n_chains, *values.shape[1:])

    paths = by_chain(permutations)
    visits = (paths[..., None] == np.arange(n_components)).sum(axis=1)
    chances = swap_chances(relabelled)
    return Switching(
        (paths[:, 1:] != paths[:, :-1]).any(axis=2).sum(axis=1).tolist(),
        assign_all(-visits)[0].tolist(),
        _flat_convergence(by_chain(raw)).summary(),
        _flat_convergence(by_chain(relabelled)).summary(),
        _flat_convergence(by_chain(np.sort(raw, axis=1))).max_rhat,
        by_chain(1 - (1 - chances).prod(axis=1)),
        _blurred_pairs(relabelled, chances),
        {name: agreement(permutations, relabeller.permutations(name)) for name in others},
    )
