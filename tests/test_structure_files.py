"""Structure files as people save and edit them give the structures that they mean, or a message."""

import gzip

import pytest

from catsieve.errors import InputError
from catsieve.geometry.atoms import read_atoms
from catsieve.geometry.files import frames_in
from catsieve.records import Structure

POSCAR = "{title}\n1.0\n5 0 0\n0 5 0\n0 0 20\n{elements}2 1\nSelective dynamics\nCartesian\n"
POSCAR += "0 0 5 {fixed} {fixed} {fixed}\n2.5 0 5 {fixed} {fixed} {fixed} ! Pt\n0 0 7.5 {free} {free} {free}\n"


def poscar(tmp_path, title="a slab", elements="Pt Cu\n", fixed="F", free="T"):
    (tmp_path / "POSCAR").write_text(POSCAR.format(title=title, elements=elements, fixed=fixed, free=free))
    return tmp_path / "POSCAR"


@pytest.mark.parametrize(("fixed", "free"), [("F", "T"), ("f", "t"), (".FALSE.", ".TRUE."), ("False", ".t.")])
def test_a_poscar_fixes_the_atoms_that_vasp_would(tmp_path, fixed, free):
    slab = read_atoms(poscar(tmp_path, fixed=fixed, free=free), 10)
    assert Structure.from_atoms(slab).fixed.tolist() == [True, True, False]
    assert slab.positions[:, 2].tolist() == [5, 5, 7.5]


def test_elements_are_not_guessed_from_a_sentence(tmp_path):
    assert str(read_atoms(poscar(tmp_path, title="Pt Cu", elements=""), 10).symbols) == "Pt2Cu"
    with pytest.raises(InputError, match="does not name its elements"):
        read_atoms(poscar(tmp_path, title="Cu on Pt", elements=""), 10)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("comment", ["", "7", "a molecule"])
@pytest.mark.parametrize(("start", "gap", "newline"), [("", "\n", "\n"), ("\ufeff\n", " \n\n", "\r\n")])
def test_blank_lines_between_frames_lose_none(tmp_path, start, gap, newline, comment, packed):
    frames = [f" 2\n{comment}\nN 0 0 0\nO 0 0 {bond_A}\n" for bond_A in (1.1, 1.2, 1.3)]
    content = (start + gap.join(frames) + gap).replace("\n", newline).encode()
    path = tmp_path / ("no.xyz.gz" if packed else "no.xyz")
    path.write_bytes(gzip.compress(content) if packed else content)
    assert [atoms.get_distance(0, 1) for atoms in frames_in(path, 1000)] == pytest.approx([1.1, 1.2, 1.3])


def test_a_slab_whose_atoms_are_fixed_in_one_direction_is_refused(tmp_path, cli):
    path = poscar(tmp_path)
    path.write_text(path.read_text().replace("T T T", "F F T"))
    (tmp_path / "campaign.yaml").write_text("system: {kind: surfaces, metals: [Cu, Pt], slab: POSCAR}")
    ran = cli("space", tmp_path)
    assert ran.code == 2 and "Only whole atoms can be fixed" in ran.err
