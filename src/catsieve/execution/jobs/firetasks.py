"""A job as FireWorks sees it: three Firetasks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fireworks import FiretaskBase, explicit_serialize

from catsieve.execution.jobs import job


@explicit_serialize
class WriteInputs(FiretaskBase):
    required_params = ("folder",)

    def run_task(self, fw_spec: Mapping[str, Any]) -> None:
        job.write_inputs(Path(self["folder"]))


@explicit_serialize
class Calculate(FiretaskBase):
    required_params = ("folder",)

    def run_task(self, fw_spec: Mapping[str, Any]) -> None:
        job.calculate(Path(self["folder"]))


@explicit_serialize
class StoreResult(FiretaskBase):
    required_params = ("folder",)

    def run_task(self, fw_spec: Mapping[str, Any]) -> None:
        job.store_result(Path(self["folder"]))


def tasks(folder: Path) -> list[FiretaskBase]:
    return [task(folder=str(folder.resolve())) for task in (WriteInputs, Calculate, StoreResult)]
