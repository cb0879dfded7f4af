"""Joining MD segments, and the statistics of a trajectory."""

import gzip
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ase.io import write
from mock_vasp import COMMAND, make_library

from catsieve.errors import InputError
from catsieve.records import Structure
from catsieve.systems.polarons.analysis.md import Episode, Lifetimes, analyse, analyse_md
from catsieve.systems.polarons.analysis.trajectory import Trajectory, read_trajectory
from catsieve.systems.polarons.ceria.sites import standard_sites
from catsieve.systems.polarons.ceria.slabs import slab_of

SLAB = standard_sites(slab_of("100", (2, 2)))["4O"].structure(45)


def trajectory(*stretches, structure=SLAB):
    """Steps of 2 fs, from (how many, {atom: moment})."""
    rows = []
    for steps, moments in stretches:
        row = np.zeros(len(structure.numbers))
        row[list(moments)] = list(moments.values())
        rows += [row] * steps
    return Trajectory(np.array(rows), structure, {"task": "md", "tags": {"POTIM": 2.0}}, [(Path("run"), len(rows))], [])


def test_statistics_of_a_known_trajectory():
    two, three = {0: 0.96, 1: -0.96, 48: 1.0, 20: 0.2}, {0: 0.96, 1: 0.96, 5: 0.7}
    md = analyse(trajectory((10, {2: 1}), (20, two), (15, three), (16, two), (4, three), (45, two)), 0.02)
    assert md.episodes == [
        Episode(2, 20, 40, True),
        Episode(3, 60, 30, False),
        Episode(2, 90, 32, False),
        Episode(3, 122, 8, False),
        Episode(2, 130, 90, True),
    ]
    assert md.lifetimes == [Lifetimes(2, 0.81, 3, 3, 32, 90, True), Lifetimes(3, 0.19, 2, 0, 19, 30, False)]
    assert md.histogram == [(1.9, 0.81), *((round(2 + 0.1 * at, 1), 0) for at in range(6)), (2.6, 0.19)]
    assert md.mean_oxidation_state == pytest.approx(0.81 * 1.92 + 0.19 * 2.62)
    assert [(one.atom, one.share, one.spans_fs) for one in md.holders] == [
        (0, 1, [(20, 220)]),
        (1, 1, [(20, 220)]),
        (2, 0, [(0, 20)]),
    ]
    assert analyse(trajectory((100, two))).equilibration_fs == 20
    assert analyse(trajectory((6000, two))).equilibration_fs == 1000


def test_steps_without_moments_are_unknown_and_deep_polarons_are_named():
    md = analyse(trajectory((5, {0: 1}), (3, {0: np.nan}), (5, {0: 1, 9: 1})), 0)
    assert md.episodes == [Episode(1, 0, 10, True), Episode(1, 16, 10, True)]
    assert [note[:10] for note in md.notes] == ["3 steps ha", "In 5 steps"]
    with pytest.raises(InputError, match=r"unknown.*LORBIT"):
        analyse(trajectory((5, {0: np.nan})))
    with pytest.raises(InputError, match="does not fit"):
        analyse(trajectory((5, {0: 1})), 1)


@pytest.mark.parametrize("facet", ["100", "111", "110"])
def test_the_upper_layers_are_found_upside_down_and_wrapped(facet):
    site = next(iter(standard_sites(slab_of(facet, (3, 3))).values()))
    atoms = site.structure(45).to_atoms()
    atoms.positions[[4, 5, 12], 2] += (1.2, -0.6, 0.6)  # a hot surface
    atoms = atoms[::-1]
    atoms.positions[:, 2] = 7 - atoms.positions[:, 2]
    atoms.wrap()
    structure = Structure.from_atoms(atoms)
    structure = replace(structure, cell_A=structure.cell_A[[2, 0, 1]])
    md = analyse(trajectory((2, dict.fromkeys(range(len(atoms)), 1)), structure=structure))
    assert {len(atoms) - 1 - one.atom: one.layer for one in md.holders} == {
        ce: "surface" if ce < 9 else "subsurface" for ce in range(18)
    }


@pytest.mark.parametrize("name", ["feo-plus-u-28-steps", "h-on-ir-slab"])
def test_moments_agree_with_the_text_of_real_runs(shared, name):
    (outcar,) = (shared / "vasp-runs" / name).glob("OUTCAR*")
    text = (gzip.open if outcar.suffix == ".gz" else open)(outcar, "rt").read()
    tables = [block.split("\n---")[1].splitlines()[1:] for block in text.split("magnetization (x)")[1:]]
    printed = [[float(line.split()[-1]) for line in table if line.strip()] for table in tables]
    steps = len(re.findall("FREE ENERGIE OF THE ION", text))
    assert len(printed) == steps + 1 > 2
    assert read_trajectory([outcar.parent]).moments_muB.tolist() == printed[:steps]
    with pytest.raises(InputError, match="not an MD run"):
        analyse_md(outcar.parent)


def test_a_real_md_run_of_something_else_is_refused(shared):
    with pytest.raises(InputError, match="has no Ce"):
        analyse_md(shared / "vasp-runs/h2o-md")


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    """Runs as a user chains them. `again` is a run from step 6 of `seg1`, as after a kill."""
    root = tmp_path_factory.mktemp("by_hand")
    library = Path(make_library(root), "POT_GGA_PAW_PBE_54")

    def segment(name, start, steps, step_fs=1):
        (folder := root / name).mkdir(parents=True)
        shutil.copy(root / start / "CONTCAR", folder / "POSCAR") if start else write(folder / "POSCAR", SLAB.to_atoms())
        tags = f"IBRION=0 MDALGO=2 SMASS=0 TEBEG=600 ENCUT=400 ISPIN=2 LORBIT=11 POTIM={step_fs} NSW={steps}".split()
        (folder / "INCAR").write_text("\n".join([*tags, "MAGMOM = 3*1 46*0\n"]))
        (folder / "KPOINTS").write_text("\n0\nGamma\n1 1 1\n")
        (folder / "POTCAR").write_text("".join((library / f"POTCAR.{one}").read_text() for one in ("Ce", "O", "Rh")))
        subprocess.run(COMMAND, cwd=folder, check=True, capture_output=True)

    segment("run/seg1", None, 10)
    segment("run/seg2", "run/seg1", 10)
    segment("run/seg10", "run/seg2", 5)
    segment("short", None, 6)
    segment("again", "short", 8)
    segment("slower", "run/seg1", 3, step_fs=2)
    return root


def test_segments_are_joined_in_the_order_of_time(by_hand):
    folders = sorted((by_hand / "run").iterdir())
    for named in ([by_hand / "run"], folders, [*folders, folders[0]]):
        assert [(path.name, steps) for path, steps in analyse_md(named).segments] == [
            ("seg1", 10),
            ("seg2", 10),
            ("seg10", 5),
        ]


def test_steps_that_were_run_twice_count_once(by_hand):
    md = analyse_md([by_hand / "run/seg1", by_hand / "again"])
    assert md.steps == 14
    assert "last 4 steps" in md.notes[0]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["run/seg1", "run/seg10"], "does not go on from"),
        (["run/seg1", "slower"], "POTIM 2.0, not 1.0"),
        (["run/seg1", "nowhere"], "There is no"),
        (["POT_GGA_PAW_PBE_54"], "no MD run"),
        (["run/seg1/vasprun.xml"], "no site moments"),
        (["run/seg1/OSZICAR"], "needs an OUTCAR"),
    ],
)
def test_what_is_not_one_run_is_refused(by_hand, cli, names, message):
    ran = cli("md", *(by_hand / name for name in names))
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_the_command(by_hand, cli, tmp_path):
    found = cli("md", by_hand / "run", "--json", "--equilibration", 0.005, "--report", tmp_path / "md.html").json
    assert (found["metal"], found["steps"], found["equilibration_fs"]) == ("Rh", 25, 5)
    assert found["oxidation_state"] == pytest.approx([2.91] * 25)
    assert "synthetic" in (tmp_path / "md/md-trace.csv").read_text()
    assert "at least 23" in cli("md", by_hand / "run").out
