import json
import os
import time
import uuid
from dataclasses import replace

import mock_vasp
import pytest
from stub_cluster.fixtures import login, mongod, pbs, slurm  # noqa: F401
from toy import write_campaign

from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.runs import in_flight
from catsieve.commands.run import run
from catsieve.execution.jobs import heartbeat, job
from catsieve.execution.jobs.processes import Process


class Site:
    """A toy campaign, with a database of its own or with none. Its jobs stay pending until a test starts them."""

    def __init__(self, folder, server, queue):
        self.folder, self.server, self.queue, self.name = folder, server, queue, uuid.uuid4().hex
        self.configure()
        if server:
            self.launchpad(mongoclient_kwargs={"serverSelectionTimeoutMS": 5000})
            self.adapter()
        queue.hold()

    def configure(self, budget=None, **launcher):
        kind = "launchpad" if self.server else "queue"
        usual = {"kind": kind, "cores": 4, "walltime_hours": 1.5, "poll_seconds": 0.05, "patience_seconds": 0}
        write_campaign(self.folder, launcher=usual | launcher, budget=budget or {})

    def use_vasp(self, monkeypatch, **sections):
        config = json.loads((self.folder / "campaign.yaml").read_text())
        config |= {"engine": {"kind": "vasp", "command": "srun vasp_std"}, **sections}
        (self.folder / "campaign.yaml").write_text(json.dumps(config))
        self.queue.login.install_vasp(mock_vasp.COMMAND)
        monkeypatch.setenv("PMG_VASP_PSP_DIR", mock_vasp.make_library(self.folder.with_name("potentials")))

    def launchpad(self, **more):
        return self.server.write_launchpad(self.folder, self.name, **more)

    def adapter(self, kind=None, **more):
        keys = {"_fw_name": "CommonAdapter", "_fw_q_type": kind or self.queue.kind}
        keys |= {"rocket_launch": "rlaunch singleshot", **more}
        (self.folder / "my_qadapter.yaml").write_text(json.dumps(keys))

    @property
    def db(self):
        return self.server.client[self.name]

    @property
    def flight(self):
        """The folders of the attempts in flight."""
        return [self.folder / attempt.source for attempt in in_flight(open_ledger(self.folder))]

    @property
    def stored(self):
        return [entry.result for entry in open_ledger(self.folder).entries]

    def once(self, cap=None):
        return run(self.folder, once=True, max_calculations=cap)

    def begin_elsewhere(self, folder, silent_s=0):
        """Make a job look as if another node had begun it, and had been silent for a while."""
        job.write_inputs(folder)
        self.move_elsewhere(folder, silent_s)

    @staticmethod
    def move_elsewhere(folder, silent_s=0):
        state = replace(job.read_state(folder), process=Process("node7", 1, 1.0))
        (folder / job.STATE).write_bytes(job._STATE.dump_json(state))
        os.utime(folder / heartbeat.HEARTBEAT, (time.time() - silent_s,) * 2)


@pytest.fixture
def route():
    """A test may be parametrized with `queue` as well."""
    return "launchpad"


@pytest.fixture
def server(request, route):
    return None if route == "queue" else request.getfixturevalue("mongod")


@pytest.fixture
def site(tmp_path, server, slurm):  # noqa: F811
    return Site(tmp_path / "campaign", server, slurm)


@pytest.fixture
def pbs_site(tmp_path, server, pbs):  # noqa: F811
    return Site(tmp_path / "campaign", server, pbs)
