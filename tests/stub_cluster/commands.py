"""sbatch, squeue, scancel, qsub, qstat and qdel, printing what the real ones print. No scheduler is behind them.

Files in the queue's folder are switches:

hold     jobs stay pending, with the file's text as the reason
refuse   submissions fail with the file's text
timeout  submissions are taken, but reported as failed
down     every command fails
"""

import getpass
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def load_all(queue):
    return sorted((json.loads(path.read_text()) for path in queue.glob("*.json")), key=lambda job: job["id"])


def save(queue, job):
    draft = queue / f"{job['id']}.{os.getpid()}"
    draft.write_text(json.dumps(job))
    draft.replace(queue / f"{job['id']}.json")


def state(job):
    if job["state"] == "RUNNING" and job.get("pid"):
        with suppress(OSError):
            if Path(f"/proc/{job['pid']}/stat").read_text().rpartition(")")[2].split()[0] != "Z":
                return "RUNNING"
        return "COMPLETED"
    return job["state"]


def here(queue, kind):
    """The jobs of the cluster or server that a command addresses."""
    place = os.environ.get("SLURM_CLUSTERS" if kind == "SLURM" else "PBS_DEFAULT", "")
    return [job for job in load_all(queue) if job["place"] == place]


def listed(queue, kind, arguments):
    return [job for job in here(queue, kind) if job["user"] == arguments[arguments.index("-u") + 1]]


def delete(queue, kind, job_id):
    if job_id not in [str(job["id"]) for job in here(queue, kind)]:
        sys.exit(f"Unknown Job Id {job_id}")
    cancel(queue, job_id)


def start(queue, job):
    """Both queues run a copy of the script; PBS starts it away from the folder of submission."""
    folder, slurm = job["folder"], job["kind"] == "SLURM"
    environment = {**os.environ, "SLURM_SUBMIT_DIR" if slurm else "PBS_O_WORKDIR": folder}
    with Path(folder, f"{job['name']}-{job['id']}.out").open("w") as output:
        process = subprocess.Popen(
            ["bash", queue / f"{job['id']}.script"],
            cwd=folder if slurm else queue,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    save(queue, {**job, "state": "RUNNING", "pid": process.pid})


def cancel(queue, job_id):
    job = json.loads((queue / f"{job_id}.json").read_text())
    if state(job) == "RUNNING" and job.get("pid"):
        with suppress(ProcessLookupError):
            os.killpg(job["pid"], signal.SIGKILL)
    save(queue, {**job, "state": "CANCELLED"})


def submit(queue, kind, arguments):
    if (queue / "refuse").exists():
        sys.exit((queue / "refuse").read_text())
    if "--test-only" in arguments:
        return print("sbatch: Job 1 to start at 2030-01-01T00:00:00 using 1 processors on nodes n1", file=sys.stderr)
    script = Path(arguments[-1]).read_text()
    name = re.search(r"^#(?:SBATCH --job-name=|PBS -N )(\S+)", script, re.MULTILINE)[1]
    named = re.search(r"^#(?:SBATCH (?:-M |--clusters=)|PBS -q \S*@)(\S+)", script, re.MULTILINE)
    place = named[1] if named else ""
    if kind == "SLURM":  # variables win over the script
        name = os.environ.get("SBATCH_JOB_NAME", name)
        place = os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS", place)
    job = {"id": 1001 + len(load_all(queue)), "kind": kind, "name": name, "folder": str(Path.cwd()), "script": script}
    job |= {"place": place, "user": getpass.getuser(), "variables": [one for one in os.environ if "SLURM" in one]}
    (queue / f"{job['id']}.script").write_text(script)
    if (queue / "hold").exists():
        save(queue, {**job, "state": "PENDING", "reason": (queue / "hold").read_text() or "Priority"})
    else:
        start(queue, job)
    if (queue / "timeout").exists():
        sys.exit("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation")
    said = f"Submitted batch job {job['id']}" + (f" on cluster {place}" if place else "")
    print(said if kind == "SLURM" else f"{job['id']}.head.cluster.example")


def squeue(queue, arguments):
    # FireWorks passes the option and its format as one word.
    layout = next(word[2:] or arguments[at + 1] for at, word in enumerate(arguments) if word.startswith("-o"))
    if cluster := os.environ.get("SLURM_CLUSTERS"):
        print(f"CLUSTER: {cluster}")
    for job in listed(queue, "SLURM", arguments):
        if "--states=all" in arguments or state(job) in ("PENDING", "RUNNING", "SUSPENDED"):
            fields = {"i": job["id"], "T": state(job), "r": job.get("reason"), "j": job["name"], "u": getpass.getuser()}
            print(re.sub(r"%(\w)", lambda found, fields=fields: str(fields[found[1]]), layout))


def qstat(queue, arguments):
    if jobs := listed(queue, "PBS", arguments):
        print("\nhead.cluster.example: \n" + " " * 60 + "Req'd  Req'd   Elap")
        print("Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time")
        print("--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----")
    for job in jobs:
        letter = {"PENDING": "Q", "RUNNING": "R", "SUSPENDED": "S", "HELD": "H"}.get(state(job), "C")
        who = f"{str(job['id']) + '.head.cluster':15.15} {getpass.getuser():8.8} workq    {job['name']:10.10}"
        print(f"{who}    --    1   1    --  24:00 {letter}   -- ")


COMMANDS = {
    "sbatch": lambda queue, arguments: submit(queue, "SLURM", arguments),
    "qsub": lambda queue, arguments: submit(queue, "PBS", arguments),
    "squeue": squeue,
    "qstat": qstat,
    "scancel": lambda queue, arguments: delete(queue, "SLURM", arguments[-1]),
    "qdel": lambda queue, arguments: delete(queue, "PBS", arguments[-1]),
}

if __name__ == "__main__":
    if Path(sys.argv[1], "down").exists():
        sys.exit("slurm_load_jobs error: Unable to contact slurm controller (connect failure)")
    COMMANDS[sys.argv[2]](Path(sys.argv[1]), sys.argv[3:])
