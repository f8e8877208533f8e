"""Every check of a comparison, in the order in which they run."""

from dataclasses import dataclass

from ...em.core.context import Context
from ..core.row_sample import RowSample
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from .both_fits import BothFits
from .check import Check
from .held_out import HeldOut, check_held_out
from .known_classes import KnownClasses, check_known_classes
from .labels import Labels, check_labels
from .landscape import Landscape, check_landscape
from .memberships import Memberships, check_memberships
from .model_size import EnoughData, OneFewer, check_enough_data, check_one_fewer
from .parameters import Estimates, check_estimates
from .priors import PriorSensitivity, check_priors
from .shapes import Shapes, check_shapes


@dataclass(frozen=True)
class Checks:
    landscape: Landscape
    memberships: Memberships
    known_classes: KnownClasses | None
    estimates: Estimates
    enough_data: EnoughData
    shapes: Shapes
    priors: PriorSensitivity
    held_out: HeldOut
    labels: Labels
    one_fewer: OneFewer

    def all(self) -> list[Check]:
        return [check for check in vars(self).values() if check is not None]


def run_checks(fits: BothFits, dataset: Dataset, context: Context) -> Checks:
    target, rng = fits.posterior.target, context.rng
    em = fits.fit.predictor.with_threads(context.threads)
    landscape = check_landscape(fits, dataset)
    memberships = check_memberships(
        dataset, em, fits.posterior.predictor.with_threads(context.threads)
    )
    context.report("standard errors")
    estimates = check_estimates(fits, context)
    context.report("checking the model")
    sample = RowSample.of(target, SETTINGS.shapes.rows, rng)
    shapes = check_shapes(fits.posterior.predictor, sample, rng)
    context.report("trying other priors")
    priors = check_priors(fits, sample.values, context)
    context.report("predicting held-out rows")
    held_out = check_held_out(target, context)
    context.report("diagnosing label switching")
    labels = check_labels(fits, context)
    return Checks(
        landscape=landscape,
        memberships=memberships,
        known_classes=check_known_classes(dataset, memberships.table, landscape.optima),
        estimates=estimates,
        enough_data=check_enough_data(fits.optima, estimates, memberships),
        shapes=shapes,
        priors=priors,
        held_out=held_out,
        labels=labels,
        one_fewer=check_one_fewer(fits.optima, landscape, rng),
    )
