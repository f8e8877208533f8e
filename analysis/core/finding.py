"""A sentence of a report."""

from typing import Self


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


def em_cautions(texts: list[str]) -> list[Finding]:
    return [Finding(text, "em_caution", "fit") for text in texts]
