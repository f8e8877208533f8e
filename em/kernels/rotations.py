"""Plane rotations: principal axes of one matrix, and common axes of several.

An `axes` matrix holds one axis in each row. Rotations start from the last step's axes, so a round
or two is enough, and they stay accurate when columns differ greatly in size.
"""

import math

from ..core.settings import SETTINGS
from .compiler import Matrix, Stack, Vector, routine

_SETTINGS = SETTINGS.m_step


@routine
def reset_axes(axes: Matrix) -> None:
    for i in range(len(axes)):
        for j in range(len(axes)):
            axes[i, j] = 1.0 if i == j else 0.0


@routine
def _turn_rows(matrix: Matrix, i: int, j: int, cos: float, sin: float) -> None:
    for m in range(len(matrix)):
        a, b = matrix[i, m], matrix[j, m]
        matrix[i, m], matrix[j, m] = cos * a + sin * b, cos * b - sin * a


@routine
def _turn(symmetric: Matrix, i: int, j: int, cos: float, sin: float) -> None:
    """symmetric = R @ symmetric @ R.T, where R turns the plane of axes i and j."""
    _turn_rows(symmetric, i, j, cos, sin)
    for m in (i, j):
        a, b = symmetric[m, i], symmetric[m, j]
        symmetric[m, i], symmetric[m, j] = cos * a + sin * b, cos * b - sin * a
    for m in range(len(symmetric)):
        symmetric[m, i], symmetric[m, j] = symmetric[i, m], symmetric[j, m]


@routine
def diagonalise(symmetric: Matrix, axes: Matrix, descending: bool) -> None:
    """Jacobi's method, in place. The eigenvalues are left on the diagonal.

    Turning by t clears the entry `off` between variances a and b, where tan 2t = 2 off / (a - b).
    """
    for _ in range(_SETTINGS.jacobi_rounds):
        turned = False
        for i in range(len(axes)):
            for j in range(i + 1, len(axes)):
                a, b, off = symmetric[i, i], symmetric[j, j], symmetric[i, j]
                if off * off > _SETTINGS.jacobi_tolerance * abs(a * b):
                    gap = 0.5 * (a - b)
                    tan = off / (gap + math.copysign(math.sqrt(gap * gap + off * off), gap))
                    cos = 1.0 / math.sqrt(1.0 + tan * tan)
                    sin = tan * cos
                elif descending and a < b:
                    cos, sin = 0.0, 1.0
                else:
                    continue
                turned = True
                _turn(symmetric, i, j, cos, sin)
                _turn_rows(axes, i, j, cos, sin)
                symmetric[i, j] = symmetric[j, i] = 0.0
        if not turned:
            return


@routine
def align_common_axes(rotated: Stack, variances: Matrix, counts: Vector, axes: Matrix) -> None:
    """One round of rotations that lowers sum_k counts[k] * trace(rotated[k] / variances[k]).

    In each plane that sum is a constant less gap cos 2t + off sin 2t, so t = atan2(off, gap) / 2.
    """
    for i in range(len(axes)):
        for j in range(i + 1, len(axes)):
            gap = off = 0.0
            for k in range(len(rotated)):
                pull = counts[k] * (1.0 / variances[k, i] - 1.0 / variances[k, j])
                gap += pull * (rotated[k, j, j] - rotated[k, i, i])
                off -= pull * 2.0 * rotated[k, i, j]
            angle = 0.5 * math.atan2(off, gap)
            cos, sin = math.cos(angle), math.sin(angle)
            for k in range(len(rotated)):
                _turn(rotated[k], i, j, cos, sin)
            _turn_rows(axes, i, j, cos, sin)


@routine
def onto_axes(axes: Matrix, symmetric: Matrix, out: Matrix, half_product: Matrix) -> None:
    """out = axes @ symmetric @ axes.T"""
    d = len(axes)
    for right, product in ((symmetric, half_product), (half_product, out)):
        for i in range(d):
            for j in range(d):
                value = 0.0
                for m in range(d):
                    value += axes[i, m] * right[j, m]
                product[i, j] = value


@routine
def from_axes(axes: Matrix, values: Vector, out: Matrix) -> None:
    """The leading corner of out = axes.T @ diag(values) @ axes"""
    for i in range(len(axes)):
        for j in range(i + 1):
            value = 0.0
            for m in range(len(axes)):
                value += axes[m, i] * values[m] * axes[m, j]
            out[i, j] = out[j, i] = value
