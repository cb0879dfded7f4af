"""Whether this machine can run a job: VASP's command and the potentials."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.inputs import species_of
from catsieve.engines.vasp.potcars import NO_LIBRARY, find_library, names_in, read_potential
from catsieve.engines.vasp.presets import plan
from catsieve.errors import InputError
from catsieve.records import Recipe

_CONTAINERS = frozenset({"apptainer", "singularity", "shifter", "podman", "podman-hpc", "docker"})


def command_for(config: VaspConfig, recipe: Recipe, cores: int) -> list[str]:
    # The Γ-only program's WAVECAR is of another format, so a job keeps to one program.
    at_gamma = all(plan(config, recipe, stage).kpoints == (1, 1, 1) for stage in recipe.stages)
    key = "gamma_command" if at_gamma and config.gamma_command else "command"
    return [word.replace("{cores}", str(cores)) for word in _found(key, getattr(config, key))]


def check_command(config: VaspConfig) -> None:
    _found("command", config.command)
    _found("gamma_command", config.gamma_command or ())


def _found(key: str, command: Sequence[str]) -> list[str]:
    """The command, if its program is there, and so is the VASP that a launcher such as mpirun is to start."""
    words = [str(Path(word).expanduser()) if word.startswith("~/") else word for word in command]
    # In a container, VASP is where only the container sees it.
    inside = [] if _CONTAINERS & {Path(word).name for word in words} else words[1:][-1:]
    for program in [*words[:1], *(word for word in inside if Path(word).name.startswith("vasp"))]:
        if not shutil.which(program):
            raise InputError(f"engine.{key}: '{program}' is not on PATH. Load VASP's module, or give its full path.")
    return words


def check_potentials(config: VaspConfig, recipe: Recipe | None, folder: Path | None) -> None:
    """Those that the user names, or else all of the recipe's. A folder's own POTCAR may serve in place of a library."""
    stages = {species_of(plan(config, recipe, stage).potentials) for stage in recipe.stages} if recipe else set()
    if folder and stages == {names_in(folder)}:
        return
    library = find_library(config)
    if library is None:
        raise InputError(f"There is no POTCAR library on this machine. {NO_LIBRARY}")
    for name in sorted({name for names in stages for name in names} or config.potentials.values()):
        read_potential(library, name)
