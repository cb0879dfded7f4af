"""Whether this machine can run a job: VASP's command and the potentials."""

from collections.abc import Sequence
from pathlib import Path

from catsieve.engines.programs import found_command
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.inputs import potcar_names
from catsieve.engines.vasp.parallel import ranks_of
from catsieve.engines.vasp.potcars import NO_LIBRARY, find_library, names_in, read_potential
from catsieve.engines.vasp.presets import plan
from catsieve.errors import InputError
from catsieve.records import Recipe


def is_gamma_only(config: VaspConfig, recipe: Recipe) -> bool:
    """Whether the Γ-only program runs a job. Its WAVECAR is of another format, so a job keeps to one program."""
    return bool(config.gamma_command) and all(plan(config, recipe, one).kpoints == (1, 1, 1) for one in recipe.stages)


def command_for(config: VaspConfig, recipe: Recipe, ranks: int) -> list[str]:
    key = "gamma_command" if is_gamma_only(config, recipe) else "command"
    return found_command(key, getattr(config, key), "VASP", ranks)


def ranks_for(config: VaspConfig, recipe: Recipe, allotted: int) -> int | None:
    return ranks_of((is_gamma_only(config, recipe) and config.gamma_command) or config.command, allotted)


def check_command(config: VaspConfig) -> str:
    found_command("command", config.command, "VASP")
    found_command("gamma_command", config.gamma_command or (), "VASP")
    return f"`{' '.join(config.command)}` is on PATH; it was not started"


def check_potentials(config: VaspConfig, recipes: Sequence[Recipe], folder: Path | None) -> str:
    """Those of the recipes, or else those that the user names. A folder's own POTCAR may serve as a library."""
    stages = {potcar_names(plan(config, recipe, stage).potentials) for recipe in recipes for stage in recipe.stages}
    if folder and stages == {names_in(folder)}:
        return "the folder has its POTCAR"
    library = find_library(config)
    if library is None:
        raise InputError(f"There is no POTCAR library on this machine. {NO_LIBRARY}")
    needed = sorted({name for names in stages for name in names} or config.potentials.values())
    for name in needed:
        read_potential(library, name)
    return f"the library has the potentials {', '.join(needed)}" if needed else "there is a library"
