"""Wherever a file is cut, the answer is its last complete step, or that it has none."""

import bz2
import gzip
import lzma
import re
import zlib

import numpy as np
import pytest
from generated_outputs import Made
from hypothesis import given, settings
from hypothesis import strategies as st

from catsieve.errors import InputError
from catsieve.parse import parse_run

# Independent of the reader: the line that completes a step.
CLOSING_LINE = {
    "OUTCAR": rb"energy  without entropy.*\n",
    "vasprun.xml": rb'(?s)<varray name="forces".*?"e_0_energy"[^\n]*\n',
    "OSZICAR": rb" E0= \S+ ",
}
REAL = [
    "feo-plus-u-28-steps/OUTCAR",
    "feo-plus-u-28-steps/vasprun.xml",
    "feo-plus-u-28-steps/OSZICAR",
    "si-relax1-relax2/OUTCAR.relax1",
    "si-nelm-and-nsw-hit/OUTCAR",
    "nio-noncollinear/OUTCAR",
    "ti-md-nwrite0/OUTCAR",
    "organic-mlff-md-vasprun/vasprun.xml",
    "aln-h-vasp46-vasprun/vasprun.xml",
]


def read(path, data, steps=False):
    path.write_bytes(data)
    try:
        return parse_run(path, steps)
    except InputError as error:
        assert "no complete step" in str(error)
        return None


def assert_ends_at(run, whole, n_steps):
    assert (run.n_ionic_steps if run else 0) == n_steps
    if run and not n_steps:
        assert run.energy_sigma0_eV is run.total_moment is run.positions_A is run.electronic_converged is None
    elif run:
        assert run.energy_sigma0_eV == whole.energy_sigma0_eV[n_steps - 1]
        assert run.free_energy_eV == whole.free_energy_eV[n_steps - 1]
        for field in ("positions_A", "forces_eV_per_A", "site_moments", "total_moment"):
            value = getattr(run, field)
            assert value is None or np.array_equal(value, getattr(whole, field)[n_steps - 1])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("OUTCAR", Made.outcar),
        ("OUTCAR", lambda made: made.outcar(forces_last=True)),
        ("vasprun.xml", Made.vasprun),
        ("OSZICAR", Made.oszicar),
    ],
)
def test_every_line_of_a_small_file(tmp_path, name, write):
    data = write(Made(counts=(1, 1), n_steps=2))[0]
    data = re.sub(rb"-{61,}", b"-" * 60, data)
    complete = [line.end() for line in re.finditer(CLOSING_LINE[name], data)]
    whole = read(tmp_path / name, data, steps=True).steps
    # What follows the last line break is dropped first, so the bytes around each break stand for the rest.
    breaks = [match.end() for match in re.finditer(rb"\n", data)]
    cuts = {cut + shift for cut in breaks for shift in (-3, -2, -1, 0, 1)} | set(range(0, len(data), 13))
    for cut in sorted(cuts):
        run = read(tmp_path / name, data[: max(cut, 0)])
        assert_ends_at(run, whole, sum(end <= cut for end in complete))


@settings(max_examples=150)
@given(
    seed=st.integers(0, 99),
    counts=st.lists(st.integers(1, 9), min_size=1, max_size=12).map(tuple),
    kind=st.sampled_from(["OUTCAR", "vasprun.xml", "OSZICAR"]),
    crlf=st.booleans(),
    place=st.integers(0, 10_000),
)
def test_generated_files(tmp_path_factory, seed, counts, kind, crlf, place):
    made = Made(seed, counts, n_steps=4)
    data, complete = {"OUTCAR": made.outcar, "vasprun.xml": made.vasprun, "OSZICAR": made.oszicar}[kind]()
    cut = len(data) * (10_000 - place) // 10_000
    n_steps = sum(end <= cut for end in complete)
    data = data[:cut].replace(b"\n", b"\r\n") if crlf else data[:cut]
    run = read(tmp_path_factory.getbasetemp() / kind, data, steps=True)
    assert (run.n_ionic_steps if run else 0) == n_steps
    if n_steps:
        assert run.steps.energy_sigma0_eV == pytest.approx(made.sigma0[:n_steps], rel=1e-7)
        assert not run.ionic_converged
    if n_steps and kind != "OSZICAR":
        assert run.atoms_per_block == counts
        assert run.electronic_converged
        assert run.steps.positions_A == pytest.approx(made.positions[:n_steps], abs=1e-5)
        assert np.array_equal(run.steps.forces_eV_per_A, made.forces[:n_steps])
    if n_steps and (kind == "OUTCAR" or (kind == "OSZICAR" and b"\n" in data[data.rindex(b" E0=") :])):
        assert run.total_moment == n_steps - 1
    if n_steps and kind == "OUTCAR":
        assert np.array_equal(run.steps.site_moments, made.moments[:n_steps])
        assert run.site_f_moments == pytest.approx(made.moments[n_steps - 1] - 0.1, abs=1e-3)


@pytest.mark.parametrize("name", REAL)
def test_real_files(tmp_path, content, name):
    data = content(name)
    path = tmp_path / name.split("/")[1].removesuffix(".relax1")
    whole = read(path, data, steps=True).steps
    complete = [line.end() for line in re.finditer(CLOSING_LINE[path.name], data)]
    assert len(complete) == len(whole.is_dft)
    near_an_end = st.builds(sum, st.tuples(st.sampled_from(complete), st.integers(-200, 200)))

    @settings(max_examples=60)
    @given(st.integers(0, len(data) - 20) | near_an_end)
    def check(cut):
        assert_ends_at(read(path, data[:cut]), whole, sum(end <= cut for end in complete))

    check()


def test_a_cut_never_leaves_a_force_fields_discarded_estimate(tmp_path, content):
    data = content("ch4-mlff-md/OUTCAR")
    whole = read(tmp_path / "OUTCAR", data, steps=True).steps
    counts = []
    for cut in range(0, len(data), 499):
        run = read(tmp_path / "OUTCAR", data[:cut])
        counts.append(run.n_ionic_steps if run else 0)
        assert_ends_at(run, whole, counts[-1])
    assert counts == sorted(counts)
    assert set(counts) == set(range(11))


@pytest.mark.parametrize(
    ("suffix", "module", "decompressor"),
    [
        (".gz", gzip, lambda: zlib.decompressobj(31)),
        (".bz2", bz2, bz2.BZ2Decompressor),
        (".xz", lzma, lzma.LZMADecompressor),
    ],
)
def test_half_copied_archives(tmp_path, suffix, module, decompressor):
    data, complete = Made(n_steps=6).outcar()
    path = tmp_path / f"OUTCAR{suffix}"
    packed = module.compress(data)
    whole = read(path, packed, steps=True).steps
    for cut in range(0, len(packed), 29):
        available = len(decompressor().decompress(packed[:cut]))
        assert_ends_at(read(path, packed[:cut]), whole, sum(end <= available for end in complete))
    assert read(path, module.compress(data[:5000]) + module.compress(data[5000:])).n_ionic_steps == 6


def test_a_half_copied_vaspout_gives_nothing(tmp_path, content):
    data = content("ir-ceo2-vaspout-only/vaspout.h5")
    for cut in range(0, len(data), 40_001):
        assert read(tmp_path / "vaspout.h5", data[:cut]) is None
