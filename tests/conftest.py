import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

# Small matrices gain nothing from threads, and parallel test workers would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# For the same reason, an MPI rank that waits must give its core up.
os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "1")
# Workers are processes of their own, and import the stand-in calculators from here.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
# No test may reach the developer's own cluster. With an empty file, SLURM's commands do not look for one either.
os.environ["SLURM_CONF"] = os.devnull

import pytest
from hypothesis import settings

# A shell starts background commands with SIGINT ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def need():
    """need(present, what): skip where something is absent, but fail in CI, which must run everything."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CATSIEVE_NO_SKIPS") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def shared(need):
    need(SHARED.is_dir(), "the reference data in ../shared")
    return SHARED


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """cli("status", folder, "--json") runs the program in this process."""
    from catsieve.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["catsieve", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Ran(stopped.value.code or 0, *capsys.readouterr())

    return run
