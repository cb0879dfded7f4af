import numpy as np
import pytest
import sympy
from lattice import end_of, energy_eV
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import KFold, cross_val_predict

from catsieve.errors import InputError
from catsieve.formulas.interpretable import protocol
from catsieve.formulas.interpretable.elastic import L1_RATIO, SecondaryFeatures, SecondaryNet
from catsieve.formulas.interpretable.forest import SelectedForest
from catsieve.formulas.tables import read_columns
from catsieve.learn.validation import Scores
from catsieve.report.blocks import Plot, Text
from catsieve.report.page import render
from catsieve.studies.ceria import published_formula
from catsieve.studies.ceria.figures import study_sections
from catsieve.studies.ceria.protocol import LeftOut, _runaways, paper_protocol
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.descriptors import FINAL_EIGHT, descriptors
from catsieve.systems.registry import build_system

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, (80, 4))
Y = 2 * X[:, 0] * X[:, 2] + RNG.normal(0, 0.05, 80)


@pytest.fixture
def small_forests(monkeypatch):
    full = protocol.forest
    for module in ("protocol", "forest"):
        monkeypatch.setattr(f"catsieve.formulas.interpretable.{module}.forest", lambda seed=0, trees=0: full(seed, 6))


@pytest.fixture(scope="module")
def lattice():
    ends = [end_of(start.key) for start in build_system(CeriaConfig()).candidates()]
    return {end: energy_eV(end) for end in ends}


def test_secondary_features_never_divide_by_what_can_be_zero():
    secondary = SecondaryFeatures().fit(np.array([[1.0, 0, -2], [2, 3, 1]]))
    assert secondary.names("abc")[3:] == ["a²", "a × b", "a × c", "b²", "b × c", "c²", "b / a", "c / a"]
    assert secondary.transform([[2, 3, 4], [0, 1, 1]]).tolist() == [
        [2, 3, 4, 4, 6, 8, 9, 12, 16, 1.5, 2],
        [0, 1, 1, 0, 0, 0, 1, 1, 1, 2, 2],
    ]


def test_the_net_equals_coordinate_descent():
    net = SecondaryNet(alpha=0.01).fit(X, Y)
    features = net.scaler_.transform(net.secondary_.transform(X))
    slow = ElasticNet(0.01, l1_ratio=L1_RATIO, tol=1e-12, max_iter=10**6).fit(features, Y)
    assert net.coef_ == pytest.approx(slow.coef_, abs=1e-5)


@pytest.mark.parametrize("model", [protocol.NET, protocol.FOREST, protocol.SELECTED, protocol.PROCESS])
@pytest.mark.parametrize("unit", [1e-19, 1e9])
def test_units_do_not_matter(model, unit):
    make = protocol.standard_models()[model]
    plain = make.fit(X[:60], Y[:60]).predict(X[60:])
    assert make.fit(X[:60] * unit, Y[:60] * unit).predict(X[60:] * unit) / unit == pytest.approx(plain, abs=0.3)


def test_selection_finds_the_columns_that_matter():
    assert sorted(SelectedForest().fit(X, Y).kept_) == [0, 2]


def test_neither_copies_nor_selection_leak_into_the_folds(small_forests):
    """On pure noise, with every row three times, no honest model beats the mean."""
    rng = np.random.default_rng(2)
    x, y = np.tile(rng.normal(size=(40, 5)), (3, 1)), np.tile(rng.normal(size=40), 3)
    analysis = protocol.analyse(x, y, list("abcde"), groups=list("pqrs" * 30), n_jobs=1)
    assert analysis.distinct_rows == 40
    assert min(model.five_fold.rmse for model in analysis.models) > 0.9 * y.std()
    assert min(analysis.selection.rmse) > 0.9 * y.std()
    rises = list(analysis.importance.values())
    assert rises == sorted(rises, reverse=True)
    assert rises[-1] < 0


def test_a_group_is_left_out_with_the_copies_of_its_rows():
    splits = protocol.group_splits(list("aaaabbbbcccc"), np.array([0, 1, 2, 3, 0, 4, 5, 6, 7, 8, 9, 10]))
    assert {test[0]: train.tolist() for train, test in splits}[0] == [5, 6, 7, 8, 9, 10, 11]


def test_binding_energies_with_no_descriptor_picked(shared):
    table = read_columns(shared / "datasets/oconnor2018/binding_energies.csv", "binding_energy_eV")
    model = protocol.standard_models()[protocol.PROCESS]
    folds = [KFold(5, shuffle=True, random_state=seed) for seed in range(10)]
    assert np.mean([Scores.of(table.y, cross_val_predict(model, table.x, table.y, cv=cv)).rmse for cv in folds]) < 0.70


def test_the_refit_finds_planted_constants(lattice):
    assert published_formula.COLUMNS == FINAL_EIGHT
    x = np.array([[descriptors(key)[name] for name in FINAL_EIGHT] for key in lattice])
    Z, IP, r, G, N, eps, m, d = x.T
    c1, c2, c3, c4, c5, c6, k1, k2 = planted = -2.0, 0.85, 0.268, 0.02, -0.6, 0.3, 6.0, 2.8
    u = (IP + Z) ** (-c2 - N)
    y = N * c1 * (G + c2) ** N * np.cos(r) + N * c3 + G**2
    y -= N * r**2 * u / (c4 * (G + c5) ** 2 * (G * u + c4) * (r + np.cos(c6 * r / c4)) ** 2)
    with np.errstate(invalid="ignore"):
        y += np.nan_to_num((d + m / (k2**2 * m - k2 * d) * np.cos(k1 * (k1 * eps * (k1 + k2) + eps**2))) / k1)
    model = published_formula.PublishedFormula().fit(x, y)
    assert Scores.of(y, model.predict(x)).rmse < 1e-4
    assert np.abs(model.constants_) == pytest.approx(np.abs(planted), rel=1e-2)


def test_the_ceria_protocol_from_keys_to_figures(lattice, small_forests, monkeypatch):
    monkeypatch.setattr(published_formula, "REFINED", 2)
    keys = [key for key in lattice if key[:2] in ("Pt", "Cu", "Co")][::2]
    y = np.array([lattice[key] for key in keys])
    study = paper_protocol(keys, y, seconds=0.4, workers=1)
    forest = study.analysis.model(protocol.FOREST)
    assert forest.five_fold.rmse < min(0.5 * y.std(), forest.group_out.rmse)
    assert [entry.metal for entry in study.published.left_out] == ["Co", "Cu", "Pt"]
    rows = [descriptors(key) for key in keys]
    metal, oxide = (sympy.lambdify(FINAL_EIGHT, text) for text in (study.published.metal, study.published.oxide))
    eight = [[row[name] for name in FINAL_EIGHT] for row in rows]
    printed = np.array([metal(*row) + (oxide(*row) if row[6] else 0) for row in eight])
    assert Scores.of(y, printed).rmse == pytest.approx(study.published.training.rmse)
    assert sympy.sympify(study.two_stage.oxide.expression).free_symbols <= set(sympy.symbols(FINAL_EIGHT[5:]))
    plots = {b.name: b for section in study_sections(study, keys) for b in section.blocks if isinstance(b, Plot)}
    assert {"learning-curve-elastic-net", "importance-random-forest", "parity-two-stage"} < set(plots)
    assert plots["parity-random-forest-group-out"].data["result"] == keys
    assert b"<svg" in render(plots["feature-selection"])


def test_formulas_that_explain_nothing_say_so_and_two_metals_leave_none_out(lattice, small_forests, monkeypatch):
    monkeypatch.setattr(published_formula, "REFINED", 2)
    keys = [key for key in lattice if key[:2] in ("Pt", "Cu")][::3]
    study = paper_protocol(keys, np.random.default_rng(0).normal(size=len(keys)), seconds=0.1, workers=1)
    assert (study.published.metal_out, study.published.left_out) == (None, [])
    assert any("one metal cannot fix its constants" in note for note in study.notes)
    assert any(note.startswith("Published formula") and "Do not rely on it" in note for note in study.notes)
    shown = [b.text for section in study_sections(study) for b in section.blocks if isinstance(b, Text)]
    assert all(shown.count(note) == 1 for note in study.notes)


def test_a_metal_at_which_the_published_formula_runs_away_is_named():
    errors_eV = {"Ag": 0.4, "Co": 579.0, "Cu": 0.8, "Ni": np.nan, "Pt": 0.5}
    left_out = [LeftOut(metal, Scores(9, rmse, rmse, 0, 0), {}) for metal, rmse in errors_eV.items()]
    [warning] = _runaways(left_out, 3.0)
    assert "misses Co, Ni by" in warning
    assert "median metal is 0.8 eV" in warning
    assert _runaways(left_out[::2], 3.0) == []


def test_too_few_states_are_refused(lattice):
    with pytest.raises(InputError, match="at least 15 states, and there are 4"):
        paper_protocol(list(lattice)[:4], [0.0] * 4)
