import numpy as np
import pytest
from ase.calculators.emt import EMT
from guide_models import cluster, flawed, slab

from catsieve.engines.guide.optimiser import GuidedOptimiser
from catsieve.engines.relaxation import relax

LIMITS = {"fmax_eV_per_A": 0.02, "max_steps": 200}


@pytest.mark.parametrize("make", [slab, cluster])
def test_it_reaches_the_minimum_of_bfgs_in_far_fewer_calls(tmp_path, make):
    plain = relax(make(), tmp_path / "plain", **LIMITS)
    atoms = make()
    guided = relax(atoms, tmp_path / "guided", **LIMITS, guide=GuidedOptimiser(flawed()))
    assert guided.status == "done" and all(call.guided for call in guided.calls)
    assert 3 * guided.force_calls <= plain.force_calls
    assert guided.final.energy_eV == pytest.approx(plain.final.energy_eV, abs=0.005)
    atoms.calc = EMT()
    assert atoms.get_potential_energy() == pytest.approx(guided.final.energy_eV, abs=1e-9)
    assert np.linalg.norm(atoms.get_forces(), axis=1).max() < 0.02
    assert make is cluster or np.array_equal(atoms.positions[:4], make().positions[:4])


def test_a_wary_guide_begins_with_a_shorter_step_and_reaches_the_same_minimum(tmp_path):
    bold, wary = (
        relax(cluster(), tmp_path / str(wary), **LIMITS, guide=GuidedOptimiser(flawed(), keep_start=True, wary=wary))
        for wary in (False, True)
    )
    first_A = [np.abs(one.calls[1].positions_A - one.calls[0].positions_A).max() for one in (bold, wary)]
    assert first_A[1] < 0.9 * first_A[0]
    assert wary.status == "done" and wary.final.energy_eV == pytest.approx(bold.final.energy_eV, abs=0.005)


class Breaks(EMT):
    calls = 0

    def calculate(self, *arguments, **options):
        super().calculate(*arguments, **options)
        self.calls += 1
        if self.calls > 12:
            self.results["forces"] = np.full((len(self.atoms), 3), np.nan)


@pytest.mark.parametrize("bad", [Breaks(), flawed(stiffness=0), flawed(stiffness=-0.3)], ids=["NaN", "LJ", "reversed"])
def test_a_bad_guide_costs_little_and_changes_no_answer(tmp_path, bad):
    plain = relax(slab(), tmp_path / "plain", **LIMITS)
    guided = relax(slab(), tmp_path / "guided", **LIMITS, guide=GuidedOptimiser(bad))
    assert guided.status == "done" and guided.force_calls <= 1.5 * plain.force_calls
    assert guided.final.energy_eV < plain.final.energy_eV + 0.01


def test_after_handing_over_bfgs_starts_from_the_lowest_call_and_the_guide_is_not_asked_again(tmp_path):
    class Strays:
        asked = 0

        def step(self, start, calls, fmax_eV_per_A):
            self.asked += 1
            return start.positions + np.eye(9)[:, [8]] * [0, 0, len(calls)] if len(calls) < 3 else None

    plain, guide = relax(slab(), tmp_path / "plain", **LIMITS), Strays()
    relax(slab(), tmp_path / "stopped", fmax_eV_per_A=0.02, max_steps=5, guide=guide)
    ended = relax(slab(), tmp_path / "again", **LIMITS, earlier_journal=tmp_path / "stopped", guide=guide)
    assert (guide.asked, len(ended.calls)) == (4, len(plain.calls) + 2)


def test_a_guide_goes_on_from_the_journal_alone(tmp_path):
    whole = relax(cluster(), tmp_path / "whole", **LIMITS, guide=GuidedOptimiser(flawed()))
    relax(cluster(), tmp_path / "cut", fmax_eV_per_A=0.02, max_steps=1, guide=GuidedOptimiser(flawed()))
    guide = GuidedOptimiser(flawed())
    again = relax(cluster(), tmp_path / "again", **LIMITS, earlier_journal=tmp_path / "cut", guide=guide)
    assert again.status == "done" and all(call.guided for call in again.calls)
    assert again.force_calls <= whole.force_calls - 1


def test_a_small_net_force_does_not_carry_a_cluster_away(tmp_path):
    class Tilted(EMT):
        def calculate(self, *arguments, **options):
            super().calculate(*arguments, **options)
            self.results["energy"] = self.results["free_energy"] = (
                self.results["energy"] - 0.015 * self.atoms.positions[:, 0].sum()
            )
            self.results["forces"] = self.results["forces"] + np.array([0.015, 0, 0])

    atoms = cluster()
    atoms.calc = Tilted()
    ended = relax(atoms, tmp_path / "journal", **LIMITS, guide=GuidedOptimiser(flawed()))
    assert ended.status == "done"
    assert np.abs((atoms.positions - cluster().positions).mean(axis=0)).max() < 0.15
