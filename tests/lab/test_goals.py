"""Conditions, several targets, the replay, and what is said of each element."""

from itertools import product

import numpy as np
import pytest

from catsieve.lab.effects import element_effects
from catsieve.lab.goals import on_front
from catsieve.lab.models import model_for
from catsieve.lab.process import ScaledProcess
from catsieve.lab.replay import replay
from catsieve.lab.sheet import read_sheet
from catsieve.tables import read_table

MIXTURES = [(a, b, 20 - a - b) for a, b in product(range(21), repeat=2) if a + b <= 20]


def test_the_process_has_the_gradient_of_its_loss():
    rng = np.random.default_rng(0)
    columns, y, logs = rng.normal(size=(12, 4)), rng.normal(size=12), rng.normal(0, 0.4, 6)
    loss = ScaledProcess(np.split(columns, [1, 3], axis=1), [1, 1, 1], y)._loss
    numeric = [
        (loss(logs + step, columns, y)[0] - loss(logs - step, columns, y)[0]) / 2e-5 for step in 1e-5 * np.eye(6)
    ]
    assert loss(logs, columns, y)[1] == pytest.approx(numeric, abs=1e-5)


def test_a_condition_is_optimised_with_the_composition(cli, saved, tmp_path):
    # The best row is hot only because the best catalyst was tried there alone.
    rows = [(m, x, t) for m in ("Mo", "Ba", "W") for x in (1, 2, 3) for t in (200, 250, 300)]
    rows = [row for row in rows if row[:2] != ("Mo", 3) or row[2] == 300]
    lines = [f"{m}({x})/C,{t},{(3 if m == 'Mo' else 1) * x * (1.2 if t == 250 else 1)}" for m, x, t in rows]
    path = saved("Catalyst,T,rate", *lines)
    ran = cli("lab", "suggest", path, "--target", "rate", "--vary", "T", "-n", 2, "--json", "-o", tmp_path / "next.csv")
    first = ran.json["suggestions"][0]
    assert (list(first["composition"]), first["conditions"], ran.json["conditions"]) == (["Mo"], {"T": 250}, {})
    assert read_table(tmp_path / "next.csv").numbers("T")[0] == 250
    assert "Keep one" in cli("lab", "suggest", path, "--target", "rate", "--vary", "T", "--at", "T=1").err


def test_two_targets_give_a_batch_along_their_trade_off(cli, saved, tmp_path):
    # Co gives activity and Ti stability; Sb only dilutes, so the front is the line without it.
    some = np.random.default_rng(0).permutation(MIXTURES)[:30] * 5
    path = saved("Co,Ti,Sb,activity,loss", *(f"{a},{b},{c},{a**0.5},{10 - b**0.5}" for a, b, c in some))
    targets = "--target", "activity", "--target", "loss:min"
    ran = cli("lab", "suggest", path, *targets, "-n", 4, "--json", "--report", tmp_path / "front.html").json
    made = [one["composition"] for one in ran["suggestions"]]
    assert max(one.get("Sb", 0) for one in made) <= 10 and np.ptp([one["Co"] for one in made]) >= 25
    for one in ran["suggestions"]:
        assert one["others"]["loss"][0] == pytest.approx(10 - one["composition"]["Ti"] ** 0.5, abs=0.8)
    assert read_table(tmp_path / "front-figures/trade-off-1-2.csv").texts("kind").count("suggested") == 4


def test_the_front_is_what_nothing_beats():
    points = np.random.default_rng(0).integers(6, size=(80, 3))
    beaten = [((points >= point).all(axis=1) & (points > point).any(axis=1)).any() for point in points]
    assert (~on_front(points)).tolist() == beaten


def test_a_replay_beats_chance_and_sees_no_result_that_it_has_not_asked_for(saved):
    def library(hidden=()):
        rates = [
            50.0 if row in hidden else 300 - (a - 12) ** 2 - (b - 5) ** 2 / 2 for row, (a, b, _) in enumerate(MIXTURES)
        ]
        rows = [",".join(map(str, [*5 * np.array(row), rate])) for row, rate in zip(MIXTURES, rates, strict=True)]
        sheet = read_sheet(saved("Ni,Fe,Co,rate", *rows), "rate")
        return replay(sheet, model_for(sheet), batches=3, repeats=1, top_share=0.05)

    found = library()
    assert found.rounds[-1].found >= 3 * found.rounds[-1].random_found
    assert library(set(range(len(MIXTURES))) - set(found.orders[0])).orders == found.orders


def test_the_elements_that_help_and_harm_are_named(example):
    effects = {one.element: one for one in element_effects(example, model_for(example).chemistry)}
    # The sheet's formula has Mo, Re, Ba, Rb and Ce help, Sn and Zn poison, and the others do nothing.
    assert [effects[symbol].verdict for symbol in ("Mo", "Ba", "Sn", "Zn")] == ["helps", "helps", "harms", "harms"]
    assert all(abs(effects[symbol].change) < effects["Mo"].change / 3 for symbol in ("K", "La", "Zr", "W"))
