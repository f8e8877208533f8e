"""Every check of a comparison, in the order in which they run."""

from dataclasses import dataclass, replace

import numpy as np

from ...em.core.context import Context
from ...models.posterior.prior import Prior
from ..core.row_sample import RowSample
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from .bell_shape import bell_error
from .both_fits import BothFits
from .check import Check
from .held_out import HeldOut, check_held_out, skipped_for_given
from .known_classes import KnownClasses, check_known_classes
from .labels import Labels, check_labels
from .landscape import Landscape, check_landscape
from .memberships import Memberships, check_memberships
from .model_size import ModelSize, bic_saved_by_one_more, check_model_size
from .parameters import Estimates, check_estimates
from .priors import PriorSensitivity, check_priors
from .shapes import Shapes, check_shapes
from .starts import Starts, check_starts


@dataclass(frozen=True)
class Checks:
    landscape: Landscape
    memberships: Memberships
    known_classes: KnownClasses | None
    estimates: Estimates
    shapes: Shapes
    priors: PriorSensitivity
    held_out: HeldOut
    labels: Labels
    size: ModelSize
    starts: Starts
    bell_error: float
    bic_saved_by_one_more: float  # sought only where the shapes fail

    def all(self) -> list[Check]:
        return [check for check in vars(self).values() if isinstance(check, Check)]


def _check_shapes(
    fits: BothFits, priors: PriorSensitivity, sample: RowSample, rng: np.random.Generator
) -> Shapes:
    """A prior that pulls against the data would make even Gaussian groups seem to misfit."""
    if priors.pull is None or priors.own_prior() is None:
        return check_shapes(fits.posterior.predictor.for_recorded_rows(False), sample, rng)
    shapes = check_shapes(fits.posterior.target.predictor(priors.pull.draws.mixtures), sample, rng)
    return replace(shapes, notes=[*shapes.notes, "The predictive checks used the default prior."])


def run_checks(fits: BothFits, dataset: Dataset, prior: Prior | None, context: Context) -> Checks:
    target, rng = fits.posterior.target, context.rng
    is_given = fits.posterior.is_given
    em = fits.fit.predictor.with_threads(context.threads)
    landscape = check_landscape(fits, dataset)
    memberships = check_memberships(
        dataset, em, fits.posterior.predictor.with_threads(context.threads)
    )
    context.report("standard errors")
    estimates = check_estimates(fits, context)
    context.report("trying other priors")
    sample = RowSample.of(target, SETTINGS.shapes.rows, rng)
    priors = check_priors(fits, landscape, prior is not None or is_given, sample.values, context)
    context.report("checking the model")
    shapes = _check_shapes(fits, priors, sample, rng)
    context.report("predicting held-out rows")
    held_out = skipped_for_given() if is_given else check_held_out(target, prior, context)
    context.report("diagnosing label switching")
    labels = check_labels(fits, context)
    return Checks(
        landscape=landscape,
        memberships=memberships,
        known_classes=check_known_classes(dataset, memberships.table, landscape.optima),
        estimates=estimates,
        shapes=shapes,
        priors=priors,
        held_out=held_out,
        labels=labels,
        size=check_model_size(fits.optima, rng),
        starts=check_starts(fits.optima, fits.gain_from_draws, context),
        bell_error=bell_error(fits, context.threads),
        bic_saved_by_one_more=bic_saved_by_one_more(fits.optima, rng) if shapes.fail else 0.0,
    )
