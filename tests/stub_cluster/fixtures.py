"""Import `mongod` and `queue` from here into a conftest.py."""

import os
import shutil
from pathlib import Path

import pytest

from stub_cluster import Mongod, StubQueue


@pytest.fixture(scope="session")
def mongod(need, tmp_path_factory):
    need(shutil.which("mongod"), "mongod on PATH")
    server = Mongod(tmp_path_factory.mktemp("mongod"))
    yield server
    server.kill()


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """A login node: queue commands on PATH, and none of the developer's own FireWorks files in sight."""
    from fireworks import fw_config

    stub = StubQueue(tmp_path / "queue")
    monkeypatch.setenv("PATH", stub.path())
    monkeypatch.setenv("HOME", str(stub.folder))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.delenv("FW_CONFIG_FILE", raising=False)
    monkeypatch.chdir(stub.folder)
    for setting in ("LAUNCHPAD_LOC", "FWORKER_LOC", "QUEUEADAPTER_LOC"):
        monkeypatch.setattr(fw_config, setting, None)
    yield stub
    for job in stub.live:
        stub.cancel(job)
