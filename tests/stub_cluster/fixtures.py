"""Import these into a conftest.py. `slurm` and `pbs` need `login` beside them."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from stub_cluster import LoginNode, Mongod
from stub_cluster.pbs import Pbs
from stub_cluster.slurm import NEEDED, Slurm, is_possible


@pytest.fixture(scope="session")
def mongod(need, tmp_path_factory):
    need(shutil.which("mongod"), "mongod on PATH")
    server = Mongod(tmp_path_factory.mktemp("mongod"))
    yield server
    server.kill()


@pytest.fixture
def login(tmp_path_factory, monkeypatch):
    """A login node, with none of the developer's own FireWorks files in sight."""
    from fireworks import fw_config

    node = LoginNode(tmp_path_factory.mktemp("login"))  # a short path, as SLURM keeps sockets under it
    monkeypatch.setenv("PATH", node.path)
    monkeypatch.setenv("HOME", str(node.folder))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.delenv("FW_CONFIG_FILE", raising=False)
    monkeypatch.chdir(node.folder)
    for setting in ("LAUNCHPAD_LOC", "FWORKER_LOC", "QUEUEADAPTER_LOC"):
        monkeypatch.setattr(fw_config, setting, None)
    return node


@pytest.fixture
def slurm(need, login):
    need(is_possible(), NEEDED)
    with closing(Slurm(login)) as queue:
        yield queue


@pytest.fixture
def pbs(login):
    queue = Pbs(login.folder / "pbs").install(login)
    yield queue
    for job in queue.live:
        queue.cancel(job)
