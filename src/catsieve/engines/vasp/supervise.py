"""One VASP run under custodian, up to its end, its first correction or the wall time.

custodian is not left to start VASP again by itself: it would go back to POSCAR, throw away the steps of an MD run and
go on without a wavefunction that it has deleted. The engine starts the next run, with the same handlers.
"""

import logging
import re
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from custodian.custodian import Custodian, CustodianError, ErrorHandler
from custodian.vasp import handlers as stock
from custodian.vasp.jobs import VaspJob

from catsieve.engines.processes import end_programs
from catsieve.engines.vasp.progress import Stop
from catsieve.files import write_whole
from catsieve.records import Stage

POLL_S = 0.02
# Ionic steps in a row that run out of NELM. custodian's ten would be 2,000 electronic steps: half a day for a slab.
UNCONVERGED_STEPS = 3
# Corrections of these errors change POTIM or IBRION: the time step of MD, the displacement of vibrations.
_MOVE_IONS_DIFFERENTLY = {"eddrmm", "zpotrf", "brions", "zbrent", "fexcf"}
# What these find is of no concern in a run that went on to converge.
_OF_UNSETTLED_RUNS = (
    stock.UnconvergedErrorHandler,
    stock.NonConvergingErrorHandler,
    stock.PotimErrorHandler,
    stock.FrozenJobErrorHandler,
)


def message_handler(stage: Stage) -> ErrorHandler:
    """The handler that looks for VASP's error messages."""
    # A notice of more bands is never corrected, and makes custodian parse the live OUTCAR.
    skipped = {"auto_nbands", *(_MOVE_IONS_DIFFERENTLY if stage.task in ("md", "vibrations") else ())}
    return stock.VaspErrorHandler(errors_subset_to_catch=sorted(stock.VaspErrorHandler.error_msgs.keys() - skipped))


def handlers_for(stage: Stage, frozen_minutes: float) -> list[ErrorHandler]:
    """Never LargeSigma or Drift: they change the smearing and precision of healthy runs."""
    chosen = [message_handler(stage), stock.FrozenJobErrorHandler(timeout=60 * frozen_minutes)]
    if stage.task == "md":
        return chosen
    chosen.append(stock.StdErrHandler())
    if stage.task != "vibrations":
        chosen.append(stock.NonConvergingErrorHandler(nionic_steps=UNCONVERGED_STEPS))
        chosen += [stock.PotimErrorHandler(), stock.PositiveEnergyErrorHandler()]
    return [*chosen, stock.UnconvergedErrorHandler()] if stage.must_converge else chosen


@dataclass(frozen=True)
class Clock:
    """An attempt's wall time, over all of its runs."""

    walltime_s: float
    began_s: float = field(default_factory=time.monotonic)

    @property
    def left_s(self) -> float:
        return self.walltime_s - (time.monotonic() - self.began_s)

    @property
    def margin_s(self) -> float:
        """Time for VASP to write its WAVECAR, and for the result to be stored."""
        return min(600, self.walltime_s / 4)


@dataclass
class Ending:
    """How a run ended. `actions` are custodian's, and are empty where it knows no remedy for the `errors`."""

    returncode: int = 0
    stop: Stop = ""
    handler: str = ""
    errors: list[str] = field(default_factory=list)
    actions: list[dict[str, Any]] = field(default_factory=list)
    kpoints: str = ""
    """KPOINTS, if the actions changed it."""


class _Job(VaspJob):
    process: subprocess.Popen | None = None

    def setup(self, directory: str = "./") -> None:
        """The inputs are ready; custodian's own setup would unpack the earlier runs."""

    def run(self, directory: str = "./") -> subprocess.Popen:
        self.process = super().run(directory)
        return self.process

    def terminate(self, directory: str = "./") -> None:
        """custodian's own would miss the ranks that a launcher has given sessions of their own."""
        end_programs(started=self.process)

    def as_dict(self) -> dict[str, Any]:
        return {"vasp_cmd": self.vasp_cmd}

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None


class _Watch(ErrorHandler):
    """Keeps the time, and asks the handlers in turn. One correction is made for one run: the first."""

    is_monitor = True

    def __init__(
        self,
        job: _Job,
        handlers: Sequence[ErrorHandler],
        stage: Stage,
        clock: Clock,
        on_stop: Callable[[Stop], None],
        settled: Callable[[], bool],
    ) -> None:
        self.job, self.handlers, self.stage, self.clock = job, handlers, stage, clock
        self.on_stop, self.settled = on_stop, settled
        self.began_s = time.monotonic()
        self.ending = Ending()
        self.found: ErrorHandler | None = None

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.ending.handler}

    def check(self, directory: str = "./") -> bool:
        if self.found is not None:
            return False
        if self.job.running:
            self._keep_time(Path(directory))
            # VASP is silent while it writes its WAVECAR, and a correction would now cost that file.
            asked = [] if self.ending.stop else [handler for handler in self.handlers if handler.is_monitor]
        elif self.ending.stop or self.settled():
            asked = [handler for handler in self.handlers if not isinstance(handler, _OF_UNSETTLED_RUNS)]
        else:
            asked = list(self.handlers)
        for handler in asked:
            # They parse files that VASP is still writing, and can raise on a healthy run (pymatgen issue 2251).
            with suppress(Exception):
                if handler.check(directory):
                    self.found = handler
                    return True
        return False

    def correct(self, directory: str = "./") -> dict[str, Any]:
        """Take down the correction, and put back the inputs that were run: the engine writes the next ones."""
        assert self.found is not None
        folder, ending = Path(directory), self.ending
        ending.handler = type(self.found).__name__
        inputs = {name: (folder / name).read_bytes() for name in ("INCAR", "POSCAR", "KPOINTS")}
        try:
            with _electrons_stated(folder / "OUTCAR"):
                made = self.found.correct(directory)
        except Exception as error:  # such as on the empty CONTCAR of a run that died early
            made = {"errors": [*getattr(self.found, "errors", ()), f"{ending.handler} raised {error!r}"], "actions": []}
        ending.errors, ending.actions = sorted(made["errors"]), made["actions"] or []
        if (folder / "KPOINTS").read_bytes() != inputs["KPOINTS"]:
            ending.kpoints = (folder / "KPOINTS").read_text()
        for name, content in inputs.items():
            (folder / name).write_bytes(content)
        for backup in folder.glob("error.*.tar.gz"):
            backup.unlink()
        return made

    def _keep_time(self, folder: Path) -> None:
        """Stop after the ionic step, else after the electronic step, else at once.

        custodian's WalltimeHandler knows only the first, never stops while it cannot parse OUTCAR, and leaves its
        starting time in the environment for all later jobs of the worker.
        """
        left_s, margin_s, oszicar = self.clock.left_s, self.clock.margin_s, folder / "OSZICAR"
        if left_s < margin_s / 2 and self.ending.stop != "hard":
            # Many centres compile LABORT out, as it has every rank look for the file in each electronic step.
            self._stop(folder, "hard", "LSTOP", "LABORT")
        elif not self.ending.stop and self.stage.task in ("relax", "cell", "md") and oszicar.is_file():
            steps = oszicar.read_bytes().count(b" F=")
            if steps and left_s < margin_s + 2 * (time.monotonic() - self.began_s) / steps:
                self._stop(folder, "soft", "LSTOP")
        if left_s < margin_s / 8:
            self.job.terminate(str(folder))

    def _stop(self, folder: Path, stop: Stop, *tags: str) -> None:
        self.ending.stop = stop
        self.on_stop(stop)
        write_whole(folder / "STOPCAR", "".join(f"{tag} = .TRUE.\n" for tag in tags))


@contextmanager
def _electrons_stated(outcar: Path) -> Iterator[None]:
    """Some corrections take the number of electrons from an electronic step, and raise if VASP died before one."""
    text = outcar.read_bytes() if outcar.is_file() else b""
    header = re.search(rb"NELECT = *([\d.]+)", text)
    if not header or re.search(rb"number of electron +\d", text):
        yield
        return
    outcar.write_bytes(text + b"\n number of electron %b magnetization 0.0\n" % header[1])
    try:
        yield
    finally:
        outcar.write_bytes(text)


def supervise(
    folder: Path,
    command: Sequence[str],
    handlers: Sequence[ErrorHandler],
    stage: Stage,
    clock: Clock,
    on_stop: Callable[[Stop], None],
    settled: Callable[[], bool],
) -> Ending:
    """Run VASP once. `settled` says whether the run, now ended, did what its stage asks."""
    job = _Job(command, auto_gamma=False)
    watch = _Watch(job, handlers, stage, clock, on_stop, settled)
    patience_s = min(handler.timeout for handler in handlers if isinstance(handler, stock.FrozenJobErrorHandler))
    check_every_s = min(30, clock.margin_s / 16, patience_s / 2)
    custodian = Custodian(
        [watch],
        [job],
        max_errors=1,
        polling_time_step=POLL_S,
        monitor_freq=max(1, round(check_every_s / POLL_S)),
        terminate_on_nonzero_returncode=False,
        directory=str(folder),
    )
    try:
        with quietly(), suppress(CustodianError):
            custodian.run()
    finally:
        # VASP has a session of its own, and would outlive an interrupted worker.
        if job.running:
            job.terminate(str(folder))
        (folder / "STOPCAR").unlink(missing_ok=True)
    assert job.process is not None
    watch.ending.returncode = job.process.returncode
    return watch.ending


@contextmanager
def quietly() -> Iterator[None]:
    """custodian warns freely, and sets up the root logger for good if that has no handler."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(handler)
