"""The 14 covariance forms of Celeux and Govaert (1995), under mclust's names.

Covariance k is  volume_k * D_k A_k D_k',  where the shape A_k is diagonal with determinant 1 and
the orientation D_k is a rotation. Each of the three parts is the Identity, Equal in all components,
or Variable.
"""

from typing import NamedTuple

from .errors import InputError

IDENTITY, EQUAL, VARIABLE = 0, 1, 2
FORM_NAMES: tuple[str, ...] = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
"""mclust's names for the covariance forms. The letters are volume, shape and orientation."""

ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}
_ONE_COLUMN_NAMES = {"E": "EII", "V": "VII"}


class Form(NamedTuple):
    volume: int
    shape: int
    orientation: int

    @classmethod
    def named(cls, name: str) -> Form:
        code = {**ALIASES, **_ONE_COLUMN_NAMES}.get(str(name), name)
        if code not in FORM_NAMES:
            raise InputError(
                f"Unknown covariance form {name!r}. Use {', '.join(ALIASES)}, "
                f"or one of {', '.join(FORM_NAMES)}."
            )
        return cls(*("IEV".index(letter) for letter in code))

    @property
    def code(self) -> str:
        """mclust's three letters."""
        return "".join("IEV"[part] for part in self)

    @property
    def name(self) -> str:
        """scikit-learn's word where there is one, and otherwise the code."""
        return {code: alias for alias, code in ALIASES.items()}.get(self.code, self.code)

    @property
    def diagonal(self) -> bool:
        return self.orientation == IDENTITY

    @property
    def unit_free(self) -> bool:
        """Whether a change in one column's units merely changes the units of the fit."""
        if self.diagonal:
            return self.shape != IDENTITY
        return self.shape == self.orientation

    def simpler(self) -> list[Form]:
        """Familiar forms with far fewer parameters, whose fits make good starts for this one."""
        if self.diagonal:
            return [Form.named("EEI")] if VARIABLE in self else []
        return [Form.named("EEI"), *([Form.named("EEE")] if VARIABLE in self else [])]

    def in_one_column(self) -> Form:
        """One column has no shape or orientation, so the variances are either equal or not."""
        return Form.named("tied" if self.volume == EQUAL else "full")
