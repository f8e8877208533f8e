"""The catalogue of figures: what each needs, and how to read it."""

from typing import NamedTuple

from ..results.result import Result


class Entry(NamedTuple):
    needs: str  # a table that the result must have
    caption: str
    several: bool = False  # whether it says anything only with two components or more


CATALOGUE = {
    "fit": Entry(
        "optima",
        "Rows are coloured by their EM component, and each ellipse holds 90% of a component. "
        "Where solid (EM) and dashed (posterior mean) coincide and the faint draws stay close, "
        "the fits agree. Wide or long tables show the most telling columns and a sample of rows.",
    ),
    "landscape": Entry(
        "optima",
        "Each panel is a peak of the likelihood. Its share of starts says how easily EM finds it; "
        "its posterior mass, the share of draws from which EM climbs to it, says how plausible it "
        "is.",
    ),
    "paths": Entry(
        "paths",
        "Each row follows plain EM from one random start, left to right, to a different optimum.",
    ),
    "posterior": Entry(
        "priors",
        "Posterior densities after relabelling, with EM's estimates dashed. A line near its peak "
        "means agreement; two peaks in one colour mean rival clusterings.",
    ),
    "forest": Entry(
        "priors",
        "Posterior means with 50% and 95% intervals, relative to EM; the component is in "
        "brackets. Dots near the line mean agreement. Large models show the 18 widest gaps.",
    ),
    "intervals": Entry(
        "priors",
        "Three 95% intervals for each parameter. If the thin one, from the observed information, "
        "is much shorter than the others, EM's usual standard errors are too optimistic.",
    ),
    "memberships": Entry(
        "priors",
        "One point for each row, with its 95% posterior interval. Below the line EM is surer than "
        "the posterior; in the grey corner it is overconfident.",
        several=True,
    ),
    "priors": Entry(
        "priors",
        "The same conclusions under other priors; shifts are from the fitted prior, in black. "
        "Equal bars on the left and short bars elsewhere mean that the data decide. A question "
        "mark shows a run that had not converged, and a whisker two Monte Carlo errors.",
    ),
    "predictive": Entry(
        "fit_checks",
        "Each column's cumulative distribution, beside 20 data sets simulated from the posterior. "
        "The black line should stay within the grey ones.",
    ),
    "shapes": Entry(
        "fit_checks",
        "Skewness and tail weight, of whole columns and within components, against what the model "
        "expects. Most dots should lie in the grey band; large dots fail even allowing for the "
        "number of checks.",
    ),
    "selection": Entry(
        "selection",
        "BIC for every covariance form, the best three in black; lower is better. Beside it, "
        "where computed, the posterior of K (grey if not converged) and leave-one-out prediction.",
    ),
    "traces": Entry(
        "priors",
        "One parameter's marginals and traces, chains end to end: with the labels that the chains "
        "really produced, sorted within each draw, and relabelled. Colours that trade places are "
        "label switching. Sorting hides it, but distorts components that overlap in this "
        "parameter.",
    ),
    "averages": Entry(
        "priors",
        "Each component's posterior mean. Averaging by label, as the chains gave them, mixes "
        "different groups, and can put a component where there are no rows.",
        several=True,
    ),
    "labellings": Entry(
        "experiments",
        "EM's fit in each of its labellings. Only the colours change, so the likelihood does not.",
    ),
    "model": Entry(
        "pymc_model",
        "The same model as a diagram. An arrow runs from each variable to those that depend on it, "
        "and the grey box holds the data.",
    ),
    "three_fits": Entry(
        "three_fits",
        "EM's estimates, and both samplers' posterior means with 50% and 95% intervals. The "
        "samplers target one posterior, so their lines should match. EM gives one peak of it.",
    ),
    "permutations": Entry(
        "priors",
        "Each stripe is one of a chain's own labels, coloured by the component that it stood for. "
        "A change along a stripe is a swap. No label was permuted on purpose.",
        several=True,
    ),
    "em_orders": Entry(
        "em_orders",
        "EM switches labels too. Fresh starts, on the data and on reweighted copies, return the "
        "components in any order, so averaging by position mixes them up.",
        several=True,
    ),
    "co_clustering": Entry(
        "priors",
        "How often two rows share a component, which needs no labels. Black blocks are firm "
        "groups, and grey shows doubt. At most 300 rows are shown.",
        several=True,
    ),
}


def available(result: Result) -> list[str]:
    several = result.n_components > 1
    return [
        name
        for name, entry in CATALOGUE.items()
        if entry.needs in result.tables and (several or not entry.several)
    ]
