"""Fortran's numbers, and the settings and energies that VASP prints in odd ways."""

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
