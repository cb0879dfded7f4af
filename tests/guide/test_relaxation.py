import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from guide_models import slab

from catsieve.engines.relaxation import read_journal, relax

LIMITS = {"fmax_eV_per_A": 0.02, "max_steps": 200}


def strained():
    atoms = bulk("Cu", a=3.8, cubic=True)
    atoms.rattle(0.05)
    atoms.calc = EMT()
    return atoms


@pytest.mark.parametrize("make", [slab, strained])
def test_it_ends_where_ases_bfgs_does_by_the_same_steps_however_often_it_is_continued(tmp_path, make):
    peer, expected = make(), make()
    optimiser = BFGS(FrechetCellFilter(peer) if make is strained else peer, logfile=None)
    optimiser.run(0.02)
    whole = relax(expected, tmp_path / "whole", **LIMITS, relax_cell=make is strained)
    assert whole.final.energy_eV == pytest.approx(peer.get_potential_energy(), abs=0.002)
    assert whole.force_calls == pytest.approx(optimiser.nsteps + 1, rel=0.1)
    paid = 0
    for attempt in range(200):
        atoms, journal, earlier = make(), tmp_path / f"{attempt}", tmp_path / f"{attempt - 1}"
        ended = relax(
            atoms, journal, fmax_eV_per_A=0.02, max_steps=1, earlier_journal=earlier, relax_cell=make is strained
        )
        paid += ended.force_calls
        if ended.status == "done":
            break
    assert (ended.status, paid, attempt + 1) == ("done", whole.force_calls, whole.force_calls - 1)
    assert np.allclose(atoms.positions, expected.positions, atol=1e-6)
    assert np.allclose(atoms.cell, expected.cell, atol=1e-6)
    assert len(ended.frames.energies_eV) == (1 if make is strained else paid)


def test_noise_that_looks_like_a_negative_curvature_causes_no_leap(tmp_path):
    class Stale(EMT):
        """Its second forces are nearly the first, as after an SCF loop that ended too soon."""

        def calculate(self, *arguments):
            super().calculate(*arguments)
            seen.append(self.results["forces"].copy())
            if len(seen) == 2:
                self.results["forces"] = 1.01 * seen[0]

    seen, atoms = [], bulk("Cu", cubic=True)
    atoms.positions[0, 0] += 0.03
    atoms.calc = Stale()
    ended = relax(atoms, tmp_path / "journal", **LIMITS)
    assert ended.status == "done"
    assert max(call.energy_eV for call in ended.calls[1:]) < ended.calls[0].energy_eV


def test_a_line_cut_short_by_a_kill_costs_only_its_own_call(tmp_path):
    whole = relax(slab(), tmp_path / "whole", **LIMITS)
    lines = (tmp_path / "whole").read_bytes().splitlines(keepends=True)
    (tmp_path / "killed").write_bytes(b"".join(lines[:4]) + lines[4][:100])
    again = relax(slab(), tmp_path / "again", **LIMITS, earlier_journal=tmp_path / "killed")
    assert again.force_calls == whole.force_calls - 4
    assert len(read_journal(tmp_path / "again")) == whole.force_calls
    assert again.final.energy_eV == pytest.approx(whole.final.energy_eV, abs=1e-8)


def test_the_step_limit_ends_it_unconverged(tmp_path):
    ended = relax(slab(), tmp_path / "journal", fmax_eV_per_A=0.02, max_steps=2)
    assert (ended.status, ended.force_calls) == ("unconverged", 3)
    assert np.abs(ended.final.forces_eV_per_A[:4]).max() > 0.01
