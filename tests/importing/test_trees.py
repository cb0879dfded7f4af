import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from archive import disguised, old_run

from catsieve.commands.importing import import_paths, trees
from catsieve.commands.init import init
from catsieve.commands.listing import rejections, results
from catsieve.commands.status import status
from catsieve.records import Job

KEY = "ico13_Cu7Ni6_1000101011010_COOH-bridge_4-9"
OTHER = "ico13_Cu7Ni6_1000101011010_COOH-atop_9"


@pytest.fixture
def campaign(tmp_path):
    return init(tmp_path / "campaign", "cuni13")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").mkdir()
    return tmp_path / "old"


def counts(done):
    return done.imported, done.skipped, done.rejected


def snapshot(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in [folder, *folder.rglob("*")]}


def by_folder(campaign):
    return {row.source.rpartition("/")[2]: row for row in results(campaign.folder)}


def test_a_mixed_archive_gives_labels_and_a_reason_for_everything_else(campaign, old, cli):
    recipe, other = campaign.system.recipe(Job(KEY)), campaign.system.recipe(Job(OTHER))
    old_run(old / "good", disguised(recipe, 0))
    incar = old_run(old / "deep/down/low-cutoff", recipe, ENCUT=300) / "INCAR"
    shutil.copy(old / "good/INCAR", incar)
    old_run(old / "killed", other, {"do": "kill", "after": 2})
    old_run(old / "unconverged", other, {"do": "ionic"}, NSW=4)
    old_run(old / "no-step", other, {"do": "kill"})
    for name, content in {"empty": b"", "binary": bytes(range(256)) * 9}.items():
        (old / name).mkdir()
        (old / name / "OUTCAR").write_bytes(content)
    (old / "never-run").mkdir()
    shutil.copy(incar, old / "never-run")
    (old / "deep/loop").symlink_to(old)
    (old / "knot").symlink_to(old / "knot")
    before = snapshot(old)

    preview = cli("import", campaign.folder, old, "--dry-run", "--json").json
    assert [path.name for path in campaign.folder.iterdir()] == ["campaign.yaml"]
    done = cli("import", campaign.folder, old, "--json").json
    assert done == preview | {"dry_run": False}
    assert (done["imported"], done["skipped"], done["rejected"]) == (4, 0, 6)
    assert snapshot(old) == before

    rows = by_folder(campaign)
    assert (rows["good"].key, rows["good"].best) == (KEY, True)
    assert "cutoff 300.0, not 450.0" in rows["low-cutoff"].not_a_label
    assert [(rows[name].status, rows[name].energy_eV) for name in ("killed", "unconverged")] == [
        ("unfinished", None),
        ("unconverged", None),
    ]
    summary = status(campaign.folder)
    assert (sum(group.labels for group in summary.groups), summary.spent.calculations) == (1, 0)
    assert [method.differences for method in summary.methods] == ["", "cutoff 300.0, not 450.0"]
    listed = cli("list", campaign.folder, "--unused").out
    names = "low-cutoff killed unconverged no-step empty binary never-run loop knot".split()  # noqa: SIM905
    assert {line.split("\t")[0].rpartition("/")[2] for line in listed.splitlines()[1:]} == set(names)


def test_the_summary_says_what_differs_however_many_folders_are_rejected(campaign, old, cli):
    old_run(old / "cluster", campaign.system.recipe(Job(KEY)), ENCUT=400)
    for cutoff_eV in (350, 450):
        old_run(
            old / f"gas-{cutoff_eV}", campaign.system.recipe(Job("gas_CO2", "reference")), ENCUT=cutoff_eV, SIGMA=0.01
        )
    for number in range(25):
        (old / str(number)).mkdir()
        (old / str(number) / "INCAR").touch()
    said = cli("import", campaign.folder, old).out
    assert "cutoff 400.0, not 450.0" in said
    rows = by_folder(campaign)
    assert rows["gas-450"].not_a_label.startswith("an imported reference")
    assert rows["gas-350"].not_a_label.partition(": ")[2] == "cutoff 350.0, not 450.0"


def test_a_label_with_a_looser_criterion_is_pointed_out(campaign, old):
    for name, key, limit in (("tight", KEY, -0.01), ("loose", OTHER, -0.5)):
        old_run(old / name, campaign.system.recipe(Job(key)), EDIFFG=limit)
    import_paths(campaign.folder, [old])
    (note,) = [note for note in status(campaign.folder).notes if "looser" in note]
    assert note.startswith("1 labels above their group's best met a looser force criterion")
    assert str(old / "loose") in note


def test_names_that_are_not_utf8(campaign, old, cli):
    run = old_run(old / "a", campaign.system.recipe(Job(KEY))).rename(old / os.fsdecode(b"caf\xe9\tb"))
    (run / "next").mkdir()
    (run / "next/INCAR").touch()
    assert cli("import", campaign.folder, old, "--dry-run", "--json").json["imported"] == 1
    assert cli("import", campaign.folder, old, "--json").json["rejected"] == 1
    assert len(cli("list", campaign.folder, "--json").json["rejected"]) == 1
    assert [line.count("\t") for line in cli("list", campaign.folder).out.splitlines()] == [4, 4, 4]


def test_a_second_import_or_a_packed_copy_adds_nothing(campaign, old, tmp_path, monkeypatch):
    old_run(old / "a", campaign.system.recipe(Job(KEY)))
    assert counts(import_paths(campaign.folder, [old])) == (1, 0, 0)
    (copy := tmp_path / "copy").mkdir()
    for path in (old / "a").glob("[A-Za-z]*"):
        (copy / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert counts(import_paths(campaign.folder, [copy])) == (0, 1, 0)
    monkeypatch.setattr(trees, "parse_run", None)
    assert counts(import_paths(campaign.folder, [old, copy])) == (0, 2, 0)


def test_a_run_that_has_since_finished_supersedes_its_earlier_result(campaign, old):
    recipe = campaign.system.recipe(Job(KEY))
    for fault, expected in [({"do": "kill"}, (0, 0, 1)), ({"do": "kill", "after": 1}, (1, 0, 0)), (None, (1, 0, 0))]:
        old_run(old / "a", recipe, *filter(None, [fault]))
        assert counts(import_paths(campaign.folder, [old])) == expected
    assert [row.not_a_label[:10] for row in results(campaign.folder)] == ["superseded", ""]
    assert rejections(campaign.folder) == []


def test_the_first_of_two_relaxations_is_no_label(campaign, old):
    folder = old_run(old / "a", campaign.system.recipe(Job(KEY)))
    for name in ("OUTCAR", "vasprun.xml", "OSZICAR"):
        (folder / name).rename(folder / f"{name}.relax1")
    import_paths(campaign.folder, [old])
    assert "relax1" in by_folder(campaign)["a"].not_a_label


def test_the_first_stage_of_a_polaron_job_is_no_label(tmp_path, old):
    campaign = init(tmp_path / "ceria", "ceria")
    old_run(old / "seed", campaign.system.recipe(Job("Pt_4O_100-3x3_Ce0.2_m0")))
    assert import_paths(campaign.folder, [old]).imported == 1
    assert by_folder(campaign)["seed"].not_a_label


def test_an_interrupted_import_keeps_what_it_had_read(campaign, old):
    for key in (KEY, OTHER):
        old_run(old / key, campaign.system.recipe(Job(key)))

    def interrupt(task, done, total):
        if (task, done) == ("Reading runs", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_paths(campaign.folder, [old], progress=interrupt)
    assert counts(import_paths(campaign.folder, [old])) == (1, 1, 0)


def test_real_runs_of_no_system_are_kept_and_exported(campaign, shared, cli, tmp_path):
    expected = json.loads((shared / "vasp-runs/expected.json").read_text())
    done = import_paths(campaign.folder, [shared / "vasp-runs"])
    rows = by_folder(campaign)
    assert rows.keys() | {one.source.rpartition("/")[2] for one in done.rejections} == expected.keys()
    assert [one.reason for one in done.rejections] == ["no complete step"]
    for name, row in rows.items():
        right = expected[name]
        assert row.not_a_label
        assert row.formula == right["formula"]
        if right["finished"] and right["electronic_converged"] and right["ionic_converged"]:
            assert row.energy_eV == pytest.approx(right["energy_sigma0_eV"], abs=1e-5), name
        if not right["finished"] or False in (right["electronic_converged"], right["ionic_converged"]):
            assert row.energy_eV is None, name
    for ending in ("extxyz", "db"):
        assert cli("export", campaign.folder, "-o", tmp_path / f"all.{ending}", "--json").json["results"] == len(rows)
    stored = b"".join(path.read_bytes() for path in campaign.folder.glob("results/*"))
    assert not any(word in stored for word in (b"VRHFIN", b"PSCTR", b"End of Dataset"))


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 1, 0)])
def test_one_run_by_several_routes_is_one_result_that_knows_all(campaign, old, order, together):
    run = old_run(old / "run", campaign.system.recipe(Job(KEY)))
    routes = [run, shutil.copy(run / "OUTCAR", old / "kept.outcar"), shutil.copy(run / "vasprun.xml", old / "kept.xml")]
    routes = [routes[index] for index in order]
    for batch in [routes] if together else [[route] for route in routes]:
        import_paths(campaign.folder, batch)
    assert import_paths(campaign.folder, routes).imported == 0
    rows = results(campaign.folder)
    (row,) = rows if together else [row for row in rows if not row.not_a_label.startswith("superseded")]
    assert (row.key, row.best, row.total_moment_muB is not None) == (KEY, True, True)
    assert row.max_force_eV_per_A < 0.1


def test_real_outputs_alone_add_nothing_to_their_folders(campaign, shared):
    import_paths(campaign.folder, [shared / "vasp-runs/feo-plus-u-28-steps", shared / "vasp-runs/h-on-ir-slab"])
    alone = [*shared.glob("vasp-runs/feo-plus-u-28-steps/[Ov][Ua]*"), *shared.glob("vasp-runs/h-on-ir-slab/OUTCAR*")]
    assert counts(import_paths(campaign.folder, alone)) == (0, 3, 0)


def test_every_output_of_a_folder_is_taken_or_named(campaign, old):
    (flat := old / "flat").mkdir()
    for number, key in enumerate((KEY, OTHER), 1):
        run = old_run(campaign.folder / key, campaign.system.recipe(Job(key)))
        shutil.copy(run / "OUTCAR", flat / f"OUTCAR_{number}")
        shutil.copy(run / "POSCAR", flat / f"POSCAR_{number}")
    assert counts(import_paths(campaign.folder, [old])) == (2, 0, 0)
    assert {name: row.key for name, row in by_folder(campaign).items()} == {"OUTCAR_1": KEY, "OUTCAR_2": OTHER}
    shutil.copy(flat / "OUTCAR_1", run / "OUTCAR.bak")
    assert [one.reason[:26] for one in import_paths(campaign.folder, [run]).notices] == ["OUTCAR.bak was passed over"]


def test_outputs_under_other_names_are_taken_and_archives_are_named(campaign, old, shared):
    for name in ("OUTCAR", "vasprun.xml"):  # of which only the first names its dispersion correction
        shutil.copy(shared / f"vasp-runs/cu-vasp5-dispersion/{name}.gz", old / f"Cu {name} (2).gz")
    (old / "read_outcar.py").write_text("print('no output')")
    for name in ("runs.tar.gz", "error.1.tar.gz"):
        (old / name).write_bytes(gzip.compress(b""))
    done = import_paths(campaign.folder, [old, shared / "vasp-runs/cu-vasp5-dispersion"])
    assert (done.imported, [Path(one.source).name for one in done.rejections]) == (1, ["runs.tar.gz"])


def test_outputs_beside_a_folders_own_are_named_when_they_appear_and_when_that_is_rejected(campaign, old):
    run = old_run(old / "a", campaign.system.recipe(Job(KEY)))
    import_paths(campaign.folder, [old])
    for name in ("OUTCAR_2", "OUTCAR copy"):
        shutil.copy(run / "OUTCAR", run / name)
    notices = import_paths(campaign.folder, [old]).notices
    assert [one.reason.partition(" was")[0] for one in notices] == ["OUTCAR_2", "OUTCAR copy"]
    for name in ("OUTCAR", "vasprun.xml"):
        (run / name).write_text("")
    assert "OUTCAR_2 was passed over" in import_paths(campaign.folder, [old]).rejections[0].reason


def test_a_copy_of_the_first_relaxation_is_no_label_either(campaign, old):
    folder = old_run(old / "a", campaign.system.recipe(Job(KEY)))
    shutil.copy(folder / "OUTCAR", folder / "OUTCAR.relax1")
    import_paths(campaign.folder, [old])
    assert "relax1" in by_folder(campaign)["a"].not_a_label


def test_ctrl_c_while_the_workers_start_ends_an_import_quietly(campaign, old):
    for number in range(trees.PARALLEL_FROM):
        (old / str(number)).mkdir()
        (old / str(number) / "OUTCAR").write_text("no output")
    command = [sys.executable, "-m", "catsieve", "import", campaign.folder, old]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as program:
        deadline_s = time.monotonic() + 120
        while program.poll() is None and time.monotonic() < deadline_s:
            if len(psutil.Process(program.pid).children()) > 2:
                time.sleep(0.2)
                os.killpg(program.pid, signal.SIGINT)
                break
            time.sleep(0.02)
        said = program.communicate(timeout=120)[1]
    assert "Traceback" not in said
    assert "Warning" not in said
    assert program.returncode in (0, 130)


def test_logs_of_gpaw_and_espresso_are_found_by_their_banners(campaign, old):
    """Real runs of GPAW 25.7 and pw.x, with the paths in them changed. The energies are those that the logs print."""
    logs = shutil.copytree(Path(__file__).with_name("logs"), old / "logs")
    (logs / "slurm-1.out").write_text("nothing of interest")
    assert counts(import_paths(campaign.folder, [old])) == (2, 0, 0)
    rows = by_folder(campaign)
    assert rows["H2-gpaw.txt.gz"].energy_eV == pytest.approx(-5.752268, abs=1e-6)
    assert rows["OH-espresso.out.gz"].energy_eV == pytest.approx(-41.96059818 * 13.605693, abs=1e-3)
    assert [row.method.partition("-")[0] for row in rows.values()] == ["gpaw", "espresso"]
    assert rows["H2-gpaw.txt.gz"].max_force_eV_per_A < 0.05
    # By its ending alone this would be a table.
    (old / "H2.txt").write_bytes(gzip.decompress((logs / "H2-gpaw.txt.gz").read_bytes()))
    assert counts(import_paths(campaign.folder, [old / "H2.txt"])) == (0, 1, 0)
