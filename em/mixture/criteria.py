"""Information criteria. Lower is better."""

from dataclasses import dataclass

import numpy as np

from ..data.observations import unit_weight_of


@dataclass(frozen=True)
class Criteria:
    """From totals over the rows that have both values and weight."""

    log_likelihood: float
    n_parameters: int
    total_weight: float
    n_rows: float
    squared_weight: float | None = None  # the sum of the squares, of sampling weights

    @property
    def _unit_weight(self) -> float:
        return unit_weight_of(self.total_weight, self.n_rows, self.squared_weight)

    @property
    def _deviance(self) -> float:
        return -2 * self.log_likelihood / self._unit_weight

    @property
    def aic(self) -> float:
        """-2 log L + 2 p"""
        return float(self._deviance + 2 * self.n_parameters)

    @property
    def bic(self) -> float:
        """-2 log L + p log n"""
        n = self.total_weight / self._unit_weight
        return float(self._deviance + self.n_parameters * np.log(n))

    def icl(self, log_certainty: float) -> float:
        """BIC - 2 C, where C is the weighted sum of the log of each row's largest membership."""
        return float(self.bic - 2 * log_certainty / self._unit_weight)
