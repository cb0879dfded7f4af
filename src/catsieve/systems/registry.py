"""The kinds of System. A new one is a folder beside this file and a line in `KINDS`.

A folder may also bring these modules, which are found by their names:

    commands   `app`, a Typer application whose commands join the program's
    figures    `sections(ledger)`, its part of the report
    table      its own formats of energy tables, as `catsieve.systems.energy_tables` describes

Every module is imported when it is needed, so that `catsieve --help` loads no System's science.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from catsieve.config import Section
    from catsieve.systems.base import System


@dataclass(frozen=True)
class Kind:
    folder: str
    config: str
    """Its section of campaign.yaml, as `module:class` within the folder."""
    system: str
    """What makes the System from that section, as `module:callable` within the folder."""

    def load(self, name: str) -> Any:
        return resolve_name(f"{__package__}.{self.folder}.{name}")

    def part(self, name: str) -> ModuleType | None:
        """One of the optional modules, if the folder has it."""
        module = f"{__package__}.{self.folder}.{name}"
        return import_module(module) if find_spec(module) else None


KINDS = {
    "clusters": Kind("alloys", "config:ClustersConfig", "surfaces:clusters"),
    "surfaces": Kind("alloys", "config:SurfacesConfig", "surfaces:surfaces"),
    "polarons": Kind("polarons", "config:PolaronsConfig", "defects.system:Defects"),
    "ceria": Kind("polarons", "config:CeriaConfig", "ceria.system:Ceria"),
    "structures": Kind("structures", "config:StructuresConfig", "system:load_structures"),
    "python": Kind("custom", "config:CustomConfig", "system:load_system"),
}


def config_classes() -> list[type[Section]]:
    return [kind.load(kind.config) for kind in KINDS.values()]


def build_system(config: Any) -> System:
    """The System that a `system` section describes."""
    kind = KINDS[config.kind]
    return kind.load(kind.system)(config)


def parts(name: str) -> list[ModuleType]:
    """That optional module of each folder that has it."""
    return [module for module in dict.fromkeys(kind.part(name) for kind in KINDS.values()) if module]
