"""Files of one run that differ from what VASP calculated, or from one another."""

import re
import shutil

import pytest
from generated_outputs import Made

from catsieve.parse import parse_run

FEO = "vasp-runs/feo-plus-u-28-steps"


def with_poscar(folder, species="Ce O", counts="1 2", flags=("F F F", "T T T"), mode="Cartesian"):
    made = Made(counts=(1, 2), n_steps=2)
    (folder / "OUTCAR").write_bytes(made.outcar(settings=" using selective dynamics as specified on POSCAR\n")[0])
    start = parse_run(folder)
    rows = [" ".join(map(str, row)) for row in (*start.start_cell_A / 2, *start.start_positions_A / 2)]
    atoms = [f"{row} {flags[index > 0]} ! a remark" for index, row in enumerate(rows[3:])]
    lines = ["made up", "2.0", *rows[:3], *filter(None, [species]), counts, "selective", mode, *atoms]
    (folder / "POSCAR").write_text("\n".join(lines))
    return parse_run(folder)


@pytest.mark.parametrize("species", ["Ce O", "Ce_3/1a2b3c O.75", "ce1 o2", ""])
@pytest.mark.parametrize("flags", [("F F F", "T T T"), ("f f f", "t t t"), (".FALSE. .F. false", ".TRUE., .t., True")])
def test_fixed_atoms_are_read_as_vasp_reads_them(tmp_path, species, flags):
    run = with_poscar(tmp_path, species, flags=flags)
    assert (run.fixed.tolist(), run.notes) == ([True, False, False], ())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"species": "O Ce"}, "POSCAR names O, Ce, but VASP calculated Ce, O"),
        ({"flags": ("0 0 0", "1 1 1")}, "POSCAR is not understood"),
        ({"counts": "1 3"}, "POSCAR has 4 atoms, and the run 3"),
    ],
)
def test_a_poscar_that_does_not_fit_is_told(tmp_path, changes, said):
    run = with_poscar(tmp_path, **changes)
    assert (run.symbols, [note[: len(said)] for note in run.notes]) == (("Ce", "O", "O"), [said])


def test_a_u_that_vasp_did_not_apply_is_none(tmp_path, shared):
    shutil.copy(shared / FEO / "vasprun.xml", tmp_path)
    outcar = (shared / FEO / "OUTCAR").read_bytes()
    (tmp_path / "OUTCAR").write_bytes(re.sub(rb".*(LDA\+U is selected|for each species LDAU).*\n", b"", outcar))
    run = parse_run(tmp_path)
    assert (run.ldau_U_by_element, run.hubbard_by_element, "disagree on U" in run.notes[0]) == ({}, {}, True)


@pytest.mark.parametrize(("first", "lines_before", "last"), [(0, 40, 0), (3, None, 3), (3, 40, 6), (27, None, 27)])
def test_a_stretch_that_was_written_twice_is_no_step(tmp_path, shared, first, lines_before, last):
    shutil.copy(shared / FEO / "vasprun.xml", tmp_path)
    lines = (shared / FEO / "OUTCAR").read_bytes().splitlines(keepends=True)
    ends = [index for index, line in enumerate(lines) if b"FREE ENERGIE" in line]
    again_from = ends[first] - lines_before if lines_before else ends[first - 1] + 7
    (tmp_path / "OUTCAR").write_bytes(b"".join(lines[: ends[last] + 7] + lines[again_from:]))
    whole = parse_run(shared / FEO / "OUTCAR", steps=True)
    assert (parse_run(tmp_path / "OUTCAR", steps=True).steps.positions_A == whole.steps.positions_A).all()
    for path, n_files in ((tmp_path / "OUTCAR", 1), (tmp_path, 2)):
        run = parse_run(path)
        assert (run.n_ionic_steps, len(run.files), "repeats a stretch" in run.notes[0]) == (28, n_files, True)
        assert (run.free_energy_eV, run.ionic_converged) == (pytest.approx(whole.free_energy_eV), whole.ionic_converged)
