"""Which mixture is meant: the one value that names a model, counts it, and refuses it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.forms import ALIASES, VARIABLE, Form
from ..core.settings import SETTINGS
from ..core.validation import check_count
from ..data.observations import Observations
from ..data.recording import limits_as_argument
from ..data.scaling import Scaling
from ..kernels.layout import FIXED_NU, N_STUDENT_EXTRAS, NORMAL, ONE_NU, OWN_NU, Layout


class Parts(NamedTuple):
    """What a mixture has beyond normal components."""

    family: str = "normal"
    nu: float | str | None = None  # fixed, "shared", or one for each component
    noise: bool = False
    n_powers: int = 0  # that are estimated

    @classmethod
    def of(cls, family: Any, nu: Any, noise: Any, data: Observations) -> Parts:
        """From the user's arguments, checked."""
        if family not in ("normal", "t"):
            raise InputError(f'family is {family!r}. Give "normal" or "t".')
        if not isinstance(noise, bool | np.bool_):
            raise InputError(f"noise is {noise!r}. Give True or False.")
        if isinstance(nu, Real) and not isinstance(nu, bool) and 0 < float(nu) < np.inf:
            nu = float(nu)
        elif not (nu is None or (isinstance(nu, str) and nu == "shared")):
            raise InputError(f'nu is {nu!r}. Give None, "shared" or a positive number.')
        if nu is not None and family != "t":
            raise InputError('Only t components have a nu. Give family="t" too, or leave out nu.')
        transform = data.scaling.transform
        return cls(
            family, nu, bool(noise), 0 if transform is None else int(transform.estimated.sum())
        )

    @property
    def tails(self) -> int:
        if self.family == "normal":
            return NORMAL
        return OWN_NU if self.nu is None else ONE_NU if self.nu == "shared" else FIXED_NU


PLAIN = Parts()


@dataclass(frozen=True)
class Specification:
    n_components: int
    form: Form
    n_columns: int
    parts: Parts = PLAIN

    @classmethod
    def of(
        cls, n_components: int, covariance_type: str, n_columns: int, parts: Parts = PLAIN
    ) -> Specification:
        """From the user's arguments, checked."""
        spec = cls(
            check_count("n_components", n_components), Form.named(covariance_type), n_columns, parts
        )
        spec.check_size()
        return spec

    @classmethod
    def simplest_for(cls, covariances: Array) -> Specification:
        """For (..., component, column, column), by whether they are shared, diagonal or round."""
        n_components, d = covariances.shape[-3:-1]

        def equals(other: Array) -> bool:
            return np.allclose(covariances, other, rtol=1e-9, atol=0)

        own = "E" if n_components > 1 and equals(covariances[..., :1, :, :]) else "V"
        if d == 1 or not equals(covariances * np.eye(d)):
            return cls.of(n_components, own * 3, d)
        is_round = equals(covariances[..., :1, :1] * np.eye(d))
        return cls.of(n_components, f"{own}{'I' if is_round else own}I", d)

    def containing_posterior(self) -> Specification:
        """Under the simplest form that the posterior has, and that contains this one."""
        if self.form.name in ALIASES:
            return self
        name = "full" if not self.form.diagonal else "diag" if self.form.shape else "spherical"
        return replace(self, form=Form.named(name))

    def check_size(self) -> None:
        n_components, n_columns, limits = self.n_components, self.n_columns, SETTINGS.limits
        if n_columns > limits.columns:
            raise InputError(
                f"There are {n_columns} columns, and the limit is {limits.columns}. "
                "Choose columns, or reduce them first, for instance to principal components."
            )
        most = min(limits.components, limits.mixture_cells // n_columns**2)
        if n_components > most:
            raise InputError(
                f"{n_components} components are too many: with {n_columns} columns the limit is "
                f"{most}. Ask for fewer."
            )

    def for_posterior(self) -> Specification:
        """The same model under the name that the posterior knows. Refused if it knows none."""
        if self.n_columns == 1:
            return replace(self, form=self.form.in_one_column())
        if self.form.name not in ALIASES:
            raise InputError(
                f"The Bayesian mixture has no {self.form.name} form. "
                f"Use one of {', '.join(ALIASES)}."
            )
        return self

    @property
    def is_single(self) -> bool:
        """Whether one component holds every row, so that it cannot narrow onto a few."""
        return self.n_components == 1 and not self.parts.noise

    @property
    def can_share_covariances(self) -> bool:
        """Whether there are several, which a tied form would make one."""
        return self.n_components > 1 and VARIABLE in self.form

    def with_components(self, n_components: int) -> Specification:
        return replace(self, n_components=n_components)

    @cached_property
    def layout(self) -> Layout:
        """What compiled code is told. It also knows the cost of a pass."""
        tails, noise = self.parts.tails, self.parts.noise
        sizes = N_STUDENT_EXTRAS * (tails != NORMAL), int(noise)
        shape = self.n_components, self.n_columns, self.form.diagonal
        return Layout(*shape, *sizes, tails, tails != NORMAL, noise)

    @property
    def n_nus(self) -> int:
        """How many degrees of freedom are estimated."""
        return {OWN_NU: self.n_components, ONE_NU: 1}.get(self.parts.tails, 0)

    @property
    def n_parameters(self) -> int:
        n_components, d = self.n_components, self.n_columns
        copies = (0, 1, n_components)  # of a part that is the Identity, Equal or Variable
        n_weights, n_means = n_components - 1, n_components * d
        n_volumes = copies[self.form.volume]
        n_shapes = copies[self.form.shape] * (d - 1)
        n_angles = copies[self.form.orientation] * d * (d - 1) // 2
        # Noise has a weight and a volume, as mclust counts it.
        n_others = self.n_nus + 2 * self.parts.noise + self.parts.n_powers
        return n_weights + n_means + n_volumes + n_shapes + n_angles + n_others

    @property
    def log_labellings(self) -> float:
        """The log of how many relabellings leave the model as it is. Any two labels may swap."""
        return math.lgamma(self.n_components + 1)

    @property
    def rows_per_component(self) -> int:
        """With fewer rows than this, a component's own covariance is singular."""
        if self.form.shape == self.form.orientation == VARIABLE:
            return self.n_columns + 1
        return 2 if VARIABLE in self.form else 1

    @property
    def rows_needed(self) -> int:
        """With fewer rows than this in all, every fit is singular."""
        own_axes = self.form.orientation == VARIABLE
        each = self.n_columns + 1 if own_axes else self.rows_per_component
        for_shared_part = 1 if self.form.diagonal else self.n_columns
        return max(self.n_components * each, self.n_components + for_shared_part)


def arguments_for(spec: Specification, scaling: Scaling, names: list[str]) -> dict[str, Any]:
    """Those of an estimator that fits this model, beyond K and the form."""
    return {
        "family": spec.parts.family,
        "nu": spec.parts.nu,
        "noise": spec.parts.noise,
        "transform": scaling.transform and scaling.transform.as_argument(names),
        "limits": limits_as_argument(scaling.limits, names),
    }
