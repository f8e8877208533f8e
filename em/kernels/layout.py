"""How a mixture lies in one flat vector.

The vector holds one (d + 1) x (d + 1) matrix for each component, then any extra numbers that each
component has, then any that they share. Normal components have only the matrices, which play three
roles:

    role        [:d, :d]                         [d, :d]     [d, d]
    parameters  covariance                       mean        weight
    factors     lower U, with precision = U'U    mean        log weight + log normalising constant
    moments     sum of r c c' (lower triangle)   sum of r c  sum of r

where r is a row's membership times its row weight, and c is the row less the component's mean.
A Student t component's r is also multiplied by the row's precision, and it has three extras. A
noise component has one shared number; the other weights sum to 1 without it.

    role        extras                                shared
    parameters  1 / nu                                noise weight
    factors     nu, and two constants                 its log
    moments     sum of memberships, the score in nu   sum of memberships

Outside compiled code, only `mixture.parameters` knows this.
"""

from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from ..core.settings import SETTINGS
from .compiler import Indices, Vector, routine, shared, stack_view

NORMAL, OWN_NU, ONE_NU, FIXED_NU = range(4)
N_STUDENT_EXTRAS = 3
TAIL = 0  # among the parameters' extras
COUNT, NU_SCORE = range(2)  # among the moments'


class Layout(NamedTuple):
    """What compiled code needs to know of a `Specification`."""

    n_components: int
    n_columns: int
    diagonal: bool
    n_extras: int = 0  # for each component
    n_shared: int = 0
    tails: int = NORMAL
    student: bool = False
    noise: bool = False

    @property
    def first_extra(self) -> int:
        return self.n_components * (self.n_columns + 1) ** 2

    @property
    def first_shared(self) -> int:
        return self.first_extra + self.n_components * self.n_extras

    @property
    def size(self) -> int:
        """The length of the vector."""
        return self.first_shared + self.n_shared

    def pass_cost(self, n_rows: int, incomplete: bool, n_censored: int = 0) -> float:
        """Nominal seconds for one pass over this many rows, with so many censored cells."""
        costs, d = SETTINGS.costs, self.n_columns
        if self.diagonal:
            per_density = costs.per_diagonal_column * d
        else:
            per_density = costs.per_full_column * d + costs.per_covariance_entry * d * d
        per_density += costs.per_row_and_component
        if self.student:
            per_density += costs.per_student_density
        if incomplete:
            per_density *= costs.missing_cells_factor
        per_row = self.n_components * per_density + costs.per_cell_read * d
        censoring = n_censored * costs.per_censored_cell
        if self.student:
            censoring *= costs.student_censoring_factor
        per_component = costs.per_factorisation + d**3 + censoring
        return 1e-9 * (n_rows * per_row + self.n_components * per_component)


@shared
def extra(layout: Layout, k: int) -> int:
    """Where component k's extras start. With k = K, where the shared numbers do."""
    return layout.n_components * (layout.n_columns + 1) ** 2 + k * layout.n_extras


@intrinsic
def matrices(typer: Any, vector: Any, layout: Any) -> Any:
    """In compiled code: a vector's matrices, as a view indexed [component, row, column]."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        n_components, n_columns = (builder.extract_value(args[1], field) for field in (0, 1))
        side = builder.add(n_columns, n_columns.type(1))
        return stack_view(context, builder, sig, args[0], n_components, side)

    return (
        (types.float64[:, :, ::1](vector, layout), emit) if vector == types.float64[::1] else None
    )


@routine
def permute_components(source: Vector, order: Indices, layout: Layout, target: Vector) -> None:
    """Component k of `target` becomes component order[k] of `source`. Shared numbers are left."""
    first = 0
    for each in ((layout.n_columns + 1) ** 2, layout.n_extras):
        for k in range(layout.n_components):
            for i in range(each):
                target[first + k * each + i] = source[first + order[k] * each + i]
        first += layout.n_components * each
