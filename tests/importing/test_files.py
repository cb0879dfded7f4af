"""Structure files, databases and catsieve's own exports. The energies are EMT's, a toy potential."""

import csv
import json
import shutil
import zipfile
from dataclasses import replace

import ase.db
import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT

import catsieve
from catsieve.commands.decide import exclude
from catsieve.errors import InputError
from catsieve.store import Store

CAMPAIGN = """
system: {kind: clusters, compositions: [Cu11Ni2], modes: [H-atop]}
engine: {kind: ase, calculator: emt, fix_metals: true}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Four jobs, and below them an excluded, a superseded and an unconverged result, and one of another Method."""
    folder = tmp_path_factory.mktemp("source")
    (folder / "campaign.yaml").write_text(CAMPAIGN)
    catsieve.run(folder, max_calculations=4)
    first = replace(next(iter(Store(folder).load().values())), campaign_settings={}, source='C:\\old "runs"\n1')
    low = replace(first, energy_eV=first.energy_eV - 0.3)
    Store(folder).add(
        [
            replace(low, id="excluded"),
            replace(low, id="superseded"),
            replace(low, id="unconverged", status="unconverged", supersedes="superseded"),
            replace(low, id="other", settings={**first.settings, "tags": {"name": 'a\\b "c" Å'}}),
        ]
    )
    exclude(folder, "excluded", because="a slip")
    return folder


@pytest.fixture
def target(tmp_path):
    (tmp_path / "campaign.yaml").write_text(CAMPAIGN)
    return tmp_path


def counting(folder):
    rows = [row for row in catsieve.results(folder) if row.key]
    return {
        row.result: (row.key, round(row.energy_eV, 9), row.method, row.best, row.caveat, row.force_calls)
        for row in rows
    }


@pytest.mark.parametrize("ending", ["csv", "xlsx", "extxyz", "db"])
def test_an_export_comes_back_with_its_methods_and_answers_and_nothing_that_was_set_aside(source, target, ending):
    exported = catsieve.export(source, target / f"all.{ending}").file
    assert catsieve.import_paths(source, [exported], dry_run=True).imported == 0
    assert [catsieve.import_paths(target, [exported]).imported for _ in range(2)] == [5, 0]
    assert counting(target) == counting(source)
    assert catsieve.status(target).spent.calculations == 0
    with pytest.raises(InputError, match="never changed"):
        catsieve.export(target, exported)


def test_a_later_export_adds_geometries_and_takes_back_what_has_been_excluded(source, target):
    source = shutil.copytree(source, target / "source")
    for name in ("a.csv", "a.db", "b.csv"):
        catsieve.import_paths(target, [catsieve.export(source, target / name).file])
    assert len(counting(target)) == len(catsieve.results(target).to_atoms()) == 5
    assert catsieve.import_paths(source, [catsieve.export(target, target / "back.db").file]).imported == 0
    (best,) = [row for row in catsieve.results(source) if row.best]
    exclude(source, best.result, because="another slip")
    assert catsieve.import_paths(target, [catsieve.export(source, target / "a.csv").file]).withdrawn == 1
    assert sorted(counting(target).values()) == sorted(counting(source).values())


def test_an_export_without_records_needs_a_method_and_gives_only_its_labels(source, target):
    with catsieve.export(source, target / "new.csv").file.open(encoding="utf-8-sig", newline="") as file:
        rows = [row[:20] for row in csv.reader(file)]
    with (target / "old.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    with pytest.raises(InputError, match="--method"):
        catsieve.import_paths(target, [target / "old.csv"])
    assert catsieve.import_paths(target, [target / "old.csv"], "campaign").imported == 4


def test_exports_and_atoms_carry_the_true_forces_and_say_what_is_unsettled(source, target, cli):
    source = shutil.copytree(source, target / "source")
    Store(source).add([replace(Store(source).load()["excluded"], id="slip", energy_eV=5.0)])
    assert "not settled" in cli("export", source, "--best", "-o", target / "best.extxyz").out
    catsieve.export(source, target / "best.db", best=True)
    (row,) = [row for row in catsieve.results(source) if row.best]
    assert (row.settled, row.group_state, row.force_calls > 1) == (False, "unconfirmed", True)
    assert "is not confirmed" in row.remark
    assert catsieve.import_paths(target, [target / "best.db"]).imported == 0
    stored = next(ase.db.connect(target / "best.db").select(settled=False)).toatoms(add_additional_information=True)
    for atoms in (row.to_atoms(), ase.io.read(target / "best.extxyz"), stored):
        forces = atoms.get_forces(apply_constraint=False)
        np.testing.assert_allclose(forces, EMT().get_forces(atoms), atol=1e-5)
        assert atoms.info.get("data", atoms.info)["max_force_eV_per_A"] == pytest.approx(
            np.linalg.norm(forces[-1]), abs=1e-6
        )
    listed = cli("list", source, "--json").json["results"][0]
    assert list(listed) == list(catsieve.to_frame(source).columns)
    assert "<table" in catsieve.results(source)._repr_html_()


def users_structures(source):
    """The four relaxed structures and a displaced one, as a user's own script would leave them."""
    frames = [one.structure.to_atoms() for one in Store(source).load().values() if one.campaign_settings]
    frames.append(frames[0].copy())
    frames[-1].positions[-1] += 0.1
    for atoms in frames:
        atoms.calc = EMT()
        atoms.get_forces()
    return frames


@pytest.mark.parametrize("name", ["mine.extxyz", "mine@2.xyz.gz", "mine.db", "mine.traj"])
def test_structures_join_the_campaign_when_told_to_unless_their_forces_deny_it(source, target, name):
    ase.io.write(target / name.replace("@", ""), users_structures(source))
    path = (target / name.replace("@", "")).rename(target / name)
    assert catsieve.import_paths(target, [path], "campaign").imported == 5
    rows = catsieve.results(target)
    assert sorted(row.status for row in rows) == ["done"] * 4 + ["unconverged"]
    best = [(row.key, pytest.approx(row.energy_eV)) for row in rows if row.best]
    assert best == [(row.key, row.energy_eV) for row in catsieve.results(source) if row.best]
    assert all(row.max_force_eV_per_A > 0 for row in rows)


def test_without_a_name_a_method_is_what_the_file_records_and_never_the_campaigns(source, target):
    frames = users_structures(source)
    frames[0].calc = EMT(asap_cutoff=True)
    frames[0].get_forces()
    with ase.db.connect(target / "mine.db") as database:
        for atoms in frames:
            database.write(atoms)
    ase.io.write(target / "mine.extxyz", frames)
    with pytest.raises(InputError, match="--method"):
        catsieve.import_paths(target, [target / "mine.extxyz"])
    catsieve.import_paths(target, [target / "mine.db"])
    rows = catsieve.results(target)
    assert len({row.method for row in rows}) == 2
    assert all(row.not_a_label.startswith("another Method, emt-") for row in rows)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.extxyz", "1\n\nCu 0 0 0\n", "holds no energies"),
        ("a.extxyz", "1\nenergy=nan\nCu 0 0 0\n", "frame 0: 'nan' is no energy"),
        ("a.extxyz", "1\nenergy=1.0\nCu 0 0 0\n2\nenergy=1.0\nCu 0 0 0\n", "cannot be read"),
        ("a.db", "no database", "cannot be read"),
        ("a.db", "", "Empty file"),
    ],
)
def test_a_faulty_file_is_named_and_stores_nothing(target, name, content, said):
    (target / name).write_text(content)
    with pytest.raises(InputError, match=said):
        catsieve.import_paths(target, [target / name], "mine")
    assert ((target / name).read_text(), len(Store(target).load())) == (content, 0)


def test_no_secret_of_the_campaign_or_of_an_old_store_is_exported(source, target):
    (target / "campaign.yaml").write_text(
        CAMPAIGN.replace("fix_metals: true", "fix_metals: true, parameters: {api_key: 'hunter''2-new'}")
        + "# my key is hunter'2-new\n"
    )
    old = next(one for one in Store(source).load().values() if one.campaign_settings)
    settings = {**old.settings, "tags": {**old.settings["tags"], "token": "hunter-old"}}
    old = replace(old, settings=settings, campaign_settings=settings, source="gone")
    Store(target).add([old, replace(old, id="refused", status="failed", reason="401 for hunter-old")])
    files = [catsieve.export(target, target / f"out.{ending}").file.read_bytes() for ending in ("csv", "db", "extxyz")]
    with zipfile.ZipFile(catsieve.export(target, target / "si.zip").file) as archive:
        assert [name for name in archive.namelist() if b"hunter" in archive.read(name)] == []
        assert b"# my key is" in archive.read("campaign.yaml")
        assert json.loads(archive.read("settings.jsonl").splitlines()[0])["settings"]["engine"] == "emt"
    assert not any(b"hunter" in content for content in files)
