"""A sentence of a report."""

from typing import Self

from ...em.core.wording import counted
from ...em.search.multistart import is_replicated
from ...em.search.optima import Optima

URGENT = ("gross_values", "missing_codes", "noise")


class Finding(str):
    """A sentence about a fit. It is a string, and also knows which rule produced it.

    Parameters
    ----------
    text : str
        The sentence.
    kind : str, optional
        The rule's name, such as "rival_optima". The manual's page on findings lists them.
    figure : str, optional
        The name of the figure or table that shows the evidence.

    Examples
    --------
    >>> from mixlens.analysis import Finding
    >>> finding = Finding("The fits agree.", "agree", "forest")
    >>> print(finding, finding.kind)
    The fits agree. agree
    """

    kind: str
    figure: str

    def __new__(cls, text: str, kind: str = "", figure: str = "") -> Self:
        finding = super().__new__(cls, text)
        finding.kind, finding.figure = kind, figure
        return finding


def em_cautions(optima: Optima) -> list[Finding]:
    return [Finding(text, "em_caution", "fit") for text in optima.cautions()]


def set_aside(optima: Optima) -> list[Finding]:
    text = optima.set_aside()
    return [Finding(text, "set_aside", "optima_table")] if text else []


def search_in_words(optima: Optima) -> str:
    """How often the best optimum was replicated, and whether the search stopped on its budget."""
    starts, n_replications = counted(optima.n_starts, "start"), optima.replications[0]
    if n_replications:
        text = f"The search reached EM's optimum from {n_replications:,} of its {starts}"
    else:
        text = f"The search reached EM's optimum only by rearranging the fits from its {starts}"
    if optima.budget_spent:
        text += ", and stopped on its budget"
    return text + ("." if is_replicated(optima) else ". A better one may exist.")


def findings_of_em(optima: Optima) -> list[Finding]:
    """For a result with no posterior."""
    found = em_cautions(optima)
    if not optima.problem.spec.is_single:
        found.append(Finding(search_in_words(optima), "search", "landscape"))
    return found + set_aside(optima)


def n_urgent(findings: list[Finding]) -> int:
    """How many are about cells and rows that the user may want to mend. These come first."""
    return sum(finding.kind in URGENT for finding in findings)
