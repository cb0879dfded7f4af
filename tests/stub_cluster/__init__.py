"""A cluster for tests: a real MongoDB, a real SLURM, and a stand-in for the commands of PBS."""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from pymongo import MongoClient


class Mongod:
    """A server of its own, on a free port. It can be killed and started again, with or without its data."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        # SLURM's jobs have a network of their own, and come in by a socket, whose path has to be short.
        self._sockets = tempfile.TemporaryDirectory(prefix="mongod")
        self.socket_uri = "mongodb://" + quote(f"{self._sockets.name}/mongodb-{self.port}.sock", safe="")
        self.start()

    def start(self):
        options = ["--dbpath", self.folder, "--port", str(self.port), "--bind_ip", "127.0.0.1"]
        options += ["--unixSocketPrefix", self._sockets.name]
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
        path.write_text(json.dumps({"host": self.socket_uri, "name": name, **more}))
        return path


class LoginNode:
    """A home with a folder of programs. Put `path` in PATH."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.bin = self.folder / "bin"
        self.bin.mkdir(parents=True)
        self.path = os.pathsep.join([str(self.bin), str(Path(sys.executable).parent), os.environ["PATH"]])

    def install(self, name, shell_text):
        (self.bin / name).write_text(f"#!/bin/sh\n{shell_text}\n")
        (self.bin / name).chmod(0o755)

    def install_vasp(self, command):
        """Give the site `module`, `mpirun -np N` and a `vasp_std` that runs `command`, in the first rank alone."""
        self.install("module", "true")
        self.install("mpirun", 'shift 2; exec "$@"')
        self.install("vasp_std", f'[ "${{SLURM_PROCID:-0}}" != 0 ] || exec {shlex.join(command)}')
