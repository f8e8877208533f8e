"""The choice of a model: BIC decides, and other criteria give second opinions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.core.forms import ALIASES, FORM_NAMES, Form
from ...em.core.threads import single_threaded_blas
from ...em.core.validation import check_count
from ...em.core.wording import counted, in_words
from ...em.data.observations import Observations
from ...em.mixture.feasibility import redundant_column
from ...em.mixture.specification import PLAIN, Parts, Specification
from ...em.search.optima import Optima
from ...models.posterior.prior import Prior
from ..core.finding import Finding
from ..core.settings import SETTINGS
from .evidence import bayesian_opinions
from .grid import Grid
from .ratio_tests import ratio_test_table

_SETTINGS = SETTINGS.second_opinions


@dataclass
class Selection:
    """What `select` returns. It unpacks as `table, n_components`.

    Attributes
    ----------
    table : pandas.DataFrame
        Every K and form, best first, with its log-likelihood, BIC and ICL.
    n_components : int
        With `covariance_type`, the lowest BIC among proper fits.
    covariance_type : str
    bayes : pandas.DataFrame
        The evidence, the posterior of K and PSIS-LOO, for one form. Empty if they were skipped.
    tests : pandas.DataFrame
        Bootstrap likelihood-ratio tests. Empty unless they were asked for.
    notes : list of str
        Where a step was skipped, or saw only part of the data.
    model : dict
        The `family`, `nu`, `noise`, `transform` and `limits` of every line, as the estimators take
        them.
    findings : list of Finding
        What was done about odd cells, and why the model is not a plain one.
    """

    table: pd.DataFrame
    n_components: int
    covariance_type: str
    bayes: pd.DataFrame = field(default_factory=pd.DataFrame)
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    model: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # The fits behind the table's best line, and its best among the forms that both fits have.
    finished: dict[Specification, Optima] = field(default_factory=dict, repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.table, self.n_components))

    def best_shared(self) -> tuple[int, str]:
        """The best K and form among those that both fits have."""
        shared = self.table[self.table["form"].isin(ALIASES.values()) & self.table["proper"]]
        if shared.empty:
            return self.n_components, "full"
        return int(shared["n_components"].iloc[0]), Form.named(shared["form"].iloc[0]).name

    def votes(self) -> dict[str, int]:
        """The K that each criterion prefers. One whose choice did not converge has no vote."""
        table, bayes = self.table, self.bayes
        if table["proper"].any():
            table = table[table["proper"]]
        votes = {"BIC": self.n_components, "ICL": table["n_components"][table["icl"].idxmin()]}
        if len(bayes):
            margin = _SETTINGS.loo_standard_errors * bayes["loo_difference_se"]
            preferred = {
                "the evidence": bayes["log_evidence"].idxmax(),
                "PSIS-LOO": bayes["n_components"][bayes["loo_difference"] >= -margin].idxmin(),
            }
            for name, line in preferred.items():
                if bayes["converged"][line]:
                    votes[name] = bayes["n_components"][line]
        if len(self.tests):
            last = self.tests.iloc[-1]
            rejected = last["p_value"] <= _SETTINGS.test_level
            votes["the likelihood-ratio test"] = last["against" if rejected else "n_components"]
        return {name: int(k) for name, k in votes.items()}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that are not empty, under the names of their CSV files."""
        found = {"selection": self.table, "evidence": self.bayes, "ratio_tests": self.tests}
        return {name: table for name, table in found.items() if len(table)}

    def finding(self, fitted: Specification) -> Finding:
        """Why this model was fitted, and which criteria would have chosen otherwise."""
        votes, k = self.votes(), fitted.n_components
        text = f"BIC chose {counted(k, 'component')} with {fitted.form.name} covariances"
        if (overall := votes.pop("BIC")) != k:
            text += f" among the forms that both fits have; among all forms it prefers {overall}"
        if dissent := [f"{name} prefers {choice}" for name, choice in votes.items() if choice != k]:
            text += f". The criteria disagree: {', '.join(dissent)}."
        else:
            text += f"; {in_words(list(votes))} {'agrees' if len(votes) == 1 else 'agree'}."
        return Finding(text, "choice_of_k", "selection")


def sizes_to_try(n_components: int | Iterable[int] | None) -> list[int] | None:
    if n_components is None:
        return None
    if not np.iterable(n_components):
        return list(range(1, check_count("n_components", n_components) + 1))
    return sorted({check_count("n_components", k) for k in n_components}) or None


def _forms_to_try(covariance_types: Sequence[str] | None, n_columns: int) -> list[Form]:
    if isinstance(covariance_types, str):
        covariance_types = [covariance_types]
    if covariance_types is None or not len(covariance_types):
        covariance_types = FORM_NAMES
    forms = [Form.named(name) for name in covariance_types]
    if n_columns == 1:
        forms = [form.in_one_column() for form in forms]
    return list(dict.fromkeys(forms))


def refuse_redundant_column(data: Observations, forms: list[Form]) -> None:
    """A dependent column would hand the choice to forms that cannot see the dependence."""
    if reason := redundant_column(data, max(forms, key=lambda form: form.orientation)):
        raise InputError(reason)


def choose_model(
    data: Observations,
    context: Context,
    n_components: int | Iterable[int] | None = None,
    covariance_types: Sequence[str] | None = None,
    n_init: int | str = "auto",
    bayes: bool | str = "auto",
    ratio_tests: int = 0,
    prior: Prior | None = None,
    parts: Parts = PLAIN,
) -> Selection:
    """The arguments are those of `select`."""
    sizes, forms = sizes_to_try(n_components), _forms_to_try(covariance_types, data.n_columns)
    n_starts = None if n_init == "auto" else check_count("n_init", n_init)
    if ratio_tests:
        check_count("ratio_tests", ratio_tests, _SETTINGS.least_resamples)
    richest = max(forms, key=lambda form: form.orientation)
    Specification(1, richest, data.n_columns).check_size()
    refuse_redundant_column(data, forms)

    with single_threaded_blas():
        grid = Grid(data, parts, n_starts, context)
        grid.fill(sizes, forms)
        grid.finish_best_of(ALIASES.values())
        grid.finish_best_of(FORM_NAMES)
        table = grid.table()
        if np.isnan(table["bic"][0]):
            raise InputError(table["note"][0])
        form = Form.named(table["form"][0])
        chosen = Selection(table, int(table["n_components"][0]), form.name, finished=grid.finished)
        if sizes and chosen.n_components == sizes[-1]:
            chosen.notes.append("The best K is the largest that was asked for. Try a wider range.")
        if bayes:
            shared = Specification.of(*chosen.best_shared(), data.n_columns, parts)
            opinions = bayesian_opinions(data, shared, prior, sizes, bayes is True, context)
            chosen.bayes = opinions.table
            chosen.notes += opinions.notes
        if ratio_tests:
            largest = int(table["n_components"].max())
            chosen.tests = ratio_test_table(data, form, parts, largest, ratio_tests, context)
    return chosen
