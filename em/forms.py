"""The 14 covariance forms: volume, shape and orientation, each Identity, Equal or Variable."""

from typing import NamedTuple

from .errors import InputError

IDENTITY, EQUAL, VARIABLE = 0, 1, 2
FORM_NAMES = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}
_ONE_COLUMN = {"E": "EII", "V": "VII"}


class Form(NamedTuple):
    volume: int
    shape: int
    orientation: int

    @classmethod
    def named(cls, name: str) -> "Form":
        code = {**ALIASES, **_ONE_COLUMN}.get(str(name), name)
        if code not in FORM_NAMES:
            raise InputError(
                f"Unknown covariance form {name!r}. Use {', '.join(ALIASES)}, "
                f"or one of {', '.join(FORM_NAMES)}."
            )
        return cls(*("IEV".index(letter) for letter in code))

    @property
    def code(self) -> str:
        return "".join("IEV"[part] for part in self)

    @property
    def name(self) -> str:
        return {code: alias for alias, code in ALIASES.items()}.get(self.code, self.code)

    @property
    def diagonal(self) -> bool:
        return self.orientation == IDENTITY

    @property
    def unit_free(self) -> bool:
        """Whether rescaling one column merely rescales the fit."""
        if self.diagonal:
            return self.shape != IDENTITY
        return self.shape == self.orientation

    def n_parameters(self, n_components: int, d: int) -> int:
        copies = (0, 1, n_components)
        return (
            (n_components - 1 + n_components * d)
            + copies[self.volume]
            + copies[self.shape] * (d - 1)
            + copies[self.orientation] * d * (d - 1) // 2
        )

    def rows_per_component(self, d: int) -> int:
        """With fewer rows than this, a component's own covariance is singular."""
        if self.shape == self.orientation == VARIABLE:
            return d + 1
        return 2 if VARIABLE in self else 1

    def rows_needed(self, n_components: int, d: int) -> int:
        own = d + 1 if self.orientation == VARIABLE else self.rows_per_component(d)
        return max(n_components * own, n_components + (1 if self.diagonal else d))
