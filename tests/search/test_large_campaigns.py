import numpy as np

from catsieve.campaign import contradictions
from catsieve.features import Factor, Features, Term
from catsieve.learn.acquisition import NEGLIGIBLE, RIVALS, contenders
from catsieve.learn.predictive import Predictive
from catsieve.records import Findings, Outcome, Result, Seen
from catsieve.search.surrogate import Surrogate


class Slope:
    """Keys are numbers, and each hundred is a group."""

    def __init__(self):
        self.described = []

    def groups(self):
        return list(map(str, range(30)))

    def describe(self, keys):
        self.described += keys
        values = np.array(keys, dtype=float)[:, None] / 1000
        return Features(values, ("x",), (Term("x", 1.0, (Factor("linear", (0,)),)),), values[:, 0])


ENERGIES_EV = {str(at): at / 1000 for at in range(3000)}
GROUPS = {key: str(int(key) // 100) for key in ENERGIES_EV}


def test_a_new_result_has_only_its_own_block_checked_again():
    system, done = Slope(), {}
    earlier_eV = {key: eV for key, eV in ENERGIES_EV.items() if key != "1234"}
    assert not contradictions.cross_check(system, earlier_eV, GROUPS, done=done).contradictions
    system.described.clear()
    slipped_eV = ENERGIES_EV | {"1234": -1.0}
    assert list(contradictions.cross_check(system, slipped_eV, GROUPS, done=done).contradictions) == ["1234"]
    assert 0 < len(system.described) <= contradictions.BLOCK
    assert not contradictions.cross_check(system, slipped_eV, GROUPS, {"1234"}, done).contradictions
    assert not contradictions.cross_check(system, ENERGIES_EV, GROUPS, done=done).contradictions


def test_a_model_of_few_labels_has_the_best_of_every_group():
    labels = {
        key: Seen(Result(key, "done", {}, energy_eV=eV), Outcome("", key, GROUPS[key]))
        for key, eV in ENERGIES_EV.items()
    }
    system = Slope()
    Surrogate(system, Findings(labels), max_labels=120)
    assert len(set(system.described)) == 120 and set(system.described) > set(map(str, range(0, 3000, 100)))


def test_screening_drops_no_more_than_a_negligible_chance_from_any_group():
    rng = np.random.default_rng(0)
    group = rng.integers(5, size=2000)
    z = rng.normal(-8 - 4 * group, 3)
    dropped = np.setdiff1d(np.arange(len(z)), kept := contenders(group, z))
    assert np.bincount(group[dropped], Predictive.cdf(z[dropped])).max() <= NEGLIGIBLE
    assert np.bincount(group[kept]).min() == RIVALS and len(kept) < len(z) / 2
