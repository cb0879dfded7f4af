import numpy as np
import pytest

from catsieve.features import Factor, Features, Term
from catsieve.learn import populations


def test_screening_the_grid_changes_neither_the_draws_mean_nor_their_spread(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 12))
    terms = (Term("smooth", 0.1, (Factor("linear", tuple(range(12))),)),)
    features = Features(values, tuple(map(str, range(12))), terms, np.arange(400) // 5)
    y = values[:150] @ rng.normal(0, 0.1, 12) + rng.normal(0, 0.05, 150)
    whole = populations.draws(features, y, 300, rng)[:, 150:]
    monkeypatch.setattr(populations, "SCREENING_TARGETS", 40)
    screened = populations.draws(features, y, 300, rng)[:, 150:]
    assert screened.mean(axis=0) == pytest.approx(whole.mean(axis=0), abs=0.025)
    assert screened.std(axis=0).mean() == pytest.approx(whole.std(axis=0).mean(), rel=0.1)
