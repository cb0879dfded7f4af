import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from mock_vasp import COMMAND, make_library

from catsieve.engines.vasp.config import VaspConfig
from catsieve.records import Attempt, Job


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return make_library(tmp_path_factory.mktemp("library"))


@dataclass
class Bench:
    """Runs attempts through the mock, each in a folder of its own."""

    root: Path
    monkeypatch: pytest.MonkeyPatch
    config: dict
    attempts: list = field(default_factory=list)

    @property
    def engine(self):
        return VaspConfig.model_validate(self.config).build()

    @property
    def folder(self):
        return self.root / str(len(self.attempts))

    @property
    def starts(self):
        """What the mock was given, each time that it started."""
        return [json.loads(line) for line in (self.root / "log").read_text().splitlines()]

    def mock(self, *faults, **variables):
        self.monkeypatch.setenv("MOCK_VASP_FAULTS", json.dumps(faults, default=str))
        for name, value in variables.items():
            self.monkeypatch.setenv(f"MOCK_VASP_{name.upper()}", str(value))

    def claim(self, recipe, go_on=False, seconds=600):
        previous = f"../{len(self.attempts)}" if go_on else ""
        settings = self.engine.settings(recipe)
        attempt = Attempt(
            "id", Job("key"), recipe, self.config, settings, cores=4, walltime_hours=seconds / 3600, previous=previous
        )
        self.attempts.append(attempt)
        self.folder.mkdir()
        (self.folder / "job.json").write_text(json.dumps({"previous": previous}))
        return attempt

    def write(self, recipe, **options):
        attempt = self.claim(recipe, **options)
        self.engine.write(self.folder, attempt)
        return self.folder

    def run(self, recipe, **options):
        self.engine.run(self.write(recipe, **options), self.attempts[-1])
        return self.read()

    def read(self):
        return self.engine.read(self.folder, self.attempts[-1])


@pytest.fixture
def bench(tmp_path, monkeypatch, library):
    monkeypatch.setenv("MOCK_VASP_LOG", str(tmp_path / "log"))
    return Bench(tmp_path, monkeypatch, {"kind": "vasp", "command": COMMAND, "potcar_library": library})
