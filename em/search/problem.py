"""What is being fitted to what, and with how much care."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..core.errors import FitWarning, InputError
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..kernels.squarem import Rules
from ..mixture.feasibility import check_distinct_rows, obstacle
from ..mixture.specification import Specification


@dataclass(frozen=True)
class Problem:
    data: Observations
    spec: Specification
    tol: float = SETTINGS.squarem.tol
    max_iter: int = SETTINGS.squarem.max_iter
    accelerate: bool = True

    @classmethod
    def of(cls, data: Observations, spec: Specification, **care: Any) -> Problem:
        """With the data in units that suit the model. `care` is `tol`, `max_iter`, `accelerate`."""
        return cls(data.suited_to(spec.form, spec.parts.noise), spec, **care)

    @classmethod
    def checked(cls, data: Observations, spec: Specification, **care: Any) -> Problem:
        """For a fit that the user asked for. It is refused if it could only be degenerate."""
        problem = cls.of(data, spec, **care)
        check_distinct_rows(problem.data, spec.n_components)
        if reason := obstacle(problem.data, spec):
            if spec.n_components > 1:
                raise InputError(reason)
            # One component has one answer, the sample's own moments raised to the floor.
            warnings.warn(reason, FitWarning, stacklevel=3)
        return problem

    @property
    def care(self) -> dict[str, Any]:
        return {"tol": self.tol, "max_iter": self.max_iter, "accelerate": self.accelerate}

    @cached_property
    def cost(self) -> float:
        """Nominal seconds for one pass."""
        return self.data.pass_cost(self.spec.layout)

    @property
    def rules(self) -> Rules:
        return Rules(
            layout=self.spec.layout,
            form=self.spec.form,
            floor=self.data.floor,
            tolerance=float(self.tol * self.data.total_weight),
            max_steps=int(self.max_iter),
            accelerate=bool(self.accelerate),
        )
