"""R-hat and effective sample sizes of chains[chain, draw], after Vehtari et al. (2021)."""

import numpy as np
from scipy import signal, stats


def split(chains):
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def normal_scores(chains):
    ranks = stats.rankdata(chains).reshape(chains.shape)
    return stats.norm.ppf((ranks - 3 / 8) / (chains.size + 1 / 4))


def _variances(chains):
    """Within the chains, and in all."""
    n, within = chains.shape[1], chains.var(axis=1, ddof=1).mean()
    return within, within * (n - 1) / n + chains.mean(axis=1).var(ddof=1)


def plain_rhat(chains):
    within, pooled = _variances(chains)
    return np.sqrt(pooled / within)


def plain_ess(chains):
    n, (within, pooled) = chains.shape[1], _variances(chains)
    centred = chains - chains.mean(axis=1, keepdims=True)
    autocovariance = np.mean([signal.correlate(x, x)[n - 1 :] for x in centred], axis=0) / n
    rho = np.r_[1, 1 - (within - autocovariance[1:]) / pooled]
    pairs = rho[: (n - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    end = np.r_[pairs[:-1] <= 0, True].argmax()
    # Half of the first pair left out lowers the variance for antithetic chains.
    extra = rho[2 * end] if pairs[end] >= 0 else max(rho[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + extra
    return chains.size / max(time, 1 / np.log10(chains.size))


def diagnostics(chains):
    """R-hat, bulk ESS and tail ESS."""
    chains = split(chains)
    scores, folded = normal_scores(chains), normal_scores(np.abs(chains - np.median(chains)))
    tails = [plain_ess(1.0 * (chains <= np.quantile(chains, q))) for q in (0.05, 0.95)]
    return max(plain_rhat(scores), plain_rhat(folded)), plain_ess(scores), min(tails)


def standard_error(chains):
    return chains.std() / np.sqrt(plain_ess(split(chains)))
