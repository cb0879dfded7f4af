"""Folders as they are found: several stages, stale files, and entries that are no output at all."""

import gzip
import os
import re
import shutil
import tracemalloc

import h5py
import numpy as np
import pytest
from generated_outputs import Made

from catsieve.errors import InputError
from catsieve.parse import parse_run, run_files, stream

OLD, NEW = Made(1, n_steps=5, started="09:00:00"), Made(2, n_steps=3, started="11:00:00")


def fill(folder, **files):
    for name, data in files.items():
        (folder / name.replace("_", ".")).write_bytes(data if isinstance(data, bytes) else data[0])
    return folder


def names(run):
    return {path.name for path in run.files}


def test_names_alone_tell_which_files_count():
    listing = ["INCAR", "POSCAR", "OUTCAR.relax2.gz", "OUTCAR.bak", "vasprun.xml", "WAVECAR", "POSCAR.orig"]
    assert run_files(listing) == ("OUTCAR.relax2.gz", "POSCAR", "vasprun.xml")
    assert run_files(["POSCAR", "INCAR", "OUTCARS", "data.xml"]) == ()
    assert run_files(["OUTCAR_1.XZ", "vasprun_1.xml", "POSCAR"]) == ("OUTCAR_1.XZ", "vasprun_1.xml")


@pytest.mark.parametrize(("outcar", "vasprun", "used"), [(NEW, OLD, "OUTCAR"), (OLD, NEW, "vasprun.xml")])
def test_a_stale_output_is_left_out(tmp_path, outcar, vasprun, used):
    run = parse_run(fill(tmp_path, OUTCAR=outcar.outcar(), vasprun_xml=vasprun.vasprun(), OSZICAR=OLD.oszicar()))
    assert (names(run), run.n_ionic_steps, run.free_energy_eV) == ({used}, 3, NEW.free[-1])
    assert len(run.notes) == 2


@pytest.mark.parametrize("cut", [300, 2500])
def test_a_restart_without_a_step_does_not_inherit_the_old_answer(tmp_path, cut):
    restart = Made(1, n_steps=5, started="11:00:00").outcar()[0][:cut]
    fill(tmp_path, OUTCAR=restart, vasprun_xml=OLD.vasprun(), OSZICAR=OLD.oszicar())
    if cut == 300:
        with pytest.raises(InputError, match="no complete step"):
            parse_run(tmp_path)
    else:
        assert parse_run(tmp_path).energy_sigma0_eV is None


def test_a_half_copied_outcar_lends_nothing_to_later_steps(tmp_path):
    data, complete = OLD.outcar()
    run = parse_run(fill(tmp_path, OUTCAR=data[: complete[1]], vasprun_xml=OLD.vasprun()), steps=True)
    assert (run.n_ionic_steps, run.finished, run.site_moments, run.total_moment) == (5, True, None, None)
    assert np.isnan(run.steps.site_moments[:, 0]).tolist() == [False, False, True, True, True]
    assert parse_run(tmp_path).site_moments is None


def test_an_oszicar_that_is_ahead_gives_no_energy_without_a_geometry(tmp_path):
    data, complete = OLD.outcar()
    assert parse_run(fill(tmp_path, OUTCAR=data[: complete[1]], OSZICAR=OLD.oszicar())).free_energy_eV == OLD.free[1]


@pytest.mark.parametrize(
    ("files", "suffix"),
    [
        ({"OUTCAR_relax1": OLD, "OUTCAR_relax2": NEW}, "relax2"),
        ({"OUTCAR_relax1": OLD, "OUTCAR": NEW}, ""),
        ({"OUTCAR_relax1": OLD, "OUTCAR": OLD, "OUTCAR_relax2": NEW}, "relax2"),
        ({"OUTCAR_relax1": NEW, "OUTCAR": NEW}, ""),
    ],
)
def test_the_latest_stage_is_read_whatever_its_name(tmp_path, files, suffix):
    run = parse_run(fill(tmp_path, **{name: made.outcar() for name, made in files.items()}))
    assert (run.suffix, run.n_ionic_steps, run.free_energy_eV, run.elapsed_s) == (suffix, 3, NEW.free[-1], 900)


def test_settings_never_come_from_the_incar(tmp_path):
    assert parse_run(fill(tmp_path, OUTCAR=NEW.outcar(), INCAR=b"ENCUT = 520\n")).encut == 400


@pytest.mark.parametrize("with_symbols", [True, False])
def test_fixed_atoms_come_from_a_poscar_of_the_same_run(tmp_path, runs, with_symbols):
    source = runs / "h-on-ir-slab"
    shutil.copyfile(source / "OUTCAR.gz", tmp_path / "OUTCAR.gz")
    assert parse_run(tmp_path).fixed is None
    lines = (source / "POSCAR").read_bytes().splitlines(keepends=True)
    lines[5] *= with_symbols
    run, whole = parse_run(fill(tmp_path, POSCAR=b"".join(lines))), parse_run(source)
    assert run.fixed.tolist() == whole.fixed.tolist()
    assert run.max_force_free_atoms == pytest.approx(whole.max_force_free_atoms, abs=1e-5)
    moved = [b"0.123 0.2 0.3 F F F\n" if b"F F F" in line else line for line in lines]
    assert parse_run(fill(tmp_path, POSCAR=b"".join(moved))).fixed is None


@pytest.mark.parametrize("name", ["OUTCAR", "vasprun.xml", "OSZICAR", "vaspout.h5", "OUTCAR.gz", "vaspout.h5.xz"])
@pytest.mark.parametrize("fault", ["empty", "binary", "loop", "dangling", "pipe", "folder"])
def test_a_bad_entry_costs_only_itself(tmp_path, cli, name, fault):
    path = tmp_path / name
    {
        "empty": path.touch,
        "binary": lambda: path.write_bytes(np.random.default_rng(0).bytes(50_000)),
        "loop": lambda: path.symlink_to(name),
        "dangling": lambda: path.symlink_to("gone"),
        "pipe": lambda: os.mkfifo(path),
        "folder": path.mkdir,
    }[fault]()
    for target in (tmp_path, path):
        ran = cli("parse", target)
        assert (ran.code, ran.out) == (2, "")
        assert name in ran.err
    good = {"OUTCAR": NEW.outcar()} if name == "vasprun.xml" else {"vasprun_xml": NEW.vasprun()}
    run = parse_run(fill(tmp_path, **good))
    assert run.free_energy_eV == NEW.free[-1]
    assert name in run.notes[0]


def test_a_file_of_any_name_is_known_by_its_content(tmp_path):
    for data in (NEW.outcar(), NEW.vasprun(), NEW.oszicar()):
        assert parse_run(fill(tmp_path, result=data) / "result").n_ionic_steps == 3


def test_xml_entities_are_refused(tmp_path):
    data = NEW.vasprun()[0].replace(b"<modeling>", b'<!DOCTYPE m [<!ENTITY a "aaaa">]>\n<modeling>&a;')
    with pytest.raises(InputError, match="entities"):
        parse_run(fill(tmp_path, vasprun_xml=data))


def test_an_archive_may_not_expand_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands beyond"):
        parse_run(fill(tmp_path, OUTCAR_gz=gzip.compress(NEW.outcar()[0] + bytes(20 << 20))))


@pytest.mark.parametrize(("name", "write"), [("OUTCAR", Made.outcar), ("vasprun.xml", Made.vasprun)])
@pytest.mark.parametrize("killed", [False, True])
def test_of_appended_runs_the_last_is_read(tmp_path, name, write, killed):
    long = write(Made(3, counts=(30, 40), n_steps=30))[0]
    earlier = write(OLD)[0] + (long[: len(long) // 2] if killed else long)
    data, complete = write(NEW)
    run = parse_run(fill(tmp_path, **{name: earlier + data}), steps=True)
    assert (run.formula, run.finished, run.steps.free_energy_eV.tolist()) == ("Ce2O3", True, NEW.free.tolist())
    assert run.notes == (f"{name} begins with earlier runs",)
    restarted = parse_run(fill(tmp_path, **{name: earlier + data[: complete[0] - 5]}))
    assert (restarted.energy_sigma0_eV, restarted.finished) == (None, False)


def test_a_band_is_read_image_by_image(tmp_path):
    (tmp_path / "01").mkdir()
    image = NEW.outcar()[0].replace(b"total cores\n", b"total cores\n each image running on    4 cores\n")
    run = parse_run(fill(tmp_path / "01", OUTCAR=image))
    assert (run.cores, run.core_hours, run.tags["IMAGES"]) == (4, 1, 4)
    with pytest.raises(InputError, match="nudged elastic band"):
        parse_run(fill(tmp_path, vasprun_xml=NEW.vasprun()))
    fill(tmp_path / "01", OUTCAR=NEW.outcar())
    assert parse_run(tmp_path).n_ionic_steps == 3


def test_a_vasprun_that_two_runs_wrote_into_is_refused(tmp_path):
    (ours, complete), theirs = OLD.vasprun(), NEW.vasprun()[0]
    mixed = ours[: complete[1] - 15] + theirs[theirs.rindex(b" <calculation>") :]
    with pytest.raises(InputError, match="several runs at once"):
        parse_run(fill(tmp_path, vasprun_xml=mixed))


def test_only_titles_and_valences_leave_an_embedded_potcar(tmp_path, content, cli):
    fill(tmp_path, vaspout_h5=content("si-vaspout-gz/vaspout.h5"))
    with h5py.File(tmp_path / "vaspout.h5", "r+") as file:
        file["input/potcar/content"] = np.bytes_(
            " TITEL  = PAW_PBE Si 05Jan2001\n POMASS = 28.085; ZVAL   =    4.000\n LICENSED 0.123456789\n"
        )
    ran = cli("parse", tmp_path, "--json", "--steps")
    assert "LICENSED" not in ran.out
    assert (ran.json["potentials"], ran.json["net_charge"]) == (["PAW_PBE Si 05Jan2001"], 0)
    assert (ran.json["tags"]["GGA"], ran.json["site_moments"]) == ("PE", pytest.approx([0, 0], abs=1e-3))


def test_memory_follows_the_arrays_and_not_the_file(tmp_path):
    data, complete = Made(counts=(16, 33), n_steps=2).outcar()
    padding = b"  band No.  band energies     occupation\n" * 200
    step = padding + data[complete[0] : complete[1]]
    numbered = (re.sub(rb"Iteration +2", b"Iteration %4d" % number, step) for number in range(2, 2001))
    fill(tmp_path, OUTCAR=data[: complete[0]] + b"".join(numbered))
    for steps, limit in ((False, 3e6), (True, 25e6)):
        tracemalloc.start()
        assert parse_run(tmp_path, steps).n_ionic_steps == 2000
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < limit < (tmp_path / "OUTCAR").stat().st_size


def test_an_oszicar_tells_the_convergence_that_a_vaspout_lacks(tmp_path, content):
    fill(tmp_path, vaspout_h5=content("ceo2-111-slab-plus-u/vaspout.h5"))
    assert parse_run(tmp_path).electronic_converged is None
    run = parse_run(fill(tmp_path, OSZICAR=content("ceo2-111-slab-plus-u/OSZICAR")))
    assert (run.electronic_converged, run.total_moment) == (True, 18)
