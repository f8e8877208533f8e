"""Every constant that can change a posterior answer, with its reason, in the one value `SETTINGS`.

Constants that only guard against overflow, or only divide work, stay beside their code.
"""

from typing import NamedTuple


class Defaults(NamedTuple):
    """Of the estimator, `compare` and the command line alike."""

    sampler: str = "auto"
    # Four chains of 1,000 leave room for the 400 effective draws that convergence asks for.
    draws: int = 1000
    chains: int = 4
    budget: float = 60.0  # nominal seconds


class Limits(NamedTuple):
    """Sizes that are refused at once."""

    least_draws: int = 20  # fewer cannot be split in half and judged
    draw_cells: int = 100_000_000  # 0.8 GB for each copy of the draws
    written_out_rows: int = 20_000_000
    # Counted rows are written into the trace's observed data only up to this many.
    observed_rows: int = 2_000_000
    co_clustering_rows: int = 10_000
    # In more coordinates than this, an independent proposal is never accepted.
    proposal_coordinates: int = 1200
    # The evidence fits a proposal to the draws, so it needs several for each coordinate.
    evidence_draws_per_coordinate: int = 4


class DefaultPrior(NamedTuple):
    """R is a column's range, and d the number of columns."""

    # The smallest whole number for which the density vanishes at an empty component.
    concentration: float = 2.0
    # d + 2 degrees of freedom are the fewest for which a covariance has a prior mean.
    extra_dof: int = 2
    # The scale is learned, because a fixed one inflates groups that lie far apart. Its prior is
    # wide, and centred on sds of a fifth of the range.
    scale_shape: float = 0.5
    ranges_per_sd: float = 5.0
    # nu - 1 is Gamma: its mean is 20, and 6% of it lies under nu = 5.
    nu_shape: float = 2.0
    nu_rate: float = 0.1
    noise_beta: tuple[float, float] = (1.0, 4.0)  # likeliest at no noise, with a mean of a fifth


class PriorDraws(NamedTuple):
    """Drawing from a prior that the floor truncates."""

    # The prior is refused if, after this many batches, under this share cleared the floor.
    patience: int = 200
    least_share: float = 1e-4
    # This many draws give the truncation's constant to about 0.01.
    for_constant: int = 4000


class Convergence(NamedTuple):
    """The thresholds of Vehtari et al. (2021)."""

    max_rhat: float = 1.01
    min_ess: int = 400
    tails: tuple[float, float] = (0.05, 0.95)


class Costs(NamedTuple):
    """Nanoseconds of one core, fitted to timings. Budgets count these, and never read a clock."""

    per_label: float = 2.0
    student_labels_factor: float = 5.0
    counted_labels_factor: float = 4.0  # for each component, where rows have counts
    per_component_draw: float = 400.0  # and one more for each of its d ** 3 operations
    per_covariance_entry: float = 15.0
    per_collapsed_chance: float = 20.0
    per_collapsed_entry: float = 0.1
    likelihood_share_of_pass: float = 0.6  # a jump needs no moments
    per_proposal_entry: float = 0.1
    per_coordinate: float = 20.0


class Gibbs(NamedTuple):
    # After this many draws of a covariance fall below the floor, Metropolis steps take over.
    tries: int = 4
    metropolis_rounds: int = 2
    largest_metropolis_step: float = 2.0
    # A Gamma draw is kept above this, so that its log exists. Weights are drawn as logs instead.
    least_gamma: float = 1e-280
    # The collapsed move pays where there are under 3 K d^2 rows. It scans them twice.
    collapsed_rows_factor: int = 3
    collapsed_scans: int = 2
    # A row's censored cells are drawn by rejection this often, and then by so many sweeps.
    censored_tries: int = 100
    censored_sweeps: int = 50


class Walks(NamedTuple):
    """Random-walk steps in single coordinates."""

    most: int = 8  # in a cycle
    censored_share: float = 0.1  # of a column's cells, from which its components may stick
    # A step's sd lies between this and exp(-log_range) of it, evenly on a log scale.
    longest: float = 3.0
    log_range: float = 3.5


class PartitionJumps(NamedTuple):
    """Jumps of the collapsed move, which are made only where there are several modes."""

    chance: float = 0.5  # of a jump, in each sweep
    draws: int = 100  # at most, for one term's mean memberships
    # The rows in a proposed partition that get a label at random, on average.
    stray_rows: float = 0.3
    # The scale's posterior is a little wider than it is given the covariances.
    share_of_scale_shape: float = 0.8


class Starting(NamedTuple):
    """From EM's optima to the chains' first points."""

    # Each chain's own search is a quick one. It must only tell optima apart.
    tol: float = 1e-9
    max_iter: int = 300
    share_of_usual_budget: float = 0.05
    # An optimum that trails by more than this, plus half the coordinates, holds no mass.
    likelihood_gap: float = 25.0
    # The others get pilots in batches, the likeliest first, with room for some that EM sets aside.
    batch: int = 6
    collapsed_in_batch: int = 2
    # Beyond this many, further batches wait until the chains seem to have converged.
    most_pilots: int = 24
    # Searching goes on while more than this many leading modes are expected to be unseen, ...
    unseen_modes: float = 0.02
    # ... until this many searches for each rival have found nothing.
    searches_for_each_rival: int = 3
    # A start is moved off the floor by this share of it, and away from a weight of zero.
    above_floor: float = 0.2
    nu_range: tuple[float, float] = (1.1, 60.0)  # where the prior has its mass
    least_weight: float = 1e-6


class Pilots(NamedTuple):
    """Short runs that show a mode."""

    draws: int = 200
    warm_up: int = 50
    # Where sweeps are cheap, a pilot thins by up to this much to fill this many nominal seconds.
    most_thinning: int = 4
    seconds: float = 0.002
    # A pilot gives only a rough log mass. So a mode is dismissed only if it trails by this much,
    # plus this multiple of the root of the number of coordinates.
    margin: float = 4.0
    margin_per_root_coordinate: float = 0.5
    first_glance: int = 100  # draws, which usually suffice to show that a mode was entered


class Islands(NamedTuple):
    """Modes with clear space between their draws."""

    least_draws: int = 20
    # In sds of the narrower side. Within one mode, no gap this far from the ends is over 0.3.
    least_gap: float = 1.5
    axes: int = 3
    axis_steps: int = 4


class Proposal(NamedTuple):
    """The mixture of Student t densities from which jumps are drawn."""

    draws_per_coordinate: int = 15  # for each term of the mixture
    most_terms: int = 12
    # The draws are clustered by a few rough steps of EM.
    cluster_tol: float = 1e-3
    cluster_max_iter: int = 10
    cluster_floor: float = 1e-3
    least_membership: float = 1e-3
    # Neighbouring draws are correlated, so only this share of them count as independent.
    independent_share: float = 0.5
    # Small modes are proposed more often than they occur, or the chain would stick in them.
    share_exponent: float = 0.7
    # One wide term covers the tails: its share, and its extra variance times the coordinates.
    wide_share: float = 0.08
    wide_inflation: float = 15.0
    # In many dimensions, heavy tails would put most proposals at a wrong radius. So the degrees of
    # freedom start here, and rise by one for every three coordinates.
    least_dof: float = 6.0
    coordinates_per_dof: float = 3.0
    # With this many rows for each coordinate, the likelihood's curvature gives a term too, ...
    curvature_rows: int = 30
    curvature_most_coordinates: int = 600
    curvature_step: float = 1e-6
    # ... until there are this many effective draws for each. Its share falls as they come in.
    curvature_until: int = 30
    curvature_worth: float = 5.0  # effective draws for each coordinate
    curvature_most_share: float = 10.0
    # For every four draws, one pilot draw keeps an unvisited mode on offer.
    draws_per_pilot_draw: int = 4


class Schedule(NamedTuple):
    """Sharing the time between sweeps and jumps, and going on for longer."""

    # Nominal seconds under which a jump is cheap, and over which it is dear.
    cheap_jump: float = 2e-5
    dear_jump: float = 2e-4
    # The tuning run's draws and jumps for each draw, where jumps are cheap and where they are not.
    cheap_tuning: tuple[int, int] = (500, 3)
    other_tuning: tuple[int, int] = (150, 1)
    # Above this acceptance, enough jumps are made for this many to succeed in a cycle, ...
    good_acceptance: float = 0.08
    accepted_per_cycle: float = 0.7
    most_cheap_jumps: int = 4
    most_other_jumps: int = 2
    # ... above this, jumps get half the time, and below it only one part in ten.
    fair_acceptance: float = 0.01
    rare_jump_ratio: float = 10.0
    most_sweeps: int = 1000
    # Above this the proposal is nearly exact, so dear sweeps are dropped.
    near_exact_acceptance: float = 0.5
    # A further run is worth making only if it can be this much longer than the last.
    least_growth: float = 1.5
    # It aims at this ESS, within these multiples of the last run's length.
    aimed_ess: float = 1200.0
    growth: tuple[float, float] = (2.0, 4.0)
    # If the budget would not pay for this many such runs, the next one takes all of it.
    last_run_margin: float = 2.5
    # Thinning cannot help chains this short, or chains whose draws are this nearly independent.
    least_draws_to_thin: int = 50
    nearly_independent: float = 0.5


class Nuts(NamedTuple):
    """Sampling a PyMC model."""

    # Steps are small, because a mixture's curvature varies from place to place. They are made
    # smaller each time that a run has divergences.
    target_accepts: tuple[float, ...] = (0.9, 0.97, 0.995)
    # Each run first tunes its step size for this many draws. Then come these many.
    step_tuning: int = 50
    pilot_draws: int = 100
    tuning_draws: int = 400
    pilot_tree_depth: int = 6  # until there are draws, the mass matrix may be poor
    # Curvatures are kept above this share of the coordinates' own, since a start may be a saddle.
    least_curvature: float = 0.02
    difference_step: float = 1e-5
    # In more coordinates than this, the mass matrix is diagonal.
    dense_coordinates: int = 400
    # Jumps are made until this many succeed in a cycle, but take no longer than its NUTS step.
    accepted_per_cycle: float = 1.5
    first_jumps: int = 4
    # Python's share of a gradient and of a jump, in nominal seconds.
    python_per_gradient: float = 4e-5
    python_per_jump: float = 1.2e-5


class ModelStarts(NamedTuple):
    """From mixtures to points of a PyMC model."""

    other_optima: int = 4  # beside those that pilots under the default prior lead to
    most_pilots: int = 28
    # A start gets a pilot if its log density trails by less than this, plus half the coordinates.
    density_gap: float = 10.0
    matching_rounds: int = 40
    hyperparameter_steps: int = 50
    # Where the prior tells labels apart, at most this many labellings are tried for each mode.
    most_labellings: int = 130
    # The ways in which a model's variables might follow the components are tried one by one.
    most_rules: int = 20_000


class Evidence(NamedTuple):
    # Nominal seconds for each half's proposals, which number 1 to 8 times its draws.
    seconds: float = 0.1
    most_proposals_per_draw: int = 8
    # If that pays for fewer densities than this, only one draw in four is used.
    ample_densities: int = 500
    thinning: int = 4


class Relabelling(NamedTuple):
    # Heavy tails, so that a wild draw of one feature cannot decide a labelling.
    dof: float = 6.0
    reweighting_rounds: int = 2
    # Rival starts are tried on a few draws. The winner's centres are then refitted to more.
    trial_draws: int = 200
    trial_rounds: int = 8
    fitted_draws: int = 1000
    final_rounds: int = 10
    settled_share: float = 0.002  # of draws whose labels still change
    # Correlations grow as the columns squared, and beyond this many would drown the means.
    correlated_columns: int = 8
    # Of one variable. More are usually one for each row.
    most_features: int = 200
    # A log density that rises this surely away from the middle of the draws has the wrong sign.
    wrong_sign_correlation: float = 0.2
    # Methods that iterate over the rows stop long before this.
    most_rounds: int = 100
    least_membership: float = 1e-12  # so that one certain row cannot veto a labelling
    # Memberships are kept between passes, and a second start is tried, up to this many numbers.
    kept_cells: int = 2**24


class Following(NamedTuple):
    """Deciding which variables of a trace follow the components."""

    # A move needs this log-likelihood ratio. Without a true difference, the ratio is at worst half
    # the difference of two chi-squares of one degree, which exceeds 4 about once in 500.
    least_evidence: float = 4.0
    # A variable is judged on about this many entries for each component, and this many numbers.
    entries: int = 50
    most_cells: int = 2_000_000
    least_spread_ratio: float = 1e-3  # so that one entry that becomes constant cannot outvote all
    # A variable is seen to switch if shuffling loosens its sorted values by this log ratio. Shares
    # that merely sum to 1 reach 0.3.
    least_switching: float = 0.5
    scored_draws: int = 400
    # This many such variables may help with the first relabelling, if nothing is loosened by more
    # than this log ratio. Sorting noise alone tightens it by 0.2 for K=2, and by 0.9 for K=8.
    most_helpers: int = 4
    most_loosening: float = 1.0


class Roles(NamedTuple):
    """Recognising a mixture's parameters in a trace."""

    # Each reading is scored on this many draws and rows. Within the margin, in log-likelihood, the
    # rows cannot tell two readings apart.
    draws: int = 20
    rows: int = 2000
    margin: float = 3.0
    # In log-likelihood for each cell, against one normal. A trace that loses more is of other data.
    worst_loss: float = 0.25


class Pointwise(NamedTuple):
    """What a trace holds for ArviZ's own checks."""

    # Draws are thinned to fit 32 MB of log-likelihoods. But with fewer than the least, Pareto k
    # raises false alarms, so then rows are left out.
    log_likelihoods: int = 8_000_000
    least_draws: int = 1000
    predicted_tables: int = 100
    predictions: int = 1_000_000  # values, or 8 MB

    @property
    def most_rows(self) -> int:
        return self.log_likelihoods // self.least_draws


class Diagnosis(NamedTuple):
    # Above this R-hat, which is well clear of noise, chains sit in different modes.
    different_modes_rhat: float = 1.05
    # A pair has no identity if its labels are in doubt this often, or it is this few sds apart.
    doubtful_share: float = 0.03
    least_separation: float = 2.0
    empty_weight: float = 0.01  # of a component without identity, in most draws


class Summaries(NamedTuple):
    # Enough for a 95% interval of a membership, and few enough to be quick.
    prediction_draws: int = 1000
    # The best partition thins the draws, by up to 20, to hold this many labels.
    partition_cells: int = 50_000_000
    most_partition_thinning: int = 20
    partition_starts: int = 4  # sampled partitions, tried beside the most probable labels
    partition_rounds: int = 50
    # Doubtful rows may stand apart, as Binder's loss often prefers.
    spare_clusters: int = 2


class Settings(NamedTuple):
    defaults: Defaults = Defaults()
    limits: Limits = Limits()
    default_prior: DefaultPrior = DefaultPrior()
    prior_draws: PriorDraws = PriorDraws()
    convergence: Convergence = Convergence()
    costs: Costs = Costs()
    gibbs: Gibbs = Gibbs()
    walks: Walks = Walks()
    partition_jumps: PartitionJumps = PartitionJumps()
    starting: Starting = Starting()
    pilots: Pilots = Pilots()
    islands: Islands = Islands()
    proposal: Proposal = Proposal()
    schedule: Schedule = Schedule()
    nuts: Nuts = Nuts()
    model_starts: ModelStarts = ModelStarts()
    evidence: Evidence = Evidence()
    relabelling: Relabelling = Relabelling()
    following: Following = Following()
    roles: Roles = Roles()
    pointwise: Pointwise = Pointwise()
    diagnosis: Diagnosis = Diagnosis()
    summaries: Summaries = Summaries()


SETTINGS = Settings()
