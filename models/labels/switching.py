"""A diagnosis of label switching: only labels, different modes, or no identities at all."""

from dataclasses import dataclass, field

import numpy as np

from ...em.core.arrays import Array
from ...em.core.wording import counted
from ..core.assignment import assign_all, permute
from ..core.convergence import Convergence
from ..core.settings import SETTINGS
from .by_parameters import swap_chances
from .methods import Relabeller, agreement

_SETTINGS = SETTINGS.diagnosis


def _separation(gaps: Array) -> float:
    """How many sds from zero two components' difference gaps[draw, feature] stays."""
    centre, variance = gaps.mean(axis=0), gaps.var(axis=0) + 1e-300
    combined = gaps @ (centre / variance)
    along = combined.mean() / (combined.std() + 1e-300)
    return float(np.max(np.abs(centre) / np.sqrt(variance), initial=along))


def _is_a_weight(values: Array) -> Array:
    """Shares that sum to 1, or fall short by what a broken stick leaves over."""
    sums = values.sum(axis=1)
    are_shares = (values >= 0).all(axis=(0, 1)) & (sums <= 1 + 1e-4).all(axis=0)
    return are_shares & (np.median(sums, axis=0) > 1 - _SETTINGS.empty_weight)


def _empty(values: Array, blurred_pairs: list[tuple[int, int]]) -> list[int]:
    weights = np.median(values[..., _is_a_weight(values)], axis=0)
    light = (weights < _SETTINGS.empty_weight).all(axis=1) & (weights.size > 0)
    return sorted({k for pair in blurred_pairs for k in pair if light[k]})


def _blurred_pairs(values: Array, chances: Array) -> list[tuple[int, int]]:
    """Pairs whose labels are often in doubt, or that only their weights tell apart."""
    values = values[..., ~_is_a_weight(values)]
    pairs = np.transpose(np.triu_indices(values.shape[1], 1)).tolist()
    return [
        (i, j)
        for (i, j), chance in zip(pairs, chances.mean(axis=0), strict=True)
        if chance > _SETTINGS.doubtful_share
        or (values.size and _separation(values[:, i] - values[:, j]) < _SETTINGS.least_separation)
    ]


def _rhat(value: float) -> str:
    """It is unbounded where each chain holds one constant."""
    return f"{value:.3f}" if value < 1000 else "over 1,000"


def _name_pairs(pairs: list[tuple[int, int]]) -> str:
    named = "; ".join(f"{i} and {j}" for i, j in pairs[:3])
    return f"{named} (and more)" if len(pairs) > 3 else named


def cause_of_disagreement(features: Array) -> str:
    """Why chains with these relabelled features[chain, draw, component, feature] fall short."""
    if Convergence.of(np.sort(features, axis=2)).max_rhat > _SETTINGS.different_modes_rhat:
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
    swaps : list of int
        How many times each chain changed its labelling.
    chain_permutations : list of list of int
        Each chain's usual label for each component.
    before, after : dict
        The largest R-hat and the smallest ESS, as sampled and relabelled.
    label_free_rhat : float
        R-hat of the sorted parameters, which no relabelling can affect.
    ambiguity : ndarray of shape (n_chains, n_draws)
        The chance that some pair of labels should be exchanged.
    blurred_pairs : list of tuple
        Components whose labels are often in doubt.
    agreement : dict
        For each other method, the share of draws that it labels alike.
    empty : list of int
        Components that have almost no weight, and so no identity.
    disagreeing : dict
        The R-hat of each variable on which the relabelled chains still differ.
    unmoved : list of str
        Those of them that were not found to follow the components.
    """

    swaps: list[int]
    chain_permutations: list[list[int]]
    before: dict[str, float]
    after: dict[str, float]
    label_free_rhat: float
    ambiguity: Array
    blurred_pairs: list[tuple[int, int]]
    agreement: dict[str, float]
    empty: list[int] = field(default_factory=list)
    disagreeing: dict[str, float] = field(default_factory=dict)
    unmoved: list[str] = field(default_factory=list)

    @property
    def different_modes(self) -> bool:
        unexplained = self.after["max_rhat"] if not self.blurred_pairs else 1.0
        worst = max(self.label_free_rhat, unexplained)
        return worst > _SETTINGS.different_modes_rhat or bool(self.unmoved)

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

    def _identities(self) -> list[str]:
        pairs = [pair for pair in self.blurred_pairs if not set(pair) & set(self.empty)]
        parts = []
        if self.empty:
            n_firm = len(self.chain_permutations[0]) - len({*self.empty}.union(*pairs))
            parts.append(
                f"The mixture has {counted(n_firm, 'firm component')}, and {len(self.empty)} "
                f"nearly empty ({', '.join(map(str, self.empty))}), whose summaries mean little."
            )
        if pairs:
            parts.append(
                f"Components {_name_pairs(pairs)} overlap too much to have firm identities. Their "
                "separate summaries depend on the relabelling method."
            )
        return parts

    def __str__(self) -> str:
        distinct = len(set(map(tuple, self.chain_permutations)))
        parts = [
            f"The chains changed labels {sum(self.swaps)} times, and between them mostly use "
            f"{counted(distinct, 'labelling')}. Relabelling takes the largest R-hat from "
            f"{_rhat(self.before['max_rhat'])} to {_rhat(self.after['max_rhat'])}, and the "
            f"smallest bulk ESS from {self.before['min_ess_bulk']:.0f} to "
            f"{self.after['min_ess_bulk']:.0f}."
        ]
        if self.label_free_rhat > _SETTINGS.different_modes_rhat:
            parts.append(
                "The chains differ by more than their labels: they sit in different modes (R-hat "
                f"is {self.label_free_rhat:.3f} even on sorted values). Relabelling cannot "
                "mend that."
            )
        elif self.different_modes:
            parts.append("That does not bring the chains together, so do not pool them yet.")
        if self.disagreeing:
            worst = sorted(self.disagreeing.items(), key=lambda each: -each[1])
            named = ", ".join(f"{name} (R-hat {_rhat(rhat)})" for name, rhat in worst)
            parts.append(f"The chains still disagree on {named}.")
        if self.unmoved:
            parts.append(
                f"Of those, {', '.join(self.unmoved)} stayed in place. There the chains are too "
                "short, or in different modes, or follow the labels in a way that was not seen."
            )
        parts += self._identities()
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
    blurred_pairs = _blurred_pairs(relabelled, chances)
    return Switching(
        swaps=(paths[:, 1:] != paths[:, :-1]).any(axis=2).sum(axis=1).tolist(),
        chain_permutations=assign_all(-visits)[0].tolist(),
        before=Convergence.of(by_chain(raw)).summary(),
        after=Convergence.of(by_chain(relabelled)).summary(),
        label_free_rhat=Convergence.of(by_chain(np.sort(raw, axis=1))).max_rhat,
        ambiguity=by_chain(1 - (1 - chances).prod(axis=1)),
        blurred_pairs=blurred_pairs,
        empty=_empty(relabelled, blurred_pairs),
        agreement={name: agreement(permutations, relabeller.permutations(name)) for name in others},
    )
