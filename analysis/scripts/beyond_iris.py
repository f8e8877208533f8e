"""The same comparison on other well-known data, some of it far from a Gaussian mixture.

python -m mixlens.analysis.scripts.beyond_iris
"""

from collections.abc import Iterator
from typing import Any

from mixlens.analysis import compare
from sklearn import datasets


def tables() -> Iterator[tuple[Any, ...]]:
    yield "iris, all four measurements", *datasets.load_iris(return_X_y=True, as_frame=True)
    yield "wine", *datasets.load_wine(return_X_y=True, as_frame=True)
    cells, diagnosis = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    yield "breast cancer", cells[["worst area", "worst smoothness", "mean texture"]], diagnosis
    yield "two moons", *datasets.make_moons(400, noise=0.08, random_state=0)


if __name__ == "__main__":
    for name, X, classes in tables():
        result = compare(X, len(set(classes)), classes)
        print(
            f"{name}: log L {result.em.log_likelihood_:.1f}",
            *result.findings,
            sep="\n* ",
            end="\n\n",
        )
