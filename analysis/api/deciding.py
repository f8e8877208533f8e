"""From a screened table and the user's settings to the model that will be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...em.core.forms import Form
from ...em.core.threads import single_threaded_blas
from ...em.data.observations import Observations
from ...em.mixture.specification import Parts, Specification
from ..checks.departures import better_model_finding, choice_finding
from ..core.finding import Finding
from ..core.options import Options
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from ..selection.choice import refuse_redundant_column
from ..selection.variants import (
    Choice,
    Scout,
    Variant,
    better_variant,
    choose_noise,
    choose_variant,
)


@dataclass(frozen=True)
class Decided:
    """All but K and the form."""

    data: Observations
    parts: Parts
    choice: Choice
    scout: Scout
    options: Options

    @property
    def findings(self) -> list[Finding]:
        found = choice_finding(self.choice, Variant.fixed_by(self.options.modelling))
        return [found] if found else []

    def specification(self, n_components: int, form: str) -> Specification:
        return Specification.of(n_components, form, self.data.n_columns, self.parts)

    def better_model(self, n_components: int) -> list[Finding]:
        """For a given K, at which tails and transforms are named but not chosen."""
        modelling = self.options.modelling
        with single_threaded_blas():
            better = better_variant(self.scout, self.choice.variant, modelling, n_components)
        given = Variant.fixed_by(modelling)
        return [better_model_finding(better, given, n_components)] if better else []


def decide(
    dataset: Dataset,
    options: Options,
    forms: Sequence[str] | None,
    n_components: int | None = None,
    largest: int | None = None,
) -> Decided:
    """Without `n_components`, K is to be chosen too, up to the `largest`."""
    modelling, resolution = options.modelling, options.resolution
    # The user's own settings are checked before anything is tried.
    data, parts = (given := Variant.fixed_by(modelling)).applied(dataset, resolution)
    tried = [Form.named(name) for name in forms or SETTINGS.variants.forms]
    Specification.of(n_components or 1, tried[0].name, data.n_columns)
    if n_components is None:  # a transform would hide a dependent column, and gain without end
        refuse_redundant_column(data, tried)
    scout = Scout.of(dataset, resolution, tried[: len(SETTINGS.variants.forms)], options.context())
    with single_threaded_blas():
        if n_components is None:
            choice = choose_variant(scout, modelling, largest or SETTINGS.grid.first_range)
        else:
            choice = choose_noise(scout, modelling, n_components)
    if choice.variant != given:
        data, parts = choice.variant.applied(dataset, resolution)
    if parts.n_powers and n_components is None:
        start = (
            choice.start
            or scout.trials([choice.variant], range(1, SETTINGS.grid.first_range + 1))[0].optima
        )
        if start is not None and (transform := start.problem.data.scaling.transform):
            data = data.with_powers(transform.powers[transform.estimated])
    return Decided(data, parts, choice, scout, options)
