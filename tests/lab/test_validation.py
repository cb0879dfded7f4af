import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from catsieve.learn import validation
from catsieve.learn.improvement import expected_improvement
from catsieve.report import model_plots
from catsieve.report.page import render


@given(st.lists(st.integers(0, 12), min_size=2, max_size=40).filter(lambda g: len(set(g)) > 1), st.integers(0, 9))
def test_no_split_parts_a_group(groups, seed):
    groups = np.array(groups)
    folds = validation.grouped_folds(groups, seed=seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    forward = validation.forward_splits(np.arange(len(groups)) // 3, groups)
    for train, test in folds + validation.random_splits(groups, 3, seed=seed) + forward:
        assert len(train) and len(test) and not set(groups[train]) & set(groups[test])
    assert all(train.max() < test.min() for train, test in forward)


def test_copies_cannot_flatter_a_model():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.random((60, 2)), (2, 1)), np.tile(rng.normal(size=60), 2)
    assert validation.held_out(KNeighborsRegressor(1), X, y, validation.replicate_groups(X)).scores.r2 < 0


@pytest.mark.parametrize("model", [LinearRegression(), BayesianRidge()])
def test_sigma_is_the_noise_and_the_figures_draw(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = X @ [1, 2] + rng.normal(0, 0.3, 400)
    out = validation.held_out(model, X, y, np.arange(400))
    assert out.sigma == pytest.approx(0.3, abs=0.04)
    assert out.scores.coverage90 == pytest.approx(0.9, abs=0.04)
    curve = validation.learning_curve(model, X, y, np.arange(400), shares=(0.01, 1))
    assert curve[1][0] == 320 and curve[1][1].rmse < curve[0][1].rmse
    for plot in (
        model_plots.parity(y, out.mean, "y", out.sigma),
        model_plots.calibration(y, out.mean, out.sigma),
        model_plots.importance(["a", "b"], np.array([1, 2]), "size", ""),
        model_plots.learning_curve(curve, "y"),
    ):
        assert b"<svg" in render(plot)


def test_expected_improvement_agrees_with_sampling():
    draws = np.random.default_rng(0).normal(1.0, 0.5, 400_000)
    mean, sigma = np.array([1.0, 1.5, 1.0]), np.array([0.5, 0.0, 0.0])
    assert expected_improvement(mean, sigma, 1.2) == pytest.approx([(draws - 1.2).clip(0).mean(), 0.3, 0], abs=2e-3)
    assert expected_improvement(mean, sigma, 1.2, True)[0] == pytest.approx((1.2 - draws).clip(0).mean(), abs=2e-3)
