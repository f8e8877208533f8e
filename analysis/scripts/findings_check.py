"""How often each finding is raised on data that was made to deserve it, or not to.

python -m mixlens.analysis.scripts.findings_check [data sets for each situation]
"""

import sys
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from mixlens.analysis import compare
from sklearn.datasets import load_iris


def _groups(noise: np.ndarray, k: int, gap: float) -> np.ndarray:
    noise[:, 0] += gap * (np.arange(len(noise)) % k)
    return noise


def easy(rng: np.random.Generator) -> tuple[np.ndarray, int]:
    k, d, each = rng.integers([2, 1, 60], [5, 5, 300]).tolist()
    shapes = np.eye(d) + rng.normal(size=(k, d, d)) * 0.2
    noise = (np.tile(shapes, (each, 1, 1)) @ rng.normal(size=(k * each, d, 1)))[..., 0]
    return _groups(noise, k, 10), k


def rival(rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Iris petals, each moved within its recording step."""
    return load_iris().data[:, 2:] + rng.uniform(-0.05, 0.05, (150, 2)), 3


SITUATIONS: dict[str, Any] = {
    "agree": easy,
    "rival_optima": rival,
    "too_little_data": lambda rng: (_groups(rng.normal(size=(60, 2)), 3, 2.5), 3),
    "misfit: skewed": lambda rng: (_groups(rng.gamma(2, size=(400, 2)), 2, 20), 2),
    "misfit: heavy tails": lambda rng: (_groups(rng.standard_t(3, size=(600, 2)), 2, 30), 2),
    "too_many_components": lambda rng: (_groups(rng.normal(size=(400, 2)), 2, 10), 3),
}


def main(count: int) -> None:
    raised: dict[str, Counter] = {}
    for name, make in SITUATIONS.items():
        total = count * (5 if name == "agree" else 1)
        raised[name] = Counter({"data sets": total})
        for seed in range(total):
            raised[name].update(
                each.kind for each in compare(*make(np.random.default_rng(seed))).findings
            )
    print(pd.DataFrame(raised).fillna(0).astype(int).T.to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
