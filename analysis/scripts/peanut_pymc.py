"""The peanut as a PyMC model, and its posterior beside the tuned sampler's and EM's."""

import inspect
from typing import Any

import arviz_stats as azs
import numpy as np
import pandas as pd
import pymc as pm
from mixlens.analysis import Comparison, Finding, compare
from mixlens.models import InverseWishart, MvNormalMixture
from pymc.model_graph import ModelGraph

from ..core.shares import share_in_words

AGREEMENT = 4.0  # Monte Carlo errors
_QUANTILES = {"lower": 0.025, "low": 0.25, "high": 0.75, "upper": 0.975}


def petal_model(petals: pd.DataFrame) -> pm.Model:
    low, high = petals.min().to_numpy(), petals.max().to_numpy()
    coords = {"row": petals.index, "component": range(3)}
    coords |= {"feature": petals.columns, "feature_bis": petals.columns}
    with pm.Model(coords=coords) as model:
        # No prior singles out a component, so their labels are arbitrary.
        weights = pm.Dirichlet("weights", [2, 2, 2], dims="component")
        means = pm.Normal("means", (low + high) / 2, high - low, dims=("component", "feature"))
        # The components learn a typical spread together.
        scale = pm.Gamma("scale", 0.5, 0.5 / ((high - low) / 5) ** 2, dims="feature")
        # Petals were measured to 0.1 cm, so no sd may fall below half of that.
        dims = ("component", "feature", "feature_bis")
        covariances = InverseWishart("covariances", 4, scale, floor=[0.05, 0.05], dims=dims)
        # Which flower is in which component is summed out.
        MvNormalMixture("x", weights, means, covariances, observed=petals, dims=("row", "feature"))
    return model


def graph_table(model: pm.Model) -> pd.DataFrame:
    """One line for each variable, from which the report draws the diagram."""
    parents = ModelGraph(model).make_compute_graph()
    return pd.DataFrame(
        {
            "variable": each.name,
            "distribution": each.str_repr(include_params=False).split("~ ")[-1],
            "shape": " x ".join(
                str(len(model.coords[d])) for d in model.named_vars_to_dims[each.name]
            ),
            "parents": " ".join(sorted(parents[each.name])),
            "observed": each in model.observed_RVs,
        }
        for each in model.basic_RVs
    )


def _estimates(result: Comparison, sampler: str) -> pd.DataFrame:
    assert result.bayes is not None
    posterior, em, lines = result.bayes.idata_["posterior"], result.em, []
    shown = {"weight": (posterior["weights"].values, em.weights_)}
    for j, name in enumerate(result.dataset.names):
        shown[f"mean {name}"] = posterior["means"].values[..., j], em.means_[:, j]
    for name, (draws, by_em) in shown.items():
        for k, values in enumerate(np.moveaxis(draws, -1, 0)):
            line = {"parameter": name, "component": k, "sampler": sampler, "em": by_em[k]}
            line |= {"mean": values.mean(), "mcse": float(azs.mcse(values))}
            lines.append(line | {end: np.quantile(values, q) for end, q in _QUANTILES.items()})
    return pd.DataFrame(lines)


def _diagnostics(result: Comparison, sampler: str) -> dict[str, Any]:
    bayes, species = result.summary()["bayes"], result.optima.loc[result.optima["matched"].idxmax()]
    return {
        "sampler": sampler,
        "rhat_as_sampled": bayes["raw"]["max_rhat"],
        "max_rhat": bayes["max_rhat"],
        "min_ess_bulk": bayes["min_ess_bulk"],
        "divergences": bayes.get("divergences"),
        "converged": bayes["converged"],
        "posterior_mass": species["posterior_mass"],
        "posterior_mass_se": species["posterior_mass_se"],
    }


def _in_words(samplers: pd.DataFrame) -> str:
    tuned, nuts = (line for _, line in samplers.iterrows())
    if not nuts["converged"]:
        return "PyMC's NUTS did not converge on the same model, so its numbers are provisional."
    gap = nuts["largest_gap_in_mcse"]
    masses = [share_in_words(x["posterior_mass"], x["posterior_mass_se"]) for x in (nuts, tuned)]
    return (
        f"PyMC {'agrees' if gap < AGREEMENT else 'does not agree'} with the tuned sampler. NUTS "
        f"converged on the PyMC model, with R-hat {nuts['max_rhat']:.3f}, and its weights and "
        f"means lie within {gap:.1f} Monte Carlo errors of the tuned sampler's. It gives the "
        f"species' optimum {masses[0]} of the posterior, against {masses[1]}."
    )


def add_pymc(
    result: Comparison, petals: pd.DataFrame, species: np.ndarray, **settings: Any
) -> Finding:
    """Adds the model, and the tables that compare the samplers."""
    model = petal_model(petals)
    by_pymc = compare(petals, truth=species, model=model, **settings)
    fits = {"tuned": result, "PyMC": by_pymc}
    tuned, nuts = (_estimates(fit, name) for name, fit in fits.items())
    gaps = (tuned["mean"] - nuts["mean"]).abs() / np.hypot(tuned["mcse"], nuts["mcse"])
    samplers = pd.DataFrame(_diagnostics(fit, name) for name, fit in fits.items())
    samplers["largest_gap_in_mcse"] = gaps.max()
    result.tables["samplers"] = samplers
    result.tables["three_fits"] = pd.concat([tuned, nuts], ignore_index=True)
    result.tables["pymc_model"] = graph_table(model)
    result.facts["model_code"] = inspect.getsource(petal_model)
    return Finding(_in_words(samplers), "samplers", "three_fits")
