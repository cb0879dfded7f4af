"""The adsorption-energy formula of Geiger et al., npj Comput. Mater. 8, 171 (2022), with its constants refitted."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.optimize import least_squares
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from catsieve.errors import InputError
from catsieve.formulas.symbolic.fitting import Data
from catsieve.learn.validation import replicate_groups

COLUMNS = ("Z", "IP", "r_cov", "G", "N_O", "epsilon", "M_Ce_min", "Ce_Ce_mean")
CONSTANTS = ("c1", "c2", "c3", "c4", "c5", "c6", "k1", "k2")
TERMS = ("bonding", "distortion", "charge", "oxide")
STARTS, OXIDE_STARTS, REFINED = 4000, 25_000, 12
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
        if not active.any():
            raise InputError("No state has a polaron, so the published formula's oxide term cannot be fitted.")
        # States of one metal, site and charge share E_M, so their differences give E_Ox before E_M is known.
        k = _fit_oxide(X[active, 5:], y[active], replicate_groups(X[active, :5]), rng)
        cleaned = Data(X[:, :5], y - np.where(active, oxide_term(k, *X[:, 5:].T), 0))
        rough, tries = _fit_metal(cleaned, rng), []
        # c2 is the easiest to find. With it known, all starts go to the charge term.
        closer = _fit_metal(cleaned, rng, (rough[1] - 0.01, rough[1] + 0.01))
        for c in (rough, closer, _fit_metal(Data(X[:, :5], y), rng)):
            left = y - sum(metal_terms(c, *X[:, :5].T))
            tries += [np.append(c, k), np.append(c, _fit_oxide(X[active, 5:], left[active], None, rng))]
        self.constants_ = _refine(lambda both: _energy(both, X) - y, tries)
        return self

    @np.errstate(all="ignore")
    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return _energy(self.constants_, validate_data(self, X, reset=False, dtype=float))


@np.errstate(all="ignore")
def terms_eV(constants: np.ndarray, x: np.ndarray) -> dict[str, np.ndarray]:
    """Each of the `TERMS`, for rows of the eight `COLUMNS`."""
    oxide = np.where(x[:, 6] > 0, oxide_term(constants[6:], *x[:, 5:].T), 0)
    return dict(zip(TERMS, (*metal_terms(constants[:6], *x[:, :5].T), oxide), strict=True))


def _energy(constants: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.sum(list(terms_eV(constants, x).values()), axis=0)


def _fit_metal(data: Data, rng: np.random.Generator, c2_range: tuple[float, float] = (-3, 3)) -> np.ndarray:
    columns, y, weight = data.x.T, data.y, data.weight
    c2, c5, frequency = (rng.uniform(low, high, (STARTS, 1)) for low, high in (c2_range, (-4, 4), (0, 30)))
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


def _fit_oxide(x: np.ndarray, y: np.ndarray, cells: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Given `cells`, each of them may have any constant of its own."""
    kinds, kind = np.unique(x, axis=0, return_inverse=True)
    table = np.column_stack([np.eye(len(kinds))[kind.ravel()], y])
    if cells is not None:
        member = np.eye(cells.max() + 1)[cells]
        table -= member @ (member.T @ table / member.sum(axis=0)[:, None])
    # The triangular factor gives the same squared error from one row for each kind of placement.
    table = np.asarray(np.linalg.qr(table, mode="r"))

    def misfit(k: np.ndarray) -> np.ndarray:
        return oxide_term(k, *kinds.T) @ table[:, :-1].T - table[:, -1]

    def best_of(starts: np.ndarray) -> list[np.ndarray]:
        errors = np.concatenate([np.sum(misfit(part) ** 2, axis=1) for part in np.array_split(starts, 20, axis=1)])
        return list(starts[:, np.argsort(errors)[: REFINED // 2], 0].T)

    shape = 2, OXIDE_STARTS, 1
    rough = _refine(misfit, best_of(rng.choice((-1, 1), shape) * 10 ** rng.uniform(-0.2, 1.3, shape)))
    # The phase turns so fast with k1 that the right minimum is usually a neighbour of the one found.
    return _refine(misfit, [rough, *best_of(rough[:, None, None] * rng.uniform(0.85, 1.15, shape))])


def _finite(errors: np.ndarray) -> np.ndarray:
    return np.nan_to_num(errors, nan=_UNDEFINED_EV).clip(-_UNDEFINED_EV, _UNDEFINED_EV)


def _refine(misfit: Callable[..., np.ndarray], starts: list[np.ndarray]) -> np.ndarray:
    fits = [least_squares(lambda p: _finite(misfit(p)), start, x_scale="jac", max_nfev=40) for start in starts]
    return min(fits, key=lambda fit: fit.cost).x
