"""Fortran's numbers, and the settings and energies that VASP prints in odd ways."""

from collections import Counter

import numpy as np
import pytest
from generated_outputs import Made
from hypothesis import given, settings
from hypothesis import strategies as st

from catsieve.parse import fortran, parse_run


def read(folder, name, data):
    (folder / name).write_bytes(data)
    return parse_run(folder / name)


@settings(max_examples=200)
@given(
    layout=st.sampled_from([(13, 5), (14, 6), (16, 8), (13, 9), (12, 8), (8, 3)]),
    size=st.sampled_from([0.01, 1, 90, 900, 1e5, 1e7]),
    rows=st.integers(1, 20),
    seed=st.integers(0, 999),
)
def test_tables_equal_the_fields_read_one_by_one(layout, size, rows, seed):
    width, decimals = layout
    values = np.random.default_rng(seed).uniform(-size, size, (3, rows, 3))
    fields = np.char.mod(f"%{width}.{decimals}f", values)
    overflow = np.char.str_len(fields) > width
    printed = np.where(overflow, "*" * width, fields)
    blocks = ["".join("".join(row) + "\n" for row in block).encode() for block in printed]
    found = fortran.tables(blocks, rows, 3)
    expected = np.where(overflow, np.nan, fields.astype(float))
    assert ((found == expected) | np.isnan(found)).all()
    whole_rows = ~overflow.any(axis=2)
    assert np.array_equal(found[whole_rows], expected[whole_rows])


def test_odd_numbers():
    found = fortran.numbers(b"-.302333-128 11.2215-13.7153 0.1D+02 ****** NaN")
    np.testing.assert_equal(found, [-0.302333e-128, 11.2215, -13.7153, 10, np.nan, np.nan])


def test_a_footer_without_a_time_falls_back_on_the_loops(tmp_path):
    run = read(tmp_path, "OUTCAR", Made().outcar()[0].replace(b"900.000", b"N/A"))
    assert (run.finished, run.elapsed_s, run.cores) == (True, 3 * 4, 16)


def test_a_killed_run_is_charged_for_its_unfinished_step(tmp_path):
    data, complete = Made().outcar()
    assert read(tmp_path, "OUTCAR", data[: complete[2] - 5]).elapsed_s == 2 * 4 + 2 * 1.5


def test_touching_fields_of_a_long_cell_and_of_many_atoms(tmp_path):
    made = Made(counts=(2, 1000, 1001), n_steps=1, length_A=120)
    run = read(tmp_path, "OUTCAR", made.outcar()[0])
    assert run.atoms_per_block == made.counts
    assert np.array_equal(run.cell_A, made.cell)
    assert run.start_positions_A == pytest.approx(made.positions[0], abs=1e-7)


def test_an_energy_of_stars_is_no_energy(tmp_path):
    made = Made()
    run = read(tmp_path, "OUTCAR", made.outcar()[0].replace(b"%18.8f" % made.sigma0[-1], b"*" * 18))
    assert (run.n_ionic_steps, run.energy_sigma0_eV) == (3, None)


def test_a_hard_stop_leaves_the_last_loop_unconverged(tmp_path):
    run = read(tmp_path, "OUTCAR", Made().outcar()[0].replace(b"EDIFF is reached", b"hard stop was set"))
    assert (run.stopped, run.electronic_converged, run.ionic_converged) == (True, False, False)


def test_the_work_against_a_set_pressure_is_not_part_of_the_energy(tmp_path):
    made = Made()
    work_eV = 10e8 * 9 * 8 * 9e-30 / 1.602177e-19
    run = read(tmp_path, "vasprun.xml", made.vasprun('<i name="PSTRESS"> 10.0</i>\n', work_eV)[0])
    assert run.energy_sigma0_eV == pytest.approx(made.sigma0[-1], abs=1e-5)
    assert run.tags["IVDW"] == 0


def test_a_relaxation_of_the_cell_needs_a_small_stress_too(tmp_path, content):
    data = content("cu-vasp5-dispersion/vasprun.xml")
    early = data[: data.rindex(b" <calculation>", 0, len(data) // 2 + 8000)] + b"</modeling>\n"
    run = read(tmp_path, "vasprun.xml", early)
    assert (run.finished, run.max_force_free_atoms, run.ionic_converged) == (True, 0, False)


def test_the_echo_of_the_incar_restores_rounded_digits(tmp_path):
    printed = (
        "   ISMEAR =     0;   SIGMA  =   0.00\n LDA+U is selected, type is set to LDAUTYPE =  2\n"
        "   LDAUL =     3   -1\n   LDAUU =   4.3  0.0\n   LDAUJ =   0.0  0.0\n"
    )
    echo = b" INCAR:\n   SIGMA = 0.002 ! small\n   LDAUU = 4.27 0 (eV)\n   ENCUT = 1\n   LSOL = .TRUE.\n   EB_K = 20\n"
    run = read(tmp_path, "OUTCAR", Made().outcar(settings=printed)[0].replace(b" INCAR:\n", echo))
    assert [run.tags[name] for name in ("SIGMA", "ENCUT", "LSOL", "EB_K")] == [0.002, 400, True, 20]
    assert run.hubbard_by_element == {"Ce": (3, 4.27, 0)}


def test_a_loop_that_was_cut_short_is_not_converged(tmp_path):
    data = Made().vasprun()[0]
    assert read(tmp_path, "vasprun.xml", data).electronic_converged
    last = data.rindex(b"  <scstep>")
    cut_short = data[:last] + data[data.index(b"  <structure>", last) :]
    assert read(tmp_path, "vasprun.xml", cut_short).electronic_converged is False


def test_perturbation_theory_keeps_the_ground_states_energy(tmp_path):
    made = Made()
    run = read(tmp_path, "OUTCAR", made.outcar()[0].replace(b"IBRION =      2", b"IBRION =      8"))
    assert (run.n_ionic_steps, run.free_energy_eV, run.ionic_converged) == (1, made.free[0], None)


@pytest.mark.parametrize(("lost", "moment"), [(1, 2), (2, None), (30, None)])
def test_an_oszicar_needs_no_last_line_break(tmp_path, lost, moment):
    run = read(tmp_path, "OSZICAR", Made().oszicar()[0][:-lost])
    assert (run.n_ionic_steps, run.total_moment) == (3, moment)
    assert run.energy_sigma0_eV == pytest.approx(Made().sigma0[-1])


def test_a_static_run_without_forces_is_at_the_starting_geometry(tmp_path):
    for n_steps in (1, 2):
        made = Made(n_steps=n_steps)
        run = read(tmp_path, "OUTCAR", made.outcar()[0].replace(b"TOTAL-FORCE", b""))
        assert run.forces_eV_per_A is None
        assert run.positions_A == (pytest.approx(made.positions[0]) if n_steps == 1 else None)


@pytest.mark.parametrize(("added_eV", "ivdw"), [(0, 0), (-0.002, "unknown")])
def test_the_dispersion_term_of_a_small_molecule_is_seen(tmp_path, added_eV, ivdw):
    assert read(tmp_path, "vasprun.xml", Made().vasprun(added_eV=added_eV)[0]).tags["IVDW"] == ivdw


@pytest.mark.parametrize(
    ("lattice", "mesh"),
    [("hexagonal", (4, 4, 1)), ("hexagonal", (2, 2, 1)), ("hexagonal", (6, 6, 3)), ("fcc", (4, 4, 4))],
)
def test_a_mesh_that_vasp_has_made_symmetric(tmp_path, lattice, mesh):
    cell = {"hexagonal": [[1, 0, 0], [-0.5, 0.75**0.5, 0], [0, 0, 5]], "fcc": 1 - np.eye(3)}[lattice]
    metric = np.linalg.inv(np.dot(cell, np.transpose(cell)))
    matrices = np.indices([3] * 9).reshape(9, -1).T.reshape(-1, 3, 3) - 1
    rotations = matrices[np.isclose(matrices @ metric @ matrices.transpose(0, 2, 1), metric).all(axis=(1, 2))]
    grid = (np.indices(mesh).reshape(3, -1).T + [0 if n % 2 else 0.5 for n in mesh]) / mesh
    weights = Counter(map(tuple, 0.5 - (0.5 - (grid @ rotations).reshape(-1, 3)).round(9) % 1))
    first = tuple(0.5 - (0.5 - grid[0]).round(9) % 1)
    points = sampling(tmp_path, Made(), [(*k, weights[k]) for k in sorted(weights, key=lambda k: k != first)])
    assert (points.mesh, points.gamma_centred) == (mesh, False)


def test_a_hexagonal_mesh_whose_points_lie_on_one_axis(tmp_path):
    made = Made(length_A=25)
    made.cell[1, 1] = 9 * 0.75**0.5
    assert sampling(tmp_path, made, [(0, 0, 0, 1), (0.5, 0, 0, 3)]).mesh == (2, 2, 1)


def sampling(folder, made, points):
    rows = "".join(("%10.6f" * 3 + "%14.6f\n") % point for point in points)
    listing = f" Following reciprocal coordinates:\n Coordinates Weight\n{rows} Dimension of arrays:"
    data = made.outcar()[0].replace(b" Dimension of arrays:", listing.encode())
    return read(folder, "OUTCAR", data.replace(b"NKPTS =      1", b"NKPTS =%7d" % len(points))).kpoints
