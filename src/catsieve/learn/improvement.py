"""How much a candidate is expected to gain on the best so far."""

import numpy as np
from scipy.special import ndtr


def expected_improvement(
    mean: np.ndarray, sigma: np.ndarray, best: float | np.ndarray, minimise: bool = False
) -> np.ndarray:
    """E[max(gain, 0)] of normal outcomes, in the unit of the target: gain·Φ(z) + σ·φ(z) with z = gain/σ."""
    gain = best - mean if minimise else mean - best
    z = np.clip(gain / np.maximum(sigma, 1e-150), -40, 40)
    return np.maximum(gain * ndtr(z) + sigma * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), 0.0)
