"""The single facts of a result, beside its tables. They are saved as JSON under these names."""

from typing import TypedDict


class SwitchingFacts(TypedDict):
    """The fields of `Switching`, with its verdict and its paragraph."""

    swaps: list[int]
    chain_permutations: list[list[int]]
    before: dict[str, float]
    after: dict[str, float]
    label_free_rhat: float
    ambiguity: float
    blurred_pairs: list[tuple[int, int]]
    agreement: dict[str, float]
    verdict: str
    text: str


class Undetermined(TypedDict):
    """A component's mean and spread in one column, of which the data say nothing."""

    component: int
    column: str
    limit: float | None  # if the component lies wholly at one


class Facts(TypedDict, total=False):
    # Of the table.
    n_rows: int
    columns: list[str]
    left_out: dict[str, str]  # the reason for each column
    total_weight: float | None  # None without row weights
    empty_rows: int
    zero_weight_rows: int
    missing_cells: int
    sampling_weights: bool
    undetermined: list[Undetermined]
    # Of the run.
    source: str | None
    seed: int | None
    versions: dict[str, str]
    # Where classes are known.
    n_classified: float
    posterior_matched: float
    # Where there is a posterior.
    basin_draws: int
    em_certainty: float
    posterior_certainty: float
    n_effective: float
    bic_saved_by_one_fewer: float | None
    switching: SwitchingFacts
    # In the iris study.
    model_code: str
