"""Every constant that can change what EM answers, with its reason, in the one value `SETTINGS`.

Constants that only guard against overflow, or only divide work, stay beside their code.
"""

from typing import NamedTuple


class Limits(NamedTuple):
    """Sizes that are refused at once."""

    columns: int = 500
    components: int = 200
    # Components times columns squared. A search holds hundreds of mixtures at a time.
    mixture_cells: int = 4_000_000
    # The information is a dense matrix, with two passes over the data for each parameter.
    information_parameters: int = 4000
    # A column whose spread is beyond this factor of 1 has a variance that a float cannot hold.
    extreme_spread: float = 1e140


class Costs(NamedTuple):
    """Nanoseconds of one core, fitted to timings. Budgets count these, and never read a clock."""

    per_row_and_component: float = 1.0
    per_diagonal_column: float = 0.3
    per_full_column: float = 0.2
    per_covariance_entry: float = 0.025
    per_cell_read: float = 0.5
    per_factorisation: float = 300.0  # and one more for each of its d ** 3 operations
    per_student_density: float = 3.0
    per_censored_cell: float = 400.0
    student_censoring_factor: float = 12.0
    missing_cells_factor: float = 8.0  # rows with gaps are completed a few at a time
    per_dask_pass: float = 1e7


class Resolution(NamedTuple):
    """Reading the step to which a column was recorded."""

    # Enough rows to show a grid, and few enough to sort in no time.
    sample_rows: int = 4096
    # Values closer than this, relative to their size, differ only by floating-point rounding.
    rounding: float = 4e-15
    # Only gaps under this many times the smallest are tested: longer ones multiply its error.
    longest_gap: float = 100.0
    # Fewer short gaps than this can lie on a grid by chance.
    least_gaps: int = 5
    # With this many, the step may be a fraction of the smallest gap, down to one part in ten.
    gaps_for_fractions: int = 8
    finest_fraction: int = 10
    # How far from a whole number of steps a gap on the grid may be.
    grid_tolerance: float = 0.02
    # Off any grid, a column counts as rounded if it has this many rows for each distinct value.
    rows_per_tied_value: float = 2.0
    # Its step is then the least median of this many neighbouring gaps.
    stretch: int = 9
    # No sd is below this share of a step. The usual 1 / sqrt(12) is too small: under it, BIC takes
    # one rounded normal for several groups.
    floor_in_steps: float = 0.5
    # The least sd in an exact column, relative to its local spread. It only keeps sums finite.
    exact_floor: float = 1e-6
    # Where the step varies, a value is coarse if it is repeated this often, ...
    coarse_repeats: int = 3
    # ... and its step is over this many floors, but under this many times its neighbour's step.
    coarse_ratio: float = 3.0


class Dependence(NamedTuple):
    """Recognising a column that is a linear combination of others."""

    # If every eigenvalue of the correlations is above this, there is nothing to look for.
    least_eigenvalue: float = 1e-3
    # A dependent column keeps under this share of its variance, however coarsely it is rounded.
    residual_share: float = 2e-3
    # With fewer rows to spare, columns fit closely by chance, so only an exact fit counts.
    spare_rows: int = 10
    # A message names the columns that contribute this share of the largest contribution.
    named_share: float = 0.01


class MStep(NamedTuple):
    """The forms whose M step is itself iterative."""

    # Variable volumes under one shape: alternate until the volumes change by less than this.
    volume_tolerance: float = 1e-10
    volume_rounds: int = 200
    # Common axes: many rounds of rotations at first, then a few from the last step's axes.
    first_axis_rounds: int = 30
    later_axis_rounds: int = 3
    # Variances are kept above this share of the floor's, so that their logs exist.
    least_variance: float = 1e-6
    # Jacobi's method converges quadratically; this many rounds are never needed.
    jacobi_rounds: int = 40
    jacobi_tolerance: float = 1e-26  # on the squared correlation between two axes


class Student(NamedTuple):
    """The degrees of freedom, nu, of t components."""

    # Under 1 a component has no mean. Over 1,000 no table can tell it from a normal.
    least_nu: float = 1.0
    most_nu: float = 1000.0
    first_nu: float = 8.0
    largest_change: float = 4.0  # as a factor, in one step
    retreats: int = 3  # a step that lost likelihood is halved, and the last time undone


class Noise(NamedTuple):
    """The uniform component."""

    # Starts take these weights in turn, since noise may be a few rows or most of them.
    first_weights: tuple[float, ...] = (0.05, 0.3, 0.01, 0.05, 0.8)
    lone_starts: int = 20  # for one component
    least_weight: float = 1e-12
    negligible: float = 1e-6  # a weight that is on its way to 0, and has no standard error
    # The box reaches this many ranges beyond a limit, so that noise can be censored too.
    beyond_limit: float = 0.25


class Censoring(NamedTuple):
    """The chance that cells lie beyond their limits."""

    # Two cells: Gauss-Legendre nodes in each panel, and the chances below which rounding wins.
    nodes: int = 10
    least_ratio: float = 1e-6
    least_chance: float = 1e-20
    # More cells: expectation propagation.
    most_sweeps: int = 60
    settled: float = 1e-9
    hopeless: float = 40.0  # sds to a limit, beyond which that cell alone decides
    # EM creeps for ever towards a component that lies wholly beyond a limit. So after each of these
    # many steps, one that is this many sds beyond is tried at so many, with this standardised sd.
    steps_before_pushing: tuple[int, ...] = (20, 40, 140)
    beyond: float = 1.0
    pushed_to: float = 9.0
    pushed_sd: float = 0.3
    # Student t: the trapezoid rule in log u, with an error of about 1e-9.
    longest_step: float = 0.4
    step_in_sds: float = 0.65
    most_nodes: int = 400
    negligible: float = 1e-12


class Powers(NamedTuple):
    """Estimating Box-Cox powers."""

    bounds: tuple[float, float] = (-3.0, 3.0)
    starts: tuple[float, ...] = (1.0, 0.0)
    most_rows: int = 50_000  # which give a power to about 0.01
    difference_step: float = 1e-5
    most_iterations: int = 60
    rounds: int = 3  # of searching again at the new powers, ...
    same_optimum: float = 1e-3  # ... while that changes the log-likelihood by this much


class Oddities(NamedTuple):
    """Cells that no mixture of smooth groups would give: gross errors, codes and piles."""

    least_distinct: int = 8  # with fewer values, a column has no bulk to lie outside of
    # A gross value lies this many of the others' ranges beyond them.
    # More than a few such values are a group, or a matter for the noise component.
    gross_gap: float = 3.0
    skewed_median: float = 0.25  # of the way along the range, if a far value may be a long tail
    most_gross: int = 10
    most_gross_share: float = 0.05
    # A code such as 999 repeats, this many ranges beyond the others.
    code_gap: float = 0.5
    code_steps: float = 2.5  # of the column's own grid, so that -1 beside 0, 1, 2 is a value
    # A pile holds this many rows, and surely this many times as many as any of its neighbours.
    least_pile: int = 5
    pile_ratio: float = 2.0
    pile_neighbours: int = 4
    pile_level: float = 1e-3
    # A row is an outlier if every component would give one so far out with less than this chance.
    outlier_level: float = 1e-4
    least_dof: float = 5.0  # of that chance's F, or a component of a few rows would excuse any row
    # A component's mean in a column is unknown if less than this many exact cells inform it.
    least_cells: float = 1.0


class Squarem(NamedTuple):
    """When a run leaps, and when it stops."""

    # The log-likelihood for each row that may be left ungained. Estimates are then good to about
    # five digits.
    tol: float = 1e-11
    max_iter: int = 5000
    # A leap this short lands where the two plain steps did.
    shortest_leap: float = 1.05
    # The longest leap allowed grows each time it binds, and shrinks each time a leap is refused.
    growth: float = 2.0
    shrinkage: float = 0.25
    # Slowness, the steps' worth of gain still to come, is noisy. So it is bounded, and falls by
    # at most this factor in a cycle.
    most_slowness: float = 1e4
    slowness_memory: float = 0.8
    # Gains under this share of the log-likelihood are rounding error.
    rounding: float = 4e-15
    # A run whose last cycle still gained stops only if this little of the tolerance is to come.
    negligible_share: float = 1e-3


class Starts(NamedTuple):
    """Random starts."""

    # Centres are drawn from a sample: this many rows, or more if there are many components.
    sample_rows: int = 1024
    sample_rows_per_component: int = 20
    # Steps under a simpler form, which lets the means settle before the shapes can trap them.
    warm_up_steps: int = 5
    # Steps in which a simpler form is fitted, as the seed of a richer one.
    seeding_steps: int = 12
    # Central starts lie this many sds from the grand mean, so that the split is left to EM.
    central_offset: float = 0.7
    # Starting covariances, as shares of the data's. Narrow ones act as a hard partition.
    central_width: float = 1.0
    random_row_width: float = 0.3
    kmeans_width: float = 0.02
    # Added to the data's variances, relatively, so that the matrix can be factorised.
    ridge: float = 1e-9


class Views(NamedTuple):
    """Starts from low-dimensional views of the table."""

    # Enough rows to place every mean of the whole table.
    sample_rows: int = 2048
    sample_rows_per_mean: int = 4
    # In a view, runs are cheap and rough: they only have to share out the rows.
    starts: int = 8
    tol: float = 1e-4
    max_iter: int = 40
    floor: float = 1e-3  # of the view's own sds
    seeded: int = 3  # this many of the likeliest partitions are also refined under simpler forms
    # More directions would bring the noise back.
    most_directions: int = 8
    # A normal sample passes this value of Shapiro and Francia's statistic about once in 500.
    clearly_not_normal: float = 2.2
    # A direction must have this share of its length outside those already chosen.
    least_new_share: float = 0.1
    # With fewer rows for each column, some direction looks non-normal by chance.
    rows_per_column: int = 8
    fixed_point_steps: int = 20
    single_columns: int = 3


class Regrouping(NamedTuple):
    """Starts that move whole groups between components."""

    leaders: int = 16  # optima whose partitions make the cells
    # Smaller cells, as a share of an average component, are rows on a border and not groups.
    least_share: float = 0.05
    most_cells: int = 18
    least_cover: float = 0.8  # of the rows, by those cells
    least_fall: float = 1e-6  # in entropy, which rounding cannot cause
    descents: int = 24
    cost: float = 0.05  # of them all, in nominal seconds
    starts: int = 4


class SplitMerge(NamedTuple):
    """Starts made from a known optimum (Ueda et al. 2000)."""

    # The halves of a split lie this many sds to either side: far enough to part, and under 1 so
    # that they keep the whole's covariance.
    split_offset: float = 0.8
    # A component may instead become a core and a halo, with these multiples of its covariance.
    core_and_halo: tuple[float, float] = (0.2, 1.8)
    # A freed component may be planted on the worst-fitted row, with this weight.
    planted_weight: float = 0.01
    # Rows that cling to a tight component are shed by capping its variances at this many medians.
    cap_in_medians: float = 3.0
    planted_merges: int = 2  # after this many of the cheapest merges
    # Only this many of the closest pairs are considered for merging.
    most_pairs: int = 200
    # Moves in one round: this many for each component if affordable, and never under the least.
    moves_per_component: int = 3
    least_moves: int = 4


class Peaks(NamedTuple):
    """Looking for a tight cluster that a fit has missed."""

    # Sizes of cluster. Fewer rows lie close by chance too often; more show a fainter cluster.
    neighbours: tuple[int, ...] = (8, 20)
    least_rows: int = 80
    # Searching for neighbours is slow in more rows, and means little in more columns.
    most_rows: int = 30_000
    most_columns: int = 4
    # The chance that a correct fit shows any cluster so dense. A false alarm costs one run.
    false_alarm: float = 0.2
    # The start is wider than the cluster, which is only the densest part of its group.
    widening: float = 2.0


class SameOptimum(NamedTuple):
    """Deciding that two runs ended at one optimum."""

    # Log-likelihoods may differ by this many tolerances, and always by the least slack.
    tolerances: float = 100.0
    least_slack: float = 1e-4
    # Along each of these directions, means and sds may differ by this many of the columns' sds.
    # Two mirror images often agree along one direction, but hardly ever along all.
    directions: int = 8
    mean_slack: float = 0.1


class Search(NamedTuple):
    """How many starts are tried, and which of them are finished."""

    # An optimum within this much log-likelihood of the best is a rival: a resample or a prior
    # could prefer it.
    rival_gap: float = 10.0
    # The budget is this many passes over the data, and at least this many nominal seconds.
    budget_passes: float = 60.0
    least_budget: float = 0.06
    # Two of each kind of start, or one of each if the budget is short.
    first_round: int = 16
    least_later_round: int = 48
    least_affordable_round: int = 4
    # After this many starts, a round that brings no new rival ends the search.
    thorough_starts: int = 256
    most_starts: int = 1024
    # The search is settled when a lone best optimum was reached by this share of the starts, but
    # by no fewer and no more than these counts.
    settled_share: float = 0.25
    least_replications: int = 3
    ample_replications: int = 8
    # Every start is screened: a few steps at a loose tolerance. Plain EM needs more of them.
    screen_steps: int = 40
    plain_steps_factor: int = 5
    screen_tol: float = 1e-9
    # A screened run is finished if it trails by under this many rival gaps, and this much a row.
    contender_gaps: float = 3.0
    contender_gap_per_row: float = 0.01
    # Where the budget is short, a run is dropped this many steps after its warm-up, if it then
    # trails by this much more for each row.
    trial_steps: int = 8
    hopeless_gap_per_row: float = 0.05
    finishing_steps: int = 600
    typical_finishing_steps: int = 400
    least_finished: int = 2
    # While the best optimum has not been replicated, this many of the leading ones are rearranged,
    # and the search goes on for this many nominal seconds.
    rearranged_leaders: int = 8
    patience: float = 0.4
    patience_with_a_sample: float = 0.1  # which could not rank close optima anyway
    # Python's work in making and ranking one batch of runs, in nominal seconds.
    cost_of_a_round: float = 1e-3
    # This many leading optima are taken to the full tolerance.
    polished: int = 2


class LongTables(NamedTuple):
    """Searching a sample, and finishing on all the rows."""

    # The sample has this many rows, or 16 for each row that the covariances need if that is more.
    sample_rows: int = 2048
    rows_per_needed_row: int = 16
    needed_by_diagonal: int = 4
    # A table is sampled only if it is this many times longer than the sample.
    least_ratio: int = 2
    # A sample cannot rank optima that differ by a rival gap and this many sqrt(parameters).
    ranking_noise: float = 1.5
    steps_of_a_finalist: int = 10  # on average, since most fall in the first heat
    least_finalists: int = 2
    most_finalists: int = 12
    # Finalists are dropped in heats. Each has its steps, the further lead for each row that is
    # tolerated, and the most unfinished runs that go on.
    heats: tuple[tuple[int, float, int], ...] = ((3, 0.03, 6), (17, 0.0, 2))
    # Rare groups are rows that the sample's fit, less its components under this weight, ...
    least_pilot_weight: float = 0.015
    # ... finds less likely than this quantile, by log(rows / sample) + 4 + 2 sqrt(columns).
    low_density_quantile: float = 0.05
    far_margin: float = 4.0
    far_margin_per_root_column: float = 2.0
    # They join the sample, as at most this share of it and with at most this much weight each.
    far_share: float = 0.25
    most_far_weight: float = 10.0
    rare_finalists: int = 2
    merging_steps: int = 5  # to see what the sample loses by one component fewer


class Spurious(NamedTuple):
    """Telling a real component from a spike on tied values or on a few rows."""

    # A variance within this factor of the floor's rests on the floor.
    on_floor: float = 1.001
    # A direction is narrow if its sd is under this share of the pooled sd. Up to there the prior
    # is taken as flat, so that ordinary optima are ranked by their likelihood alone.
    narrow: float = 0.1
    # The log of how many distinguishable values the prior allows a narrow sd: about ten.
    price_of_an_sd: float = 2.3
    # A lead in penalised log-likelihood that is strong evidence: odds of 20 to 1.
    decisive: float = 3.0
    # Steps in which the other components take over the rows of one that is removed. In more, one
    # of them could narrow in its turn.
    takeover_steps: int = 2
    # With this many rows for each parameter, a component's price is too small to be worth a pass.
    ample_rows: int = 50
    # Below this many rows for each component, single rows as components shrink even a shared
    # covariance to nothing. Each component must then hold a few rows.
    sparse_rows_per_component: int = 8
    few_rows: float = 2.5


class Uncertainty(NamedTuple):
    """Standard errors."""

    # Steps of the central differences: of the score, and of the reported quantities.
    score_step: float = 1e-4
    flat_ridge: float = 1e-3  # of one row's information, where some parameters have none
    quantity_step: float = 1e-5
    # Axes whose lengths differ by less than this are turned no further than if they did.
    least_eccentricity: float = 0.01
    # Each resample is refitted from the optimum and its closest rivals, so that it may change.
    bootstrap_starts: int = 4
    # In total log-likelihood: about a hundredth of a standard error.
    bootstrap_tolerance: float = 1e-4
    bootstrap_max_iter: int = 1000


class Settings(NamedTuple):
    limits: Limits = Limits()
    costs: Costs = Costs()
    resolution: Resolution = Resolution()
    dependence: Dependence = Dependence()
    m_step: MStep = MStep()
    student: Student = Student()
    noise: Noise = Noise()
    censoring: Censoring = Censoring()
    powers: Powers = Powers()
    oddities: Oddities = Oddities()
    squarem: Squarem = Squarem()
    starts: Starts = Starts()
    views: Views = Views()
    regrouping: Regrouping = Regrouping()
    split_merge: SplitMerge = SplitMerge()
    peaks: Peaks = Peaks()
    same_optimum: SameOptimum = SameOptimum()
    search: Search = Search()
    long_tables: LongTables = LongTables()
    spurious: Spurious = Spurious()
    uncertainty: Uncertainty = Uncertainty()


SETTINGS = Settings()
