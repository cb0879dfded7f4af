"""campaign.yaml, and the folder that it stands in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from catsieve.campaign.launchers import LauncherConfig, LocalConfig
from catsieve.campaign.search import SearchConfig
from catsieve.config import Section, default_kind, load_yaml
from catsieve.engines.ase.config import AseConfig
from catsieve.engines.base import Engine
from catsieve.engines.espresso.config import EspressoConfig
from catsieve.engines.gpaw.config import GpawConfig
from catsieve.engines.vasp.config import VaspConfig
from catsieve.errors import InputError
from catsieve.method import Method, method_of
from catsieve.records import Job, Recipe, Settings
from catsieve.store import Store
from catsieve.systems.base import System
from catsieve.systems.registry import build_system, config_classes

FILE_NAME = "campaign.yaml"
_ENOUGH_FOR_EVERY_STAGE = 300
EngineConfig = Annotated[AseConfig | VaspConfig | GpawConfig | EspressoConfig, Field(discriminator="kind")]
if TYPE_CHECKING:
    SystemConfig = Any
else:
    SystemConfig = Annotated[reduce(or_, config_classes()), Field(discriminator="kind")]


class Budget(Section):
    """Limits on everything that the campaign has submitted. Imported results cost nothing."""

    calculations: int | None = Field(default=None, ge=0)
    core_hours: float | None = Field(default=None, ge=0)


class CampaignConfig(Section):
    system: SystemConfig
    engine: Annotated[EngineConfig, default_kind(AseConfig)] = AseConfig()
    launcher: Annotated[LauncherConfig, default_kind(LocalConfig)] = LocalConfig()
    budget: Budget = Budget()
    search: SearchConfig = SearchConfig()
    references: tuple[str, ...] = ()
    """Imported results that may serve as references, each by its id or its source as `catsieve list` shows them."""


@dataclass(frozen=True)
class Campaign:
    folder: Path
    config: CampaignConfig

    @cached_property
    def system(self) -> System:
        try:
            return build_system(self.config.system)
        except InputError as error:
            raise InputError(f"{self.folder / FILE_NAME}, system: {error}") from None

    @cached_property
    def engine(self) -> Engine:
        return self.config.engine.build()

    @cached_property
    def store(self) -> Store:
        return Store(self.folder / "results")

    @cached_property
    def examples(self) -> list[Recipe]:
        """Search jobs that together hold every element of the space."""
        return [self.system.recipe(Job(key)) for key in self.system.examples()]

    @cached_property
    def settings(self) -> Settings:
        """The settings of a search job, with the potentials and U of every element in the space."""
        planned = [self.engine.settings(recipe) for recipe in self.examples]
        try:
            self.config.engine.check_against(self.examples[0], self._some_recipes())
        except InputError as error:
            raise InputError(f"{self.folder / FILE_NAME}, {error}") from None
        merged = planned[0].copy()
        if "potentials" in merged:
            merged["potentials"] = {element: title for one in planned for element, title in one["potentials"].items()}
        if "hubbard" in merged:
            merged["hubbard"] = {element: values for one in planned for element, values in one["hubbard"].items()}
        return merged

    def _some_recipes(self) -> Iterator[Recipe]:
        yield from self.examples
        with suppress(InputError):  # too many to list
            for candidate in islice(self.system.candidates(), _ENOUGH_FOR_EVERY_STAGE):
                yield self.system.recipe(Job(candidate.key))

    @cached_property
    def method(self) -> Method:
        """The one Method whose energies are this campaign's answer."""
        return method_of(self.settings)


def folder_of(path: Path | str) -> Path:
    """A campaign may be named by its folder or by its file."""
    folder = Path(path).parent if Path(path).name == FILE_NAME else Path(path)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the campaign's folder.")
    if re.search("[\ud800-\udfff]", str(folder.absolute())):
        raise InputError(
            f"The path {folder.absolute()} is not UTF-8, so no page or JSON can hold it. Rename the folder."
        )
    return folder


def open_campaign(folder: Path | str) -> Campaign:
    """Read and validate the campaign in a folder."""
    folder = folder_of(folder)
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"There is no {FILE_NAME} in {folder}. Make one with: catsieve init {folder}")
    return Campaign(folder.resolve(), load_yaml(folder / FILE_NAME, CampaignConfig))
