"""The mock's run: electronic and ionic loops, STOPCAR, WAVECAR and faults."""

import json
import math
import os
import random
import signal
import sys
import time
from pathlib import Path

from mock_vasp.inputs import SIGTERM_OF_INTEL, Job, built, refuse
from mock_vasp.models import Calculator, Toy
from mock_vasp.outputs import Outputs

BOLTZMANN_EV_K = 8.617333e-5
EV_PER_AMU_A2_FS2 = 103.6427
HBAR_EV_FS = 0.6582120
TETHER_EV_A2 = 5.0  # a model without forces would let the atoms of an MD run fly apart


def main():
    sys.stdout.reconfigure(line_buffering=True)
    print(" vasp.0.0.0-mock: a stand-in for tests. Its numbers are not DFT.")
    if built("intel"):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(SIGTERM_OF_INTEL))
    job = Job()
    _read_wavecar(job)
    _read_chgcar(job)
    if log := os.environ.get("MOCK_VASP_LOG"):
        start = {"folder": str(Path.cwd()), "incar": job.incar, "potentials": job.names, "mesh": job.mesh}
        start |= {"wavecar": bool(job.tags["ISTART"]), "velocity": job.velocities[-1:], "arguments": sys.argv[1:]}
        start |= {"moments": job.moments}
        with Path(log).open("a") as file:
            file.write(json.dumps(start) + "\n")
    name = os.environ.get("MOCK_VASP_CALCULATOR")
    Run(job, Calculator(job, name) if name else Toy(job)).run()


def _read_wavecar(job):
    wavecar = Path("WAVECAR")
    job.tags["ISTART"] = int(job.incar.get("ISTART", 1) > 0 and wavecar.is_file() and wavecar.stat().st_size > 0)
    if job.tags["ISTART"]:
        try:
            held = json.loads(wavecar.read_text())
        except ValueError:
            refuse("ERROR: while reading WAVECAR, plane wave coefficients changed")
        if held["potentials"] != job.by_atom(job.names) or held["mesh"] != job.mesh:
            refuse("ERROR: while reading WAVECAR, plane wave coefficients changed")
        if held["bands"] > job.tags["NBANDS"] or ("NBANDS" not in job.incar and held["bands"] != job.tags["NBANDS"]):
            job.tags["ISTART"] = 0
        elif job.tags.get("ICHARG") != 2:
            job.moments = held["moments"]
    job.tags.setdefault("ICHARG", 0 if job.tags["ISTART"] else 2)


def _read_chgcar(job):
    if job.tags["ICHARG"] in (1, 11):
        try:
            job.moments = json.loads(Path("CHGCAR").read_text())["moments"]
        except (OSError, ValueError):
            refuse(f"ERROR: charge density could not be read from file CHGCAR for ICHARG={job.tags['ICHARG']}")


def _fault(job):
    for number, fault in enumerate(json.loads(os.environ.get("MOCK_VASP_FAULTS", "[]"))):
        marks = Path(f".mock-fault-{number}")
        struck = marks.stat().st_size if marks.exists() else 0
        if (
            all(job.incar.get(tag) == value for tag, value in fault.get("when", {}).items())
            and fault.get("folder", "") in str(Path.cwd())
            and struck < fault.get("times", math.inf)
        ):
            marks.write_text("x" * (struck + 1))
            return fault
    return {"do": None}


def _asked_to(stop):
    stopcar = Path("STOPCAR")
    return stopcar.is_file() and f"{stop}=.T" in stopcar.read_text().replace(" ", "").upper()


class Run:
    def __init__(self, job, model):
        self.job, self.model = job, model
        self.fault = _fault(job)
        self.out = Outputs(job)
        self.steps = 0
        self.stopped = False

    def run(self):
        job = self.job
        if job.tags["NSW"] == 0 or job.tags["IBRION"] == -1:
            self._step()
        elif job.tags["IBRION"] == 0:
            self._dynamics()
        elif job.tags["IBRION"] in (5, 6):
            self._vibrations()
        else:
            self._relax()
        self.out.contcar()
        held = {"potentials": job.by_atom(job.names), "mesh": job.mesh, "moments": job.moments}
        held["bands"] = job.tags["NBANDS"]
        for name, tag in (("WAVECAR", "LWAVE"), ("CHGCAR", "LCHARG")):
            Path(name).write_text(json.dumps(held) if job.tags[tag] and not job.tags.get("LH5") else "")
        for name in ("AECCAR0", "AECCAR2") if job.tags.get("LAECHG") else ():
            Path(name).write_text("mock")
        self.out.close()
        Path("STOPCAR").unlink(missing_ok=True)

    def _strike(self):
        action = self.fault["do"]
        if action in ("replay", "warn"):
            sys.stdout.buffer.write(Path(self.fault["log"]).read_bytes() if "log" in self.fault else b"")
            print(self.fault.get("text", ""), file=getattr(sys, self.fault.get("stream", "stdout")))
        if action == "replay":
            raise SystemExit(1)
        if action == "refuse":
            refuse(self.fault["text"])
        if action in ("kill", "preempt"):
            sent = signal.SIGKILL if action == "kill" else signal.SIGTERM
            os._exit(sent) if built("mpich") else os.kill(os.getpid(), sent)
        if action == "stopcar":
            Path("STOPCAR").write_text("LSTOP = .TRUE.\n")
        if action == "hang":
            time.sleep(3600)

    def _step(self):
        if self.steps == self.fault.get("after", 0):
            self._strike()
        until = time.monotonic() + float(os.environ.get("MOCK_VASP_STEP_SECONDS", 0))
        while (
            not (aborted := _asked_to("LABORT") and not built("no-labort")) and (left := until - time.monotonic()) > 0
        ):
            time.sleep(min(left, 0.01))
        self.steps += 1
        self.job.moments = self.fault.get("moments", self.job.moments)
        energy_eV, forces = self.model.evaluate(self.steps)
        if self.fault["do"] == "blow up" and self.steps > self.fault.get("after", 0):
            energy_eV += 10 * len(forces)
        ending = "hard stop" if aborted else "NELM" if self.fault["do"] == "scf" else "EDIFF"
        self.out.step(self.steps, energy_eV, forces, ending)
        if aborted or _asked_to("LSTOP"):
            self.out.say(f" {'hard' if aborted else 'soft'} stop encountered!  aborting job ...")
            self.stopped = True
        return energy_eV, forces

    def _relax(self):
        job, before_eV = self.job, math.inf
        while True:
            energy_eV, forces = self._step()
            largest = max(math.hypot(*force) * free for force, free in zip(forces, job.free, strict=True))
            limit = job.tags["EDIFFG"]
            met = largest < -limit if limit < 0 else abs(energy_eV - before_eV) < limit
            if met and self.fault["do"] != "ionic" and not self.stopped:
                self.out.say(" reached required accuracy - stopping structural energy minimisation")
                return
            self.model.descend()
            self.out.contcar()
            if self.stopped or self.steps == job.tags["NSW"]:
                return
            before_eV = energy_eV

    def _dynamics(self):
        job, step_fs = self.job, self.job.tags["POTIM"]
        inertia = [mass * EV_PER_AMU_A2_FS2 for mass in job.by_atom(job.masses)]
        homes = [list(row) for row in job.positions]
        if not any(map(any, job.velocities)):
            gauss = random.Random(0).gauss
            spreads = [math.sqrt(BOLTZMANN_EV_K * job.tags["TEBEG"] / mass) for mass in inertia]
            job.velocities = [[gauss(0, s) * free for _ in range(3)] for s, free in zip(spreads, job.free, strict=True)]
        while self.steps < job.tags["NSW"] and not self.stopped:
            twice_kinetic_eV = sum(m * math.hypot(*v) ** 2 for m, v in zip(inertia, job.velocities, strict=True))
            self.out.temperature_K = twice_kinetic_eV / (3 * sum(job.free) * BOLTZMANN_EV_K)
            _, forces = self._step()
            for atom in (atom for atom, free in enumerate(job.free) if free):
                for axis in range(3):
                    pull = forces[atom][axis] - TETHER_EV_A2 * (job.positions[atom][axis] - homes[atom][axis])
                    job.velocities[atom][axis] += step_fs * pull / inertia[atom]
                    job.positions[atom][axis] += step_fs * job.velocities[atom][axis]
            self.out.contcar()

    def _vibrations(self):
        import numpy as np

        job, width_A = self.job, self.job.tags["POTIM"]
        moving = [atom for atom, free in enumerate(job.free) if free]
        self._step()
        rows = []
        for atom in moving:
            for axis in range(3):
                home, sides = job.positions[atom][axis], []
                for shift_A in (width_A, -width_A):
                    if self.stopped:
                        return
                    job.positions[atom][axis] = home + shift_A
                    sides.append(np.array(self._step()[1])[moving].ravel())
                    self.out.contcar()
                job.positions[atom][axis] = home
                rows.append((sides[1] - sides[0]) / (2 * width_A))
        weights = np.repeat(np.array(job.by_atom(job.masses))[moving], 3) ** -0.5
        dynamical = (np.array(rows) + np.transpose(rows)) / 2 * np.outer(weights, weights)
        squares = np.linalg.eigvalsh(dynamical)[::-1] / EV_PER_AMU_A2_FS2
        self.out.modes(np.sign(squares) * HBAR_EV_FS * np.sqrt(abs(squares)))
