"""A bounded sample of a posterior's rows, for checks that need not see them all."""

from dataclasses import dataclass

import numpy as np

from ...em.core.arrays import Array
from ...em.data.subsample import draw_positions
from ...models.posterior.target import Target


@dataclass(frozen=True)
class RowSample:
    values: Array  # modelled, and with counts written out
    n_available: float

    @classmethod
    def of(cls, target: Target, most: int, rng: np.random.Generator) -> RowSample:
        """The whole table, in order, if it is short enough."""
        data = target.data
        if data.sampling_weights:  # evenly along the cumulative weight
            size, cumulative = min(most, round(data.total_weight)), data.counts.cumsum()
            chosen = np.searchsorted(cumulative, (np.arange(size) + 0.5) * cumulative[-1] / size)
            return cls(data.values[chosen], round(data.total_weight))
        if data.total_weight <= most:
            return cls(target.observed_rows(), data.total_weight)
        chosen = np.sort(draw_positions(int(data.total_weight), most, rng))
        if data.row_weights is not None:
            chosen = np.searchsorted(data.row_weights.cumsum(), chosen, side="right")
        return cls(data.values[chosen], data.total_weight)

    def notes(self, step: str) -> list[str]:
        """A sentence for the report, if the step saw only part of the data."""
        if len(self.values) >= self.n_available:
            return []
        return [f"{step} used a random {len(self.values):,} of the {self.n_available:,.0f} rows."]
