"""A job as a FireWorks workflow: one Firework of three Firetasks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fireworks import FiretaskBase, Firework, Workflow, explicit_serialize

from catsieve.flow import job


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


def workflow(folder: Path, spec: Mapping[str, Any] | None = None) -> Workflow:
    """One small workflow for each attempt: a kill can leave a large one locked, which would stop every job."""
    tasks = [task(folder=str(folder.resolve())) for task in (WriteInputs, Calculate, StoreResult)]
    name = job.read_attempt(folder).job.key
    return Workflow([Firework(tasks, spec=dict(spec or {}), name=name)], name=name)


def run_here(folder: Path) -> None:
    """Run a job's Firetasks in this process, with no database."""
    for firework in workflow(folder).fws:
        for task in firework.tasks:
            task.run_task(firework.spec)
