"""Every constant that can change what a report says, with its reason, in the one value `SETTINGS`.

Budgets are in nominal seconds. Constants that only shape a figure stay beside their code.
"""

from typing import NamedTuple


class Reading(NamedTuple):
    """Finding the table in a file."""

    # The start of a file shows its dialect, its header and each column's kind.
    dialect_lines: int = 60
    dialect_characters: int = 40_000
    header_rows: int = 200
    kind_rows: int = 1000
    # Cells that all differ as typed are IDs if this many would be equal as numbers: 1.1 and 1.10.
    least_merged_ids: int = 2
    # A first row of whole numbers may be names if this many rows follow it, and they lie far from
    # it or this share of them have fractions.
    rows_to_judge_names: int = 5
    fractional_share: float = 0.97
    # With Dask, columns are chosen and rows are shown from a sample of this many.
    sampled_rows: int = 20_000


class Columns(NamedTuple):
    """Telling measurements from IDs and codes."""

    # Whole numbers are an index if this many run on without a gap, in any order, ...
    least_running: int = 5
    # ... or if this many rise from row to row, within a range of so many times their count.
    least_rising: int = 20
    rising_range: float = 1.5
    # They are a code if they take this few values, each in this many rows on average, ...
    most_codes: int = 3
    rows_per_code: int = 5
    # ... or this few under a name such as "label".
    most_named_codes: int = 20
    most_classes: int = 1000
    # Such columns are ratings if this many are named alike, or more than this share one scale.
    # Two points are a yes or no, to which no Gaussian fits.
    least_items: int = 3
    least_points: int = 3
    most_points: int = 11
    # Whole numbers are years if all are recent, or over a wider range if the name says so.
    recent_years: tuple[int, int] = (1900, 2099)
    named_years: tuple[int, int] = (1000, 2200)
    # Under a name such as "date", numbers this large count days or seconds since some epoch.
    # Smaller ones may be a measurement, such as the day of the year on which a plant flowers.
    least_serial_date: int = 10_000
    # Rows that never repeat were tabulated if this many ties were to be expected (p < 0.05).
    least_expected_ties: float = 3.0
    # Whole weights on untabulated rows are sampling weights if three in four are this large.
    least_sampling_weight: float = 10.0
    # New rows that all lie this many ranges beyond the fitted ones are probably in other units.
    other_units_gap: float = 0.25


class Grid(NamedTuple):
    """The table of BIC over K and the forms."""

    # mclust's range. It is widened while the best K is within one of its edge.
    first_range: int = 9
    widest_range: int = 30
    # BIC is wanted to a small fraction of a unit, far coarser than a final fit.
    tolerance: float = 2e-3
    loosest_tol: float = 1e-6
    max_iter: int = 1000
    # The forms at each K share this many usual search budgets.
    budgets_per_k: float = 3.5
    # Up to this many cells, this close to the best BIC, then get a whole budget each.
    most_shortlisted: int = 8
    shortlist_gap: float = 10.0


class Variants(NamedTuple):
    """Adding noise, heavy tails or a transform."""

    margin: float = 10.0  # in BIC: very strong evidence, by Kass and Raftery's scale
    # Trials see this many rows, with this share of a search's usual budget and these forms.
    most_rows: int = 4000
    budget: float = 0.04
    forms: tuple[str, ...] = ("full", "tied", "diag")
    patience: int = 2  # values of K that fail to improve
    dearest_pass: float = 5e-3  # beyond which t components, slow with censoring, are not tried
    # With K given, noise holds at most this share of the rows, and this share of its own lie far
    # from every component.
    most_scatter: float = 0.35
    least_far_share: float = 0.5
    # Of the floor in the table's own units, which a transformed component must still clear.
    least_share_of_floor: float = 0.9


class SecondOpinions(NamedTuple):
    """The evidence, PSIS-LOO and the likelihood-ratio test."""

    budget: float = 4.0  # for each K
    insisted_budget: float = 40.0
    # Unless asked for, they are skipped if runs of this many sweeps would cost more than this.
    typical_sweeps: int = 6000
    affordable: float = 16.0
    # K runs this far past BIC's choice, and further while the evidence still rises.
    beyond_bic: int = 2
    most_beyond_bic: int = 6
    # The posterior of K is not given if runs that did not converge would hold this much of it.
    most_unconverged_share: float = 0.05
    loo_rows: int = 1000
    loo_draws: int = 2000
    high_pareto_k: float = 0.7  # above this, a row's estimate is unreliable
    # LOO barely punishes a surplus component, so it votes for the least K this close to its best.
    loo_standard_errors: float = 2.0
    # The test needs 19 resamples to reach its level. Real and simulated data get the same starts.
    test_level: float = 0.05
    least_resamples: int = 19
    test_starts: int = 12


class Basins(NamedTuple):
    """Running EM from posterior draws."""

    budget: float = 3.0
    tol: float = 1e-9
    max_iter: int = 1000
    least_typical_steps: int = 30
    # The most draws give each mass to about one point; the least, to about ten.
    least_draws: int = 24
    most_draws: int = 2000
    most_draws_for_other_prior: int = 600
    # These runs stop sooner than the search's, so they may end this much further from an optimum.
    same_optimum: float = 1.5
    # A new optimum's means are moved by this many standard errors. If EM then ends higher by the
    # least rise, in log-likelihood, it was a saddle.
    nudge: float = 0.5
    least_rise: float = 0.005
    # A basin is described by its own draws if it has this many.
    least_own_draws: int = 30
    most_described: int = 6
    # This many of the best optima, and of the heaviest, have their classifications compared.
    classified_optima: int = 12
    rows_for_light_optima: int = 2000  # on which any others that hold mass are compared


class OrdinaryStarts(NamedTuple):
    """What a tool that starts once from k-means would have given."""

    # This many tries, as the budget allows.
    least: int = 5
    most: int = 20
    budget: float = 1.0
    typical_steps: int = 40
    kmeans_steps: int = 20
    # They take as many plain steps as scikit-learn allows, but do not stop early as it does. So a
    # miss is the start's fault, and not the stopping rule's.
    tol: float = 1e-8
    max_iter: int = 100
    telling_gain: float = 1.0  # in log-likelihood, of an optimum that only the draws led to
    usually: float = 0.5  # the start is a cause if more than this share of them miss


class Parameters(NamedTuple):
    """Standard errors."""

    level: float = 0.95
    budget: float = 10.0  # for each kind
    python_per_gradient: float = 2e-4
    least_typical_steps: int = 15
    resamples: int = 200  # which give a standard error to 5%
    least_resamples: int = 40


class Memberships(NamedTuple):
    # EM is overconfident about a row where it is this sure, and the posterior this doubtful.
    sure: float = 0.95
    doubtful: float = 0.80
    # With many rows the posterior is narrow, so the draws are thinned to fit this many cells.
    cells: int = 30_000_000
    most_thinning: int = 10
    noted_below: int = 500  # draws


class Shapes(NamedTuple):
    """Posterior predictive checks."""

    # More rows would flag departures that are too small to matter. Other checks use them too.
    rows: int = 2000
    draws: int = 100
    replicates: int = 200
    least_rows: int = 12  # for a component's shape to be near normal
    false_alarm: float = 0.005  # over all the checks together


class Priors(NamedTuple):
    """Other reasonable priors."""

    extra_concentration: float = 6.0
    extra_dof: int = 4
    least_log_ratio: float = 1e-9  # priors that differ by less are the same
    # Draws are reweighted if Pareto k allows, and that keeps this share of their effective number.
    least_effective_share: float = 0.3
    # If this share is kept, no mean can move by a whole sd (by Cauchy and Schwarz's inequality).
    harmless_share: float = 0.5
    # Otherwise the prior gets a short run of its own, unless this many sweeps would cost too much.
    budget: float = 3.0
    chains: int = 4
    draws: int = 500
    typical_sweeps: int = 6000
    affordable: float = 6.0
    membership_draws: int = 400


class HeldOut(NamedTuple):
    """Cross-validation. Each fold's fits are rough, since a mean log density needs no more."""

    folds: int = 5
    most_rows: int = 20_000
    tol: float = 1e-8
    max_iter: int = 500
    share_of_usual_budget: float = 0.2
    chains: int = 2
    draws: int = 200
    # One fold is enough if there are this many rows and a sweep over them is this dear.
    many_rows: int = 2000
    dear_sweep: float = 3e-4


class Labels(NamedTuple):
    """Label switching, in the chains and in EM."""

    rows: int = 400  # on which the relabelling methods are compared
    restart_tol: float = 1e-6
    restart_max_iter: int = 200
    restarts: int = 40
    dear_restarts: int = 8
    dear_pass: float = 1e-3


class Findings(NamedTuple):
    """When a sentence is said. docs/findings.md has the rates that these give."""

    # Rivals matter if they hold this much of the posterior, and each moves this share of the rows.
    rival_mass: float = 0.10
    rival_reassigned: float = 0.02
    spurious_mass: float = 0.25  # of the posterior, at optima that EM sets aside
    unvisited_mass: float = 0.25  # under the default prior, at optima that a user's draws missed
    # An optimum is missed below this share of that mass, since a few draws always climb astray.
    token_visits: float = 0.1
    dominant_mass: float = 0.6  # at any one optimum
    # A share is quoted if it lies this many standard errors from none and from all, and its error
    # is under the largest. Otherwise it is given as a bound, if that is tight enough to mean much.
    clear_of_error: float = 2.0
    largest_quoted_error: float = 0.1
    loosest_quoted_bound: float = 0.25
    large_gap: float = 1.0  # posterior sds
    narrowing: float = 1.5  # of some posterior sd, by the user's prior
    wide_ratio: float = 1.3  # between a posterior sd and EM's standard error
    certainty_gap: float = 0.02  # between the two fits' mean memberships
    # What EM loses on each new row, in log density against the posterior. Above the first, it fits
    # noise. Under the second, there were rows enough to show another component.
    overfit: float = 0.25
    slight_overfit: float = 0.1
    clear_groups: float = 0.995  # the rows' mean largest membership
    # A posterior with one peak has this much mass around EM's optimum. In one dimension its mean
    # lies within 1.8 sds of the peak; the largest of many gaps can be somewhat more.
    surrounds: float = 0.75
    lopsided_gap: float = 3.0
    # A bell curve misses the log-likelihood by this much at one sd, if it is centred one sd away.
    bell_error: float = 0.5
    bell_draws: int = 24
    # The prior matters if it moves EM's optimum's mass this far, or an estimate and this many rows.
    prior_mass_range: float = 0.30
    prior_reassigned: float = 0.01
    # One fit predicts better if it leads by this many standard errors, and this much a row.
    prediction_errors: float = 3.0
    prediction_gap: float = 0.05
    # A lower optimum is mentioned if it matches this much more of the known classes.
    better_recovery: float = 0.02
    # One component fewer or more is searched for with this share of the usual budget.
    neighbour_budget: float = 0.25


class Settings(NamedTuple):
    reading: Reading = Reading()
    columns: Columns = Columns()
    grid: Grid = Grid()
    variants: Variants = Variants()
    second_opinions: SecondOpinions = SecondOpinions()
    basins: Basins = Basins()
    ordinary_starts: OrdinaryStarts = OrdinaryStarts()
    parameters: Parameters = Parameters()
    memberships: Memberships = Memberships()
    shapes: Shapes = Shapes()
    priors: Priors = Priors()
    held_out: HeldOut = HeldOut()
    labels: Labels = Labels()
    findings: Findings = Findings()


SETTINGS = Settings()
