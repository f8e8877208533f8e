"""What every check offers to a result."""

from dataclasses import dataclass, field

import pandas as pd

from ..core.facts import Facts
from ..core.finding import Finding


@dataclass(frozen=True)
class Cause:
    """One reason why a fit should not be taken at face value."""

    kind: str
    source: str  # "the start", "the model", "the prior" or "the amount of data"
    evidence: str  # whole sentences
    advice: str
    figure: str

    def finding(self, opening: str) -> Finding:
        return Finding(f"{opening} {self.evidence}", self.kind, self.figure)


@dataclass(frozen=True, kw_only=True)
class Check:
    notes: list[str] = field(default_factory=list)  # what was skipped, or seen only in part

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their CSV files."""
        return {}

    def facts(self) -> Facts:
        return {}
