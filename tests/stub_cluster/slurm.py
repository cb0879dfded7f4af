"""A real SLURM on this machine, cut off from everything else.

It has no authentication, so it runs in a network namespace of its own with only loopback up, which its commands enter.
A namespace for processes ends its daemons and jobs with the process that made it, however that ends. A host name of
its own makes its jobs as remote to catsieve as those of a compute node.
"""

import os
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

CLIENTS = ("sbatch", "squeue", "scancel", "scontrol")
NEEDED = "root, iproute2, and SLURM's slurmctld, slurmd and commands"
_PATH = os.pathsep.join([os.defpath, "/usr/sbin", "/sbin", "/usr/local/bin", "/usr/local/sbin"])
_NAMESPACES = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
# With no address but 127.0.0.1, getaddrinfo takes the machine to have no IPv4, and resolves nothing for SLURM.
_INIT = """hostname node1 && ip link set lo up && ip address add 127.0.0.2/8 dev lo || exit
slurmctld -D >/dev/null 2>&1 &
slurmd -D >/dev/null 2>&1 &
echo up
read -r line
"""
_CONF = """ClusterName=test
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/ended.log
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MessageTimeout=60
MinJobAge={remember_s}
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
NodeName=node1 NodeAddr=127.0.0.1 CPUs={cores} RealMemory=2000
NodeName=node2 NodeAddr=127.0.0.1 Port=6820 CPUs={cores} RealMemory=2000 State=DOWN
PartitionName=standard Nodes=ALL Default=YES MaxTime=48:00:00 GraceTime={grace_s}
PartitionName=open Nodes=ALL PreemptMode=OFF
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


@dataclass(frozen=True)
class SlurmJob:
    id: str
    state: str
    reason: str
    nodes: int
    cores: int
    time_limit: str
    account: str
    name: str
    folder: Path


def is_possible():
    """Root in a container may still be denied namespaces."""
    programs = ("slurmctld", "slurmd", "ip", "unshare", "nsenter", "srun", *CLIENTS)
    found = all(shutil.which(program, path=_PATH) for program in programs)
    return found and os.geteuid() == 0 and subprocess.run([*_NAMESPACES, "true"], capture_output=True).returncode == 0


class Slurm:
    """It gives a login node its commands. Jobs go to `standard`, and those of `urgent` preempt them there."""

    kind = "SLURM"

    def __init__(self, login, cores=64, grace_s=3, remember_s=3600):
        self.login, self.folder = login, login.folder / "slurm"
        self.folder.mkdir()
        conf = self.folder / "slurm.conf"
        conf.write_text(_CONF.format(folder=self.folder, cores=cores, grace_s=grace_s, remember_s=remember_s))
        (self.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self.process = subprocess.Popen(
            [*_NAMESPACES, "bash", "-c", _INIT],
            env={"PATH": _PATH, "SLURM_CONF": str(conf)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            assert self.process.stdout.readline() == b"up\n", "SLURM's namespaces could not be made"
            self._enter = ["env", f"SLURM_CONF={conf}", "nsenter", "--target", str(self.process.pid), "--net", "--uts"]
            for name in CLIENTS:
                self.wrap(name)
            log = self.folder / "slurmctld.log"
            self.until(lambda: log.exists() and "Running as primary" in log.read_text(), 120)
            # Until the node has registered, `sbatch --test-only` refuses every job.
            self.until(lambda: "State=IDLE" in self.run("scontrol", "show", "node", "node1", check=False), 120)
        except BaseException:
            self.close()
            raise

    def wrap(self, name, shell_text="REAL"):
        """Put one of SLURM's commands on the login node. REAL stands for it, with its arguments."""
        real = f'{shlex.join([*self._enter, shutil.which(name, path=_PATH)])} "$@"'
        self.login.install(name, shell_text.replace("REAL", real))

    def run(self, name, *arguments, check=True):
        command = [*self._enter, shutil.which(name, path=_PATH), *map(str, arguments)]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)
        assert not (check and ran.returncode), ran.stderr
        return ran.stdout

    @property
    def jobs(self):
        """Every job that it remembers, oldest first. A folder's name may hold anything."""
        listing = self.run("squeue", "-h", "--states=all", "--sort=i", "-o", "%i|%T|%r|%D|%C|%l|%a|%j|%Z|end")
        rows = [row.split("|", 8) for row in listing.split("|end\n")[:-1]]
        return [SlurmJob(*row[:3], int(row[3]), int(row[4]), *row[5:8], Path(row[8])) for row in rows]

    @property
    def live(self):
        return [job for job in self.jobs if job.state in ("PENDING", "RUNNING", "SUSPENDED", "COMPLETING")]

    def hold(self, held=True):
        """Keep the jobs of `standard` waiting, but for those given to `start`."""
        self.run("scontrol", "update", "PartitionName=standard", f"State={'DOWN' if held else 'UP'}")

    def start(self, job):
        self.run("scontrol", "update", f"JobId={job.id}", "Partition=open")

    def cancel(self, job):
        self.run("scancel", job.id)

    def preempt(self, cores):
        self.run("sbatch", "--partition=urgent", f"--ntasks={cores}", "--nodes=1", "--output=/dev/null", "--wrap=true")

    def drain(self, seconds=300):
        self.until(lambda: not self.live, seconds)

    def until(self, condition, seconds=300):
        deadline_s = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline_s, f"waited in vain; see the logs in {self.folder}"
            time.sleep(0.2)
        return found

    def close(self):
        for name in CLIENTS:
            (self.login.bin / name).unlink(missing_ok=True)
        self.process.communicate(timeout=120)
