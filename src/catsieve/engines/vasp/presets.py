"""What a stage will ask of VASP: its preset, then the user's overrides, then what the stage states."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from ase.data import chemical_symbols
from ruamel.yaml import YAML

from catsieve.engines.presets import RAISED_U_EV, RAISED_U_FMAX_EV_PER_A, hubbard_shell, mesh_of
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.tags import IONIC, unmet_need
from catsieve.errors import InputError, nearest
from catsieve.files import TEMPLATES
from catsieve.records import Recipe, Stage

_FOLDER = TEMPLATES / "vasp"
# A user's NSW or IBRION must not turn a static run into a relaxation, or a relaxation's step into MD's time step.
_STEP_TAGS = frozenset({"NSW", "POTIM"})
_RELAXATION_TAGS = IONIC - _STEP_TAGS
_DEFINE_TASK = {"relax": (), "cell": ("ISIF",), "md": ("IBRION", "ISIF")}
# Frequencies from the forces of a looser electronic loop are noise.
_LOOSEST_VIBRATIONS_EDIFF = 1e-6
# The potential with one more f electron in its core than the usual oxidation state of the element's oxide has,
# and the unpaired electrons of that core by Hund's rule.
_FROZEN_CORE = {"Ce": ("Ce_3", 1), "Pr": ("Pr_3", 2), "Tb": ("Tb_3", 6), "Eu": ("Eu_2", 7), "Yb": ("Yb_2", 0)}
_FROZEN_CORE_FMAX_EV_PER_A = 0.05
RAISED = "_held"
"""Ends the name of a potential in a plan, for atoms whose U is raised."""


@dataclass(frozen=True)
class VaspPlan:
    """The inputs of a stage that do not depend on where the atoms are."""

    tags: dict[str, Any]
    kpoints: tuple[int, int, int]
    potentials: tuple[str, ...]
    """By atom, in the recipe's order."""
    hubbard: dict[str, list[float]]
    """[L, U, J] by potential."""
    in_core: tuple[int, ...] = ()
    """The atoms whose potential holds their extra electron."""
    unset: frozenset[str] = frozenset()
    """The tags that are to have VASP's default."""
    ranks: int | None = None
    """That VASP will be started on, where that is known."""


def element_of(potential: str) -> str:
    return potential.partition("_")[0]


@cache
def _read(name: str) -> dict[str, Any]:
    return YAML(typ="safe").load(_FOLDER / f"{name}.yaml")


@cache
def _preset(name: str) -> dict[str, Any]:
    known = {path.stem for path in _FOLDER.glob("*.yaml")} - {"tasks"}
    if name not in known:
        raise InputError(f"There is no VASP preset '{name}'. {nearest(name, known)}")
    own = _read(name)
    base = _preset(own["like"]) if "like" in own else {"tags": {}}
    return base | own | {"tags": base["tags"] | own.get("tags", {})}


def plan(config: VaspConfig, recipe: Recipe, stage: Stage) -> VaspPlan:
    preset = _preset(recipe.preset)
    elements = [chemical_symbols[number] for number in recipe.structure.numbers]
    in_core = tuple(atom for atom in stage.holds_electron if elements[atom] in _FROZEN_CORE)
    ignored = {*preset.get("ignores", ()), *_DEFINE_TASK.get(stage.task, ("IBRION", "ISIF", "NSW"))}
    tags = {
        **preset["tags"],
        **_read("tasks")[stage.task],
        **preset["tasks"].get(stage.task, {}),
        **_campaign_tags(config, preset, stage),
        **_intent_tags(stage, {atom: _FROZEN_CORE[elements[atom]][1] for atom in in_core}),
        **{tag: value for tag, value in config.stage_tags.get(stage.name, {}).items() if tag not in ignored},
        **stage.tags,
    }
    tags = _workable(tags, recipe, stage)
    if "CHGCAR" in config.keep and stage.counts:
        tags["LCHARG"] = True

    usual = {element: config.potentials.get(element, element) for element in elements}
    u_eV = _hubbard_eV(config, preset, hybrid=bool(tags.get("LHFCALC")))
    hubbard = {usual[element]: [hubbard_shell(element), u_eV[element], 0.0] for element in usual if u_eV.get(element)}
    potentials = [usual[element] for element in elements]
    for atom in stage.holds_electron:
        element = elements[atom]
        potentials[atom] = _FROZEN_CORE[element][0] if atom in in_core else usual[element] + RAISED
        if atom not in in_core:
            hubbard[potentials[atom]] = [hubbard_shell(element), u_eV.get(element, 0) + RAISED_U_EV, 0.0]
    # On-site occupancies must be mixed up to twice the highest L that has a U.
    mixing = {"LDAU": True, "LDAUTYPE": 2, "LMAXMIX": 2 * max(L for L, _, _ in hubbard.values())} if hubbard else {}
    if any("CHGCAR" in one.carry for one in recipe.stages):  # which holds them only as far
        mixing["LMAXMIX"] = 2 * max(map(hubbard_shell, usual))

    return VaspPlan(
        {tag: value for tag, value in (mixing | tags).items() if value is not None},
        stage.kpoints
        or (None if "kpoints" in ignored else config.kpoints)
        or mesh_of(preset["kpoints"], recipe.structure),
        tuple(stage.potentials.get(atom, name) for atom, name in enumerate(potentials)),
        hubbard,
        in_core,
        frozenset(tag for tag, value in tags.items() if value is None),
    )


def _campaign_tags(config: VaspConfig, preset: dict[str, Any], stage: Stage) -> dict[str, Any]:
    """Those of `engine.tags` that apply to a stage."""
    ignored = set(preset.get("ignores", ()))
    if stage.task != "relax":
        ignored |= {"ISIF"} if stage.task == "cell" else _RELAXATION_TAGS
    if stage.task not in preset.get("steps_of", ("relax", "cell")):
        ignored |= _STEP_TAGS
    if stage.task == "vibrations" and (config.tags.get("EDIFF") or 1) > _LOOSEST_VIBRATIONS_EDIFF:
        ignored.add("EDIFF")
    return {tag: value for tag, value in config.tags.items() if tag not in ignored}


def _workable(tags: dict[str, Any], recipe: Recipe, stage: Stage) -> dict[str, Any]:
    """Without the tags for output that a later run could not go on from."""
    if stage.task == "md" and (need := unmet_need(tags)):
        raise InputError(f"Stage {stage.name}: {need}")
    tags = {tag: value for tag, value in tags.items() if tag != "LH5"}  # with it VASP writes no WAVECAR or CHGCAR
    if tags.get("NWRITE") in (0, 1) and (stage.task == "md" or (stage.task == "relax" and recipe.starts_magnetic)):
        tags["NWRITE"] = 2  # below that, no step has its site moments
    if stage.tags.get("LHFCALC") and "ALGO" not in stage.tags and "fast" in str(tags.get("ALGO")).lower():
        tags["ALGO"] = "Normal"  # RMM-DIIS is not meant for exact exchange
    return tags


def _hubbard_eV(config: VaspConfig, preset: dict[str, Any], hybrid: bool) -> dict[str, float]:
    """A U stands in for the exact exchange that a hybrid has, and misdescribes the delocalised d band of a metal.

    A hybrid keeps only a U that the user gave beside it, and not one that was meant for the campaign's own functional.
    """
    if not preset.get("takes_u", True) or (hybrid and not config.tags.get("LHFCALC")):
        return {}
    return config.hubbard_eV if hybrid else preset.get("hubbard_eV", {}) | config.hubbard_eV


def carried(stage: Stage) -> tuple[str, ...]:
    """The files that a stage takes over from the one before."""
    return ("WAVECAR", *stage.carry) if stage.reuse_wavefunction else stage.carry


def _intent_tags(stage: Stage, unpaired_in_core: dict[int, int]) -> dict[str, Any]:
    held_fmax_eV_per_A = _FROZEN_CORE_FMAX_EV_PER_A if unpaired_in_core else RAISED_U_FMAX_EV_PER_A
    fmax_eV_per_A = stage.fmax_eV_per_A or (held_fmax_eV_per_A if stage.holds_electron else None)
    stated = {
        "NSW": stage.max_steps if stage.task in ("relax", "cell", "md") else None,
        "EDIFFG": fmax_eV_per_A and -fmax_eV_per_A,
        "POTIM": stage.step_fs,
        "TEBEG": stage.temperature_K,
        "TEEND": stage.temperature_K,
    }
    tags: dict[str, Any] = {tag: value for tag, value in stated.items() if value is not None}
    if stage.total_moment_muB == "free":
        tags["NUPDOWN"] = None
    elif (moment_muB := stage.fixed_moment_muB) is not None:
        seeds_muB = stage.moments_muB
        for atom, unpaired in unpaired_in_core.items():
            moment_muB -= -unpaired if seeds_muB is not None and seeds_muB[atom] < 0 else unpaired
        # VASP takes a negative one for none. With all spins reversed, as MAGMOM then is, the state is the same.
        tags["NUPDOWN"] = abs(int(moment_muB) if float(moment_muB).is_integer() else moment_muB)
    return tags
