"""What every check offers to a result."""

from dataclasses import dataclass, field

import pandas as pd

from ..core.facts import Facts
from ..core.finding import Finding


@dataclass(frozen=True, kw_only=True)
class Check:
    notes: list[str] = field(default_factory=list)  # what was skipped, or seen only in part

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their CSV files."""
        return {}

    def facts(self) -> Facts:
        return {}

    def finding(self) -> Finding | None:
        """What this check alone would say. `verdict` decides which of them are said."""
        return None
