"""What a few targets say about those of a whole population: Bayesian linear regression, and draws from it.

    y = level + basis · weights + an effect of the row's family + noise

The scales of the smooth and of the rough terms' weights, the families' effect and the noise are averaged over on a
grid, not fitted, so that the draws stay honest with few targets.
Each draw is a prior draw moved onto the targets (Matheron's rule).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from catsieve.features import Features

FIXED, SMOOTH, ROUGH = range(3)
LEVEL_EV = 1.0
USUAL_NOISE_EV = 0.07
TAILS, ROUNDS = 3, 2  # Student's degrees of freedom for the noise, and how often its outliers are weighted anew
# Each grid with the logarithm of its prior: log-normal about the declared sizes and the usual noise.
_SCALES, _NOISES_EV = np.geomspace(0.15, 4, 6), np.geomspace(0.005, 0.6, 16)
_LOG_PRIOR_OF_SCALES = -0.5 * (np.log(_SCALES) / 0.9) ** 2
_LOG_PRIOR_OF_NOISES = -0.5 * (np.log(_NOISES_EV / USUAL_NOISE_EV) / 0.9) ** 2
_FAMILY_EV = {0.005: 0.45, 0.02: 0.4, 0.07: 0.15}
_AMPLITUDES = np.array([[1, *point] for point in product(_SCALES, _SCALES, _FAMILY_EV)])
_LOG_PRIORS = np.sum(list(product(_LOG_PRIOR_OF_SCALES, _LOG_PRIOR_OF_SCALES, np.log([*_FAMILY_EV.values()]))), axis=1)
# Each point of the grid costs the cube of the targets. Of more than so many, these choose the points that are tried.
SCREENING_TARGETS, FEWEST_POINTS = 200, 6


def basis_of(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Columns whose dot products are the covariance of the terms, and the kind of each one's term.

    The terms' factors must be `linear` or `same`.
    """
    blocks = []
    for term in features.terms:
        block = np.full((len(features.values), 1), term.size_eV)
        for factor in term.factors:
            columns = features.values[:, factor.columns]
            if factor.kind == "same":
                distinct, kinds = np.unique(columns, axis=0, return_inverse=True)
                columns = kinds[:, None] == np.arange(len(distinct))
            block = (block[:, :, None] * columns[:, None]).reshape(len(block), -1)
        blocks.append(block[:, block.any(0)])
    kinds_of_terms = [ROUGH if term.rough else SMOOTH if term.fitted else FIXED for term in features.terms]
    return np.hstack(blocks), np.repeat(kinds_of_terms, [block.shape[1] for block in blocks])


def chances(known: np.ndarray, happened: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of the rows `others`, the chance of what `happened` to some of the rows `known`."""
    covariance = known @ known.T + LEVEL_EV**2 + (3 * USUAL_NOISE_EV) ** 2 * np.eye(len(known))
    return np.clip((others @ known.T + LEVEL_EV**2) @ np.linalg.solve(covariance, happened), 0, 1)


def draws(features: Features, y: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` draws of the target of every row, noise included. The first rows have the targets `y`."""
    basis, kinds = basis_of(features)
    known, centred = basis[: len(y)], y - y.mean()
    kin = features.families[: len(y), None] == np.unique(features.families[: len(y)])
    parts = np.array([one @ one.T for one in (*(known[:, kinds == kind] for kind in range(3)), kin.astype(float))])
    trust, points = np.ones(len(y)), _plausible_points(parts, centred)
    for _ in range(ROUNDS):
        fits, posterior = _on_the_grid(points, parts, centred, trust)
        # An outlier would otherwise be explained by many small weights, and widen every row's draws.
        trust = np.minimum((TAILS + 1) / (TAILS + fits[posterior.argmax()].surprises(centred, trust) ** 2), 1)
    fits, posterior = _on_the_grid(points, parts, centred, trust)

    levels, weights, noise_eV = np.empty(n), np.empty((n, known.shape[1])), np.empty((n, len(basis)))
    for draw, fit in enumerate(fits[cell] for cell in rng.choice(len(fits), n, p=posterior)):
        scales = fit.amplitudes[kinds]
        level, own = rng.normal(0, LEVEL_EV), rng.normal(0, scales)
        scatter_eV = kin @ rng.normal(0, fit.amplitudes[-1], kin.shape[1]) + rng.normal(0, fit.noise_eV / trust**0.5)
        pull = fit.solve(centred - level - known @ own - scatter_eV)
        levels[draw], weights[draw] = level + LEVEL_EV**2 * pull.sum(), own + scales**2 * (pull @ known)
        # What the terms miss need not be normal, so it is drawn from this draw's own residuals, weighted anew.
        residuals_eV = centred - levels[draw] - known @ weights[draw]
        noise_eV[draw] = rng.choice(residuals_eV, len(basis), p=rng.dirichlet(np.ones(len(y))))
    return y.mean() + levels[:, None] + weights @ basis.T + noise_eV


@dataclass(frozen=True, eq=False)
class _Fit:
    """One point of the grid. The inverse of its targets' covariance is `vectors` diag(1 / `variances`) `vectors`ᵀ."""

    amplitudes: np.ndarray
    """Of the FIXED, SMOOTH and ROUGH terms, and of the families."""
    noise_eV: float
    variances: np.ndarray
    vectors: np.ndarray

    def solve(self, targets: np.ndarray) -> np.ndarray:
        return self.vectors @ (targets @ self.vectors / self.variances)

    def surprises(self, targets: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Each target's distance from what the others predict, in standard deviations of a fully trusted one."""
        left_out = 1 / (self.vectors**2 / self.variances).sum(1)
        return self.solve(targets) * left_out / np.sqrt(left_out - self.noise_eV**2 * (1 / trust - 1))


def _plausible_points(parts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    every, some = np.arange(len(_AMPLITUDES)), slice(SCREENING_TARGETS)
    if len(targets) <= SCREENING_TARGETS:
        return every
    _, posterior = _on_the_grid(every, parts[:, some, some], targets[some], np.ones(SCREENING_TARGETS))
    affordable = round(len(every) * (SCREENING_TARGETS / len(targets)) ** 3)
    return np.argsort(-posterior.reshape(len(every), -1).sum(axis=1))[: max(affordable, FEWEST_POINTS)]


def _on_the_grid(
    points: np.ndarray, parts: np.ndarray, targets: np.ndarray, trust: np.ndarray
) -> tuple[list[_Fit], np.ndarray]:
    """These points with each noise, and their posterior. A target's noise has the variance noise² / trust."""
    root, fits, logs = np.sqrt(trust)[:, None], list[_Fit](), []
    for amplitudes, log_prior in zip(_AMPLITUDES[points], _LOG_PRIORS[points], strict=True):
        values, vectors = np.linalg.eigh(root * (LEVEL_EV**2 + np.tensordot(amplitudes**2, parts, 1)) * root.T)
        variances, vectors = values + _NOISES_EV[:, None] ** 2, root * vectors
        log_likelihood = -0.5 * ((targets @ vectors) ** 2 / variances + np.log(variances)).sum(1)
        logs.append(log_likelihood + log_prior + _LOG_PRIOR_OF_NOISES)
        fits += [_Fit(amplitudes, noise_eV, own, vectors) for noise_eV, own in zip(_NOISES_EV, variances, strict=True)]
    posterior = np.exp(np.ravel(logs) - np.max(logs))
    return fits, posterior / posterior.sum()
