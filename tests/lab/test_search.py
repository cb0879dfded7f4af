from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catsieve.errors import InputError
from catsieve.lab.batch import best_of_groups, spread_out
from catsieve.lab.elements import as_composition
from catsieve.lab.search import search
from catsieve.lab.space import Space, read_space


def listed(grid, candidates):
    return [frozenset(as_composition(row).items()) for row in grid.amounts(candidates)]


@given(st.integers(1, 3), st.sampled_from([0, 0.3, 1.1]), st.sampled_from([1.2, 1.5, 9]), st.booleans())
def test_the_grid_agrees_with_plain_enumeration(example, fewest, least, greatest, require):
    elements, loadings = ["Mo", "Ba", "W", "Ce", "Au"], [0.1, 0.2, 1]
    rules = {"elements": elements, "exclude": ["W"], "require": ["Mo"] * require, "loadings": loadings}
    grid = Space(**rules, min_additives=fewest, max_additives=3, min_total=least, max_total=greatest)
    expected = {
        frozenset(zip(chosen, amounts, strict=True))
        for count in range(fewest, 4)
        for chosen in combinations(elements, count)
        for amounts in product(loadings, repeat=count)
        if "W" not in chosen and ("Mo" in chosen or not require) and least <= round(sum(amounts), 6) <= greatest
    }
    grid = grid.grid(example)
    assert set(listed(grid, np.vstack(list(grid.everything(20))))) == expected and grid.size == len(expected)
    assert set(listed(grid, grid.sample(3, 50, np.random.default_rng(0)))) <= expected
    found = listed(grid, search(grid, lambda amounts: amounts.sum(axis=1), example.amounts, 30).candidates)
    assert set(found) <= expected and len(set(found)) == len(found)


def test_the_rwgs_space_has_the_published_size(example):
    assert read_space("rwgs").grid(example).sizes[5] == 2_118_760 * 7**5


def test_the_search_finds_the_top_of_a_rugged_landscape(example):
    grid = read_space("rwgs", {"max_additives": 3, "loadings": "0.5,1,2"}).grid(example)
    weights = np.random.default_rng(0).normal(size=(94, 3))

    def score(amounts):
        a, b, c = (amounts @ weights).T
        return np.tanh(a / 3) * b + np.sin(2 * c)

    top = np.sort(np.concatenate([score(grid.amounts(chunk)) for chunk in grid.everything()]))[::-1][:50]
    found = search(grid, score, example.amounts, grid.size // 8)
    assert found.scored <= grid.size // 8
    assert found.scores[:50] == pytest.approx(top)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "Mo", "exclude": "mo"}, "excluded, but required"),
        ({"require": "Mo,Ba", "max_additives": 1}, "empty"),
        ({"loadings": "1,2", "max_total": 0.5}, "No candidate fits"),
        ({"loadings": "1,-2"}, "--loadings"),
        ({"elements": "Mo,Xx"}, "--elements: 'Xx' is not an element"),
        ({"max_additives": 99}, "--max-additives"),
    ],
)
def test_an_impossible_space_is_explained(example, options, message):
    with pytest.raises(InputError, match=message):
        read_space(None, options).grid(example)


def test_batches_avoid_each_other_and_what_is_pending():
    points = np.array([[1, 0, 0], [1, 0.01, 0], [0, 1, 0], [0, 1, 0.01], [0, 0, 1], [0.01, 0, 1]])
    scores, pending = np.array([6.0, 5, 4, 3, 2, 1]), np.array([[0, 1, 0.005]])
    assert spread_out(scores, points, pending[:0], 2) == best_of_groups(points, pending[:0], 3, 2, 0) == [0, 2]
    assert spread_out(scores, points, pending, 2) == best_of_groups(points, pending, 3, 2, 0) == [0, 4]
