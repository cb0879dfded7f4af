"""qsub, qstat and qdel, printing what the real ones print. No scheduler is behind them.

As under PBS, a job starts away from the folder of submission, and with a clean environment unless its script has
`#PBS -V`. Files in the queue's folder are switches:

hold     jobs stay queued, with the file's text as the comment
refuse   submissions fail with the file's text
down     every command fails
"""

import getpass
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace


class Pbs:
    kind = "PBS"

    def __init__(self, folder):
        self.folder = Path(folder)

    def install(self, login):
        self.folder.mkdir()
        for name in ("qsub", "qstat", "qdel"):
            words = [sys.executable, "-I", "-S", __file__, str(self.folder), name]
            login.install(name, f'exec {shlex.join(words)} "$@"')
        self.login = login
        return self

    def switch(self, name, text=""):
        """Turn a switch on; with None, off."""
        (self.folder / name).unlink() if text is None else (self.folder / name).write_text(text)

    def hold(self, held=True):
        self.switch("hold", "" if held else None)

    @property
    def jobs(self):
        """Every job that was ever submitted, oldest first."""
        jobs = [SimpleNamespace(**json.loads(path.read_text())) for path in sorted(self.folder.glob("*.json"))]
        for job in jobs:
            job.state = "C" if job.pid and not _is_running(job.pid) else job.state
        return jobs

    @property
    def live(self):
        return [job for job in self.jobs if job.state != "C"]

    def set(self, job, **changes):
        draft = self.folder / f"{job.id}.{os.getpid()}"
        draft.write_text(json.dumps(vars(job) | changes))
        draft.replace(self.folder / f"{job.id}.json")

    def start(self, job):
        copy = self.folder / f"{job.id}.script"
        copy.write_text(job.script)
        clean = {"PATH": "/bin:/usr/bin", "HOME": os.environ["HOME"], "PBS_O_WORKDIR": job.folder}
        with Path(job.folder, "FW_job.error").open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(
                ["bash", copy], cwd=self.folder, env=clean | job.variables, start_new_session=True, **streams
            )
        self.set(job, state="R", pid=process.pid)

    def cancel(self, job):
        if job.pid and job.state == "R":
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
        self.set(job, state="C")

    def drain(self, seconds=300):
        deadline_s = time.monotonic() + seconds
        while self.live:
            assert time.monotonic() < deadline_s, f"still in the queue: {self.live}"
            time.sleep(0.1)

    def qsub(self, path):
        if (self.folder / "refuse").exists():
            sys.exit((self.folder / "refuse").read_text())
        script, hold = Path(path).read_text(), self.folder / "hold"
        header = re.match(r"(\s*#.*\n)*", script)[0]  # the first command ends the directives
        server = re.search(r"^#PBS -q \S*@(\S+)", header, re.MULTILINE)
        job = SimpleNamespace(id=1001 + len(self.jobs), folder=str(Path.cwd()), script=script, pid=0, state="Q")
        job.name, job.user = re.search(r"^#PBS -N (\S+)", header, re.MULTILINE)[1], getpass.getuser()
        job.server, job.comment = server[1] if server else "", hold.read_text() if hold.exists() else ""
        job.variables = dict(os.environ) if re.search(r"^#PBS -V *$", header, re.MULTILINE) else {}
        self.set(job) if hold.exists() else self.start(job)
        print(f"{job.id}.head.cluster.example")

    def qstat(self, *options):
        if jobs := [job for job in self._of_server() if job.user == options[options.index("-u") + 1]]:
            print("\nhead.cluster.example: \n" + " " * 60 + "Req'd  Req'd   Elap")
            print("Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time")
            print("--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----")
        for job in jobs:
            who = f"{str(job.id) + '.head.cluster':15.15} {job.user:8.8} workq    {job.name:10.10}"
            print(f"{who}    --    1   1    --  24:00 {job.state}   -- ")
            if "-s" in options:
                print(f"   {job.comment or ' -- '}")

    def qdel(self, job_id):
        found = [job for job in self._of_server() if str(job.id) == job_id]
        self.cancel(found[0]) if found else sys.exit(f"qdel: Unknown Job Id {job_id}")

    def _of_server(self):
        return [job for job in self.jobs if job.server == os.environ.get("PBS_DEFAULT", "")]


def _is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


if __name__ == "__main__":
    if Path(sys.argv[1], "down").exists():
        sys.exit("Connection refused\nqstat: cannot connect to server head.cluster.example (errno=15010)")
    getattr(Pbs(sys.argv[1]), sys.argv[2])(*sys.argv[3:])
