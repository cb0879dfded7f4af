"""Thirty real runs against their reference values, against each other, and against pymatgen and ASE."""

import json
import subprocess
import sys
import warnings

import ase.io
import numpy as np
import pytest

from catsieve.parse import KPoints, parse_run, stream

DESCRIPTIVE = {"source", "licence", "traits", "read_by", "peer_differences", "notes", "do_not_check"}
METHOD_TAGS = """GGA METAGGA LHFCALC AEXX HFSCREEN IVDW LUSE_VDW LSOL EB_K ENCUT PREC LREAL ISPIN LNONCOLLINEAR LSORBIT
NUPDOWN NELECT LASPH LDIPOL IDIPOL EFIELD ISMEAR SIGMA IBRION ISIF NSW POTIM LDAU LDAUTYPE LDAUL LDAUU LDAUJ EDIFF
EDIFFG NELM ML_LMLFF"""
SEVERAL_OUTPUTS = [
    "ceo2-111-slab-plus-u",
    "ceo2-bulk-plain",
    "cu-vasp5-dispersion",
    "feo-plus-u-28-steps",
    "h-on-ir-slab",
    "h2o-md",
    "ir-ceo2-killed-in-step-7",
    "ir-ceo2-no-step-yet",
    "si-vaspout-gz",
    "ti-md-nwrite0",
]


def test_every_field_of_every_run(runs, cli):
    expected = json.loads((runs / "expected.json").read_text())
    assert len(expected) == 30
    for name, values in expected.items():
        found = cli("parse", runs / name, "--json").json
        assert found["n_dft_steps"] == values.get("n_dft_steps", values["n_ionic_steps"]), name
        for field in values.keys() - DESCRIPTIVE - set(values.get("do_not_check", ())):
            value = values[field]
            if isinstance(value, float | list):
                tolerance = 0.06 if field == "encut" else 1e-3 if "moment" in field else 1e-5
                assert np.array(found[field]) == pytest.approx(np.array(value), abs=tolerance, rel=0), (name, field)
            else:
                assert found[field] == value, (name, field)


@pytest.mark.parametrize("name", SEVERAL_OUTPUTS)
def test_the_outputs_of_one_run_agree(runs, name):
    outcar = parse_run(next((runs / name).glob("OUTCAR*")), steps=True)
    for path in (runs / name).glob("vasp*"):
        other = parse_run(path, steps=True)
        ours, theirs = ({tag: run.tags.get(tag) for tag in METHOD_TAGS.split()} for run in (outcar, other))
        if name == "cu-vasp5-dispersion":
            assert (ours.pop("IVDW"), theirs.pop("IVDW")) == (12, "unknown")
        if "vaspout" in path.name:  # these copies lack the POTCAR, which alone names the functional
            assert (ours.pop("GGA"), theirs.pop("GGA")) == ("PE", None)
        else:
            assert (other.potentials, other.net_charge) == (outcar.potentials, outcar.net_charge)
            assert other.electronic_converged == outcar.electronic_converged
        assert theirs == ours
        for field in ("kpoints", "symbols", "hubbard_by_element", "ionic_converged", "finished", "vasp_version"):
            assert getattr(other, field) == getattr(outcar, field), field
        assert other.start_positions_A == pytest.approx(outcar.start_positions_A, abs=1e-6)
        for field in ("energy_sigma0_eV", "free_energy_eV", "cells_A", "positions_A", "forces_eV_per_A"):
            printed = getattr(outcar.steps, field)
            known = ~np.isnan(printed)
            assert np.allclose(getattr(other.steps, field)[known], printed[known], atol=1e-5, rtol=0), field


@pytest.mark.parametrize(
    "name", ["feo-plus-u-28-steps/OUTCAR", "lps-md-npt/OUTCAR.gz", "cu-vasp5-dispersion/vasprun.xml.gz"]
)
def test_steps_equal_those_of_ase(runs, name):
    steps = parse_run(runs / name, steps=True).steps
    images = ase.io.read(runs / name, ":")
    assert steps.energy_sigma0_eV == pytest.approx([image.get_potential_energy() for image in images], abs=1e-7)
    assert np.allclose(steps.positions_A, [image.positions for image in images], atol=1e-9, rtol=0)
    assert np.array_equal(steps.cells_A, [image.cell for image in images])
    assert np.array_equal(steps.forces_eV_per_A, [image.get_forces(apply_constraint=False) for image in images])
    if name.startswith("feo"):
        assert np.array_equal(steps.site_moments, [image.get_magnetic_moments() for image in images])


def test_force_field_steps_equal_those_of_pymatgen(runs):
    from pymatgen.io.vasp import Vasprun

    path = runs / "organic-mlff-md-vasprun/vasprun.xml.gz"
    with warnings.catch_warnings(action="ignore"):
        frames = Vasprun(path, parse_potcar_file=False).md_data
    steps = parse_run(path, steps=True).steps
    assert np.array_equal(steps.forces_eV_per_A, [frame["forces"] for frame in frames])
    assert steps.free_energy_eV == pytest.approx([frame["energy"]["e_fr_energy"] for frame in frames], abs=1e-8)
    assert steps.is_dft[:15].tolist() == [True] * 10 + [False] * 4 + [True]


def test_a_force_fields_estimate_gives_way_to_dft(runs):
    steps = parse_run(runs / "ch4-mlff-md", steps=True).steps
    assert np.flatnonzero(steps.is_dft).tolist() == [0, 1, 2, 5]
    assert steps.free_energy_eV[3:7].tolist() == [-24.12729692, -24.12706616, -24.12697674, -24.12708815]


def test_gaps_of_one_output_are_filled_from_another(runs):
    alone = parse_run(runs / "ti-md-nwrite0/OUTCAR.gz", steps=True).steps
    assert np.isnan(alone.forces_eV_per_A).any(axis=(1, 2)).tolist() == [False] + [True] * 8 + [False]
    assert np.isfinite(parse_run(runs / "ti-md-nwrite0", steps=True).steps.forces_eV_per_A).all()


def test_an_overflow_costs_one_number(runs):
    forces = parse_run(runs / "lifepo4-overflow-vasprun", steps=True).steps.forces_eV_per_A
    assert forces[np.isnan(forces).any(axis=2)][:, 1:].tolist() == [[-0.04234049, 0.05092706]]


def test_what_lies_beyond_the_reference_values(runs):
    killed = parse_run(runs / "ir-ceo2-killed-in-step-7")
    assert killed.potentials[0] == "PAW_PBE Ce 23Dec2003"
    assert (killed.atoms_per_block, killed.valences) == ((18, 48, 7), (12, 6, 9))
    assert killed.hubbard_by_element == {"Ce": (3, 5.0, 0.0), "Ir": (2, 2.0, 0.0)}
    assert killed.core_hours == pytest.approx(192 * 1166.4 / 3600, rel=1e-3)
    assert parse_run(runs / "feo-plus-u-28-steps").core_hours == pytest.approx(12 * 82.845 / 3600)
    assert parse_run(runs / "liscwoh-merged-numbers").net_charge == -1
    assert parse_run(runs / "bo-repeated-species-killed").net_charge == 0
    assert parse_run(runs / "ndpbalo-stopcar").kpoints == KPoints((4, 4, 4), False, 4)
    assert parse_run(runs / "ndpbalo-stopcar").stopped
    assert not killed.stopped
    modes = parse_run(runs / "h2o-frequencies").vibrations_eV
    assert (len(modes), modes[0], modes[-1]) == (9, pytest.approx(0.47383275), pytest.approx(-0.001315158))


@pytest.mark.parametrize("suffix", [".relax1.gz", ".relax2.gz"])
def test_convergence_by_energy_is_judged_as_vasp_judged_it(runs, suffix):
    assert parse_run(runs / f"si-relax1-relax2/vasprun.xml{suffix}").ionic_converged


def test_no_answer_depends_on_where_the_windows_fall(runs, cli, monkeypatch):
    folders = [folder for folder in sorted(runs.iterdir()) if folder.is_dir()]
    usual = [parse_run(folder, steps=True) for folder in folders]
    for size in (7919, 1 << 25):
        monkeypatch.setattr(stream, "PIECE_BYTES", size)
        for folder, run in zip(folders, usual, strict=True):
            other = parse_run(folder, steps=True)
            np.testing.assert_equal(vars(other.steps), vars(run.steps), folder.name)
            np.testing.assert_equal(vars(other) | {"steps": 0}, vars(run) | {"steps": 0}, folder.name)


def test_the_command_shows_a_summary_and_aligned_steps(runs, cli):
    said = cli("parse", runs / "ir-ceo2-no-step-yet").out
    assert "no complete step" in said
    assert "Energy" not in said
    steps = cli("parse", runs / "nio-noncollinear", "--steps", "--json").json["steps"]
    assert np.shape(steps["site_moments"]) == np.shape(steps["positions_A"]) == (1, 4, 3)


def test_reading_text_outputs_loads_no_heavy_library(runs):
    code = f"""
import sys, catsieve.parse
catsieve.parse.parse_run({str(runs / "ceo2-111-slab-plus-u")!r})
assert not {{"pymatgen", "h5py", "ase.io"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
