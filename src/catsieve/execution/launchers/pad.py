"""One campaign's workflows on a LaunchPad that others may share."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from fireworks import Firework, FWorker, LaunchPad, Workflow, fw_config
from fireworks.core.launchpad import WFLock
from fireworks.queue.queue_launcher import setup_offline_job
from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

from catsieve.errors import CatsieveError, InputError
from catsieve.execution.jobs.firetasks import tasks
from catsieve.execution.launchers import site
from catsieve.records import Attempt

_KEYS = ("host", "port", "name", "username", "password", "authsource", "uri_mode", "mongoclient_kwargs")
_TAG = "spec.catsieve"
_INDEX_KEYS = ("user_indices", "wf_user_indices")
_TIMEOUTS_MS = {"serverSelectionTimeoutMS": 10_000, "socketTimeoutMS": 120_000}
_REFUSALS = (13, 18)  # MongoDB's Unauthorized and AuthenticationFailed
# Why a connection failed, by the driver's words for it, which are not quoted.
_NO_CONNECTION = {
    r"CERTIFICATE_VERIFY_FAILED": "has a certificate that is not trusted. Give tlsCAFile in mongoclient_kwargs",
    r"SSL": "failed the TLS handshake. Check tls and tlsCertificateKeyFile in mongoclient_kwargs, or in the URI",
    r"connection closed|reset by peer": (
        "does not answer, and hangs up. If it demands TLS, write `mongoclient_kwargs: {tls: true}`"
    ),
    r"service not known|name resolution|nodename nor": "does not answer, as its host's name is not known. Check host",
    r"": "does not answer. Check host and port, and that it runs",
}


class PadError(CatsieveError):
    """The LaunchPad failed. It may work later."""


@dataclass(frozen=True)
class FireworkStatus:
    """What the LaunchPad says of one attempt."""

    fw_id: int
    source: str
    state: str
    """The Firework's; empty if a kill left it or its workflow without the other."""
    in_queue: bool
    """Whether a queue has given its reservation an id."""
    settled: bool
    """Whether its worker has finished all bookkeeping."""


def connect(path: Path, kind: type[LaunchPad] = LaunchPad) -> LaunchPad:
    """The LaunchPad that a file names. FireWorks would fill in a missing host or database; nothing here does."""
    given = site.read(path)
    if fw_config.MONGOMOCK_SERVERSTORE_FILE:
        raise InputError("FireWorks' serverless mode loses work and runs jobs twice. Unset MONGOMOCK_SERVERSTORE_FILE.")
    if missing := [key for key in ("host", "name") if not given.get(key)]:
        raise InputError(f"{path} names no database. Fill in {' and '.join(missing)}.")
    # FireWorks ignores a key that it does not know, so a misspelt port would lead to another server.
    for key in given.keys() - {*_KEYS, *_INDEX_KEYS}:
        if key.casefold().startswith(("ssl", "tls")) and given[key]:
            raise InputError(
                f"{path}: FireWorks ignores TLS settings at the top of the file. Write them as "
                "`mongoclient_kwargs: {tls: true, tlsCAFile: FILE}`."
            )
        if close := get_close_matches(key.casefold(), set(_KEYS) - given.keys(), n=1, cutoff=0.75):
            raise InputError(f"{path} has a key that FireWorks does not know. Did you mean '{close[0]}'?")
    try:
        chosen = {key: given[key] for key in (*_KEYS, *_INDEX_KEYS) if key in given}
        chosen |= {key: str(given[key]) for key in ("name", "username", "password") if key in given}
        chosen |= {"port": int(given["port"])} if "port" in given else {}
        chosen["mongoclient_kwargs"] = _TIMEOUTS_MS | given.get("mongoclient_kwargs", {})
        # Without uri_mode, FireWorks overrides the login that a URI holds. With it, it ignores the other keys.
        if chosen.get("uri_mode") or ("@" in str(chosen["host"]) and "username" not in chosen):
            beside = {key: chosen[key] for key in ("port", "username", "password", "authsource") if key in chosen}
            chosen |= {"uri_mode": True, "mongoclient_kwargs": beside | chosen["mongoclient_kwargs"]}
        with warnings.catch_warnings(action="ignore"):
            return kind(**chosen, strm_lvl="CRITICAL")
    except (PyMongoError, ValueError, TypeError, OSError) as error:
        # The driver's warnings and messages can quote parts of a URI, and so of a password.
        raise InputError(
            f"{path}: MongoDB's driver cannot use these settings ({type(error).__name__}). Check host, port, name "
            "and mongoclient_kwargs; in a URI, percent-encode the user's name and password."
        ) from None


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what the driver and FireWorks raise into a message that quotes neither."""
    try:
        yield
    except ConnectionFailure as error:
        why = next(why for words, why in _NO_CONNECTION.items() if re.search(words, str(error)))
        raise PadError(f"The MongoDB of {path} {why}.") from None
    except (PyMongoError, RuntimeError, ValueError) as error:
        if isinstance(error, OperationFailure) and error.code in _REFUSALS:
            keys = "username, password and authsource, or those in the URI"
            raise PadError(f"The MongoDB of {path} refuses access. Check {keys}.") from None
        raise PadError(f"The LaunchPad of {path} failed ({type(error).__name__}). See its MongoDB's log.") from None


def worker_of(path: Path | None) -> FWorker:
    given = site.read(path) if path else {}
    return FWorker(**{key: given[key] for key in ("name", "category") if key in given})


class Pad:
    """Each attempt is one small workflow: a kill can leave a large one locked, which would stop every job."""

    def __init__(self, path: Path, campaign_id: str) -> None:
        self.path, self.campaign_id = path, campaign_id
        self.workflow_name = f"catsieve-{campaign_id}"
        # `add_wf` writes the workflow last, and after a kill only its name leads to a Firework that has none.
        self._by_name = {"name": {"$regex": f"^{self.workflow_name} "}}
        self._pad = connect(path)

    def entries(self) -> dict[str, FireworkStatus]:
        """By attempt id. Every query goes by an index, as a shared LaunchPad can be very large."""
        with explained(self.path):
            workflows = {one["nodes"][0]: one for one in self._pad.workflows.find({"name": self.workflow_name})}
            query = {"$or": [{"fw_id": {"$in": list(workflows)}}, self._by_name]}
            fireworks = {one["fw_id"]: one for one in self._pad.fireworks.find(query, ["fw_id", "state", _TAG])}
            reserved = {"state": "RESERVED", "state_history.reservation_id": {"$exists": True}}
            in_queue = self._pad.launches.distinct("fw_id", {"fw_id": {"$in": list(workflows)}, **reserved})
        entries = {}
        for fw_id in sorted(workflows.keys() | fireworks.keys()):
            workflow, firework = workflows.get(fw_id), fireworks.get(fw_id)
            tag = workflow["metadata"] if workflow else fireworks[fw_id]["spec"]["catsieve"]
            state = firework["state"] if workflow and firework else ""
            settled = bool(workflow and workflow["state"] in ("COMPLETED", "FIZZLED") and "locked" not in workflow)
            entries[tag["attempt"]] = FireworkStatus(fw_id, tag["source"], state, fw_id in in_queue, settled)
        return entries

    def add(self, attempt: Attempt, folder: Path, spec: Mapping[str, Any]) -> int:
        """Put an attempt on the LaunchPad, in place of any workflow that it had. Give the Firework's number."""
        self.remove(attempt.id)
        tag = {"campaign": self.campaign_id, "attempt": attempt.id, "source": attempt.source}
        spec = {**spec, "catsieve": tag, "_launch_dir": str(folder)}
        firework = Firework(tasks(folder), spec, f"{self.workflow_name} {attempt.job.key}")
        with explained(self.path):
            if self._pad.fw_id_assigner.find_one() is None:
                self._start_database()
            (fw_id,) = self._pad.add_wf(Workflow([firework], name=self.workflow_name, metadata=tag)).values()
        return int(fw_id)

    def reserve(self, fw_id: int, worker: FWorker, folder: Path, offline: bool) -> int:
        """Give the id of the launch."""
        with explained(self.path), chdir(folder):
            firework, launch_id = self._pad.reserve_fw(worker, str(folder), fw_id=fw_id)
            if firework is None:
                raise ValueError("the Firework was removed")
            if offline:
                setup_offline_job(self._pad, firework, launch_id)
        return int(launch_id)

    def set_queue_id(self, launch_id: int, queue_id: str) -> None:
        with explained(self.path):
            self._pad.set_reservation_id(launch_id, queue_id)

    def recover_offline(self, fw_id: int) -> None:
        """Let `lpad` see that an offline job has begun."""
        with explained(self.path), warnings.catch_warnings(action="ignore"):
            # No worker writes to this workflow, so a lock on it was left by a kill.
            with WFLock(self._pad, fw_id, expire_secs=0, kill=True):
                launches = self._pad.get_fw_by_id(fw_id).launches
            for launch in launches:
                self._pad.recover_offline(launch.launch_id, ignore_errors=True)

    def remove(self, attempt_id: str) -> None:
        """Whatever a kill has left of an attempt."""
        with explained(self.path), redirect_stdout(io.StringIO()):
            for fw_id in self._pad.get_wf_ids({"name": self.workflow_name, "metadata.attempt": attempt_id}):
                # A kill can leave a launch that its Firework does not list, which no method of FireWorks finds.
                self._pad.launches.delete_many({"fw_id": fw_id})
                self._pad.offline_runs.delete_many({"fw_id": fw_id})
                self._pad.delete_wf(fw_id)
            if strays := self._pad.get_fw_ids({**self._by_name, f"{_TAG}.attempt": attempt_id}):
                self._pad.delete_fws(strays)

    def check_writable(self) -> None:
        with explained(self.path), redirect_stdout(io.StringIO()):
            self._pad.delete_fws([])

    def close(self) -> None:
        with suppress(PyMongoError):
            self._pad.connection.close()

    def _start_database(self) -> None:
        """Make a new or emptied database usable. FireWorks' only way to do so deletes whatever it holds."""
        pad = self._pad
        if any(one.find_one() for one in (pad.workflows, pad.fireworks, pad.launches, pad.offline_runs)):
            raise PadError(f"The database of {self.path} holds data, but is no whole LaunchPad. Name another one.")
        pad.reset("", require_password=False, max_reset_wo_password=0)
