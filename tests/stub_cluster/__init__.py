"""A cluster for tests: a real MongoDB on loopback, and stand-ins for the commands of SLURM and PBS."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

from pymongo import MongoClient

from stub_cluster import commands


class Mongod:
    """A server of its own, on a free port. It can be killed and started again, with or without its data."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.start()

    def start(self):
        options = ["--dbpath", self.folder, "--port", str(self.port), "--bind_ip", "127.0.0.1", "--nounixsocket"]
        options += ["--wiredTigerCacheSizeGB", "0.25", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(["mongod", *options], stdout=log, stderr=log)
        self.client = MongoClient("127.0.0.1", self.port, serverSelectionTimeoutMS=90_000)
        self.client.admin.command("ping")

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def write_launchpad(self, folder, name, **more):
        """Write a my_launchpad.yaml for one of this server's databases."""
        path = Path(folder, "my_launchpad.yaml")
        path.write_text(json.dumps({"host": "127.0.0.1", "port": self.port, "name": name, **more}))
        return path


class StubQueue:
    """Put `bin` first on PATH. A job starts as soon as it is submitted; see `commands` for the switches."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.bin = self.folder / "bin"
        self.bin.mkdir(parents=True)
        for name in commands.COMMANDS:
            words = [sys.executable, "-I", "-S", commands.__file__, str(self.folder), name]
            self.install(name, f'exec {shlex.join(words)} "$@"')

    def install(self, name, shell_text):
        (self.bin / name).write_text(f"#!/bin/sh\n{shell_text}\n")
        (self.bin / name).chmod(0o755)

    def install_vasp(self, command):
        """Give the site `module`, `mpirun -np N`, `srun` and a `vasp_std` that runs `command`."""
        self.install("module", "true")
        self.install("mpirun", 'shift 2; exec "$@"')
        self.install("srun", 'exec "$@"')
        self.install("vasp_std", f"exec {shlex.join(command)}")

    def switch(self, name, text=""):
        """Turn a switch on; with None, off."""
        (self.folder / name).unlink() if text is None else (self.folder / name).write_text(text)

    @property
    def jobs(self):
        """Every job that was ever submitted, oldest first."""
        return commands.load_all(self.folder)

    @property
    def live(self):
        return [job for job in self.jobs if commands.state(job) in ("PENDING", "RUNNING", "SUSPENDED")]

    def set(self, job, **changes):
        commands.save(self.folder, {**job, **changes})

    def start(self, job):
        commands.start(self.folder, job)

    def cancel(self, job):
        commands.cancel(self.folder, job["id"])

    def drain(self, seconds=300):
        deadline = time.monotonic() + seconds
        while self.live:
            assert time.monotonic() < deadline, f"still in the queue: {self.live}"
            time.sleep(0.1)

    def path(self):
        """A PATH with the queue's commands, and with this Python's programs."""
        return os.pathsep.join([str(self.bin), str(Path(sys.executable).parent), os.environ["PATH"]])
