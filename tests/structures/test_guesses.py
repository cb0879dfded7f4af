import gzip

import numpy as np
import pytest
from ase.build import fcc111
from ase.io import read


def by_frame(system):
    features = system.describe([start.key for start in sorted(system.starts.values(), key=lambda start: start.frame)])
    return dict(zip(features.names, features.values.T, strict=True))


def test_real_five_metal_slabs_are_ranked_before_any_calculation(system_of, shared, tmp_path):
    runs, plain = {}, tmp_path / "runs.extxyz"
    plain.write_bytes(gzip.decompress((shared / "datasets/traj-hea/structures.extxyz.gz").read_bytes()))
    for atoms in read(plain, ":"):
        if atoms.info["run"].startswith("agirpdptru") and len(atoms) > 45:
            runs.setdefault(atoms.info["run"], []).append(atoms)
    runs = [runs[name] for name in sorted(runs)]
    columns = by_frame(system_of([run[0] for run in runs], "s.traj", group="run"))
    guess_eV = (columns["binding_eV"] + columns["surroundings_eV"]).reshape(6, 9)
    true_eV = np.reshape([run[-1].get_potential_energy() for run in runs], (6, 9))
    assert np.std(guess_eV - true_eV, axis=1).mean() < 0.4 * np.std(true_eV, axis=1).mean()


def test_a_move_is_expected_only_to_a_better_site_next_door(system_of, slabs):
    slab = fcc111("Ag", (4, 4, 3), vacuum=7)
    slab.symbols[32] = "Ru"
    offsets = [(0, 0), (3, 1), (2, 2)]
    frames = [
        slabs[1](slab, "O", site, offset, 1.3 if site == "fcc" else 2)
        for site in ("ontop", "fcc")
        for offset in offsets
    ]
    columns = by_frame(system_of(frames))
    atop_eV, hollow_eV = columns["hop"].reshape(2, 3)
    assert atop_eV[0] == atop_eV[2] == hollow_eV[0] == hollow_eV[2] == 0
    # The hollow next door has one Ru of three.
    assert atop_eV[1] < -1 and hollow_eV[1] == pytest.approx(atop_eV[1] / 3)
    assert np.array_equal(columns["move"] < 0, columns["hop"] < 0)
