"""The adsorption-energy formula of Geiger et al., npj Comput. Mater. 8, 171 (2022), with its constants refitted."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.optimize import least_squares
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from catsieve.learn.symbolic.fitting import Data

COLUMNS = ("Z", "IP", "r_cov", "G", "N_O", "epsilon", "M_Ce_min", "Ce_Ce_mean")
CONSTANTS = ("c1", "c2", "c3", "c4", "c5", "c6", "k1", "k2")
STARTS, REFINED = 4000, 12
_UNDEFINED_EV = 1e3


def metal_terms(c: Any, Z: Any, IP: Any, r: Any, G: Any, N: Any, cos: Callable = np.cos) -> tuple[Any, Any, Any]:
    """Bonding, distortion and charge, which sum to E_M. Arrays or SymPy symbols will do."""
    c1, c2, c3, c4, c5, c6 = c
    u = (IP + Z) ** (-c2 - N)
    charge = -N * r**2 * u / (c4 * (G + c5) ** 2 * (G * u + c4) * (r + cos(c6 * r / c4)) ** 2)
    return N * c1 * (G + c2) ** N * cos(r), N * c3 + G**2, charge


def oxide_term(k: Any, epsilon: Any, m: Any, d: Any, cos: Callable = np.cos) -> Any:
    """E_Ox of a state that has polarons."""
    k1, k2 = k
    return (d + m / (k2**2 * m - k2 * d) * cos(k1 * (k1 * epsilon * (k1 + k2) + epsilon**2))) / k1


class PublishedFormula(RegressorMixin, BaseEstimator):
    """E_M + E_Ox on the eight `COLUMNS`, with E_Ox = 0 where there is no polaron.

    The paper's constants are not in its main text, and the cosines give the error many minima. So each stage screens
    thousands of random starts and refines the best, and the two are then refined together, into `constants_`.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    @np.errstate(all="ignore")
    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=float)
        rng, active = np.random.default_rng(self.random_state), X[:, 6] > 0
        c = _fit_metal(*_distinct(X[:, :5], y), rng)
        left = y - sum(metal_terms(c, *X[:, :5].T))
        k = _fit_oxide(*_distinct(X[active, 5:], left[active]), rng) if active.any() else np.array([np.inf, 1.0])
        self.constants_ = np.concatenate([c, k])
        if active.any():
            self.constants_ = _refine(lambda both: _energy(both, X) - y, [self.constants_])
        return self

    @np.errstate(all="ignore")
    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return _energy(self.constants_, validate_data(self, X, reset=False, dtype=float))


def _energy(constants: np.ndarray, x: np.ndarray) -> np.ndarray:
    oxide = np.where(x[:, 6] > 0, oxide_term(constants[6:], *x[:, 5:].T), 0)
    return sum(metal_terms(constants[:6], *x[:, :5].T)) + oxide


def _distinct(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data = Data(x, y)
    return data.x.T, data.y, data.weight


def _fit_metal(columns: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    c2, c5, frequency = (rng.uniform(*ends, (STARTS, 1)) for ends in ((-3, 3), (-4, 4), (0, 30)))
    Z, IP, _, G, N = columns
    # Drawn so that the charge term can be as large as an energy; anywhere else the error does not feel c4.
    size = np.max((IP + Z) ** (-c2 - N), axis=1, keepdims=True)
    c4 = rng.choice((-1, 1), (STARTS, 1)) * np.sqrt(size) * 10 ** rng.uniform(-1.2, 0.7, (STARTS, 1))
    bonding, _, charge = metal_terms((1.0, c2, 0.0, c4, c5, frequency * c4), *columns)
    # c1 and c3 enter linearly, so every start gets their best values.
    design = np.stack([bonding, np.broadcast_to(N, bonding.shape)], axis=2) * weight[:, None]
    target = np.nan_to_num((y - G**2 - charge) * weight, nan=_UNDEFINED_EV)[..., None]
    linear = np.linalg.pinv(design) @ target
    errors = np.sum((design @ linear - target) ** 2, axis=(1, 2))
    starts = np.hstack([linear[:, 0], c2, linear[:, 1], np.log(np.abs(c4)), c5, frequency])

    def constants(p: np.ndarray, sign: float) -> np.ndarray:
        """c4 spans decades and c6 matters only over c4, so the search runs in log c4 and that ratio."""
        return np.array([*p[:3], sign * np.exp(p[3]), p[4], sign * np.exp(p[3]) * p[5]])

    def misfit(c: np.ndarray) -> np.ndarray:
        return (sum(metal_terms(c, *columns)) - y) * weight

    best = np.argsort(errors)[:REFINED]
    refined = [
        constants(_refine(lambda p, s=sign: misfit(constants(p, s)), [start]), sign)
        for start, sign in zip(starts[best], np.sign(c4[best, 0]), strict=True)
    ]
    return min(refined, key=lambda c: np.sum(_finite(misfit(c)) ** 2))


def _fit_oxide(columns: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    starts = rng.choice((-1, 1), (2, STARTS, 1)) * 10 ** rng.uniform(-0.5, 1.5, (2, STARTS, 1))
    errors = np.sum(((oxide_term(starts, *columns) - y) * weight) ** 2, axis=1)
    return _refine(lambda k: (oxide_term(k, *columns) - y) * weight, list(starts[:, np.argsort(errors)[:REFINED], 0].T))


def _finite(errors: np.ndarray) -> np.ndarray:
    return np.nan_to_num(errors, nan=_UNDEFINED_EV).clip(-_UNDEFINED_EV, _UNDEFINED_EV)


def _refine(misfit: Callable[..., np.ndarray], starts: list[np.ndarray]) -> np.ndarray:
    fits = [least_squares(lambda p: _finite(misfit(p)), start, x_scale="jac", max_nfev=40) for start in starts]
    return min(fits, key=lambda fit: fit.cost).x
