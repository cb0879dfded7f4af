"""The steps of an OUTCAR. A step is complete once the energy that closes it has been written."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from catsieve.parse import fortran
from catsieve.parse.outcar_header import CELL, HEADER_END, read_header
from catsieve.parse.reading import Loop, Reading, Stack
from catsieve.parse.stream import AppendedRunsError, ByteStream

# Text is skipped fastest when the string sought is long and has no digit or space near its end.
_STEP = b"FREE ENERGIE OF THE ION-ELECTRON"
_ITERATION = b"-- Iteration"
_FORCES = b"TOTAL-FORCE"
_MOMENTS = b"magnetization (x)"
# Every line of interest has one of these letters. One byte is found many times faster than a word.
_NOT_AMONG_EIGENVALUES = b"EFILShlfvz"
_FOOTER = b"General timing and accounting"
_ENERGIES = re.compile(rb".*\n.*\n.*TOTEN *=(.*)eV\s+.*sigma->0\) *=(.*)\n")
_COUNTER = re.compile(rb"-- Iteration([ \d*]+)\( *(\d+)\)")
_CHANGE = re.compile(rb"energy-change.*:(.*)")
_TOTAL_MOMENT = re.compile(rb"number of electron .*magnetization(.*)")
_SECONDS = rb":.*:[ A-Za-z]+time([ \d.*]+)"
_IONIC_TIME = re.compile(rb"LOOP\+" + _SECONDS)
_ELECTRONIC_TIME = re.compile(rb"LOOP" + _SECONDS)
_ELAPSED = re.compile(rb"Elapsed time \(sec\):(.*)")
_DISPERSION = re.compile(rb" IVDW *= *(\d+)")
# An iteration's timings and energy terms lie this close to its heading.
_ITERATION_BYTES = 8000
_UNTIMED_WINDOWS = 8
_MODE = re.compile(rb"(\d+) f(/i|  )=.*cm-1(.*)meV")
_SOLVATION = re.compile(rb"Ediel_sol *=(.*)")


@dataclass
class _Pending:
    """The latest of each thing printed since the last SCF iteration began, or the last step ended."""

    iterations: int | None = None
    ionic_number: bytes = b""
    changes: bytes = b""
    total_moment: bytes = b""
    verdict: bytes = b""
    cell: bytes | None = None
    forces: bytes | None = None
    moments: list[bytes | None] = field(default_factory=list)


def read_outcar(text: ByteStream, every_step: bool) -> Reading:
    reading, start = read_header(text.head(*HEADER_END))
    scanner = _Scanner(reading, every_step)
    for window, limit in text.windows(start, reading.n_atoms):
        scanner.scan(window, limit)
    return scanner.finish()


class _Scanner:
    def __init__(self, reading: Reading, every_step: bool) -> None:
        self.reading = reading
        self.every_step = every_step
        self.n_atoms = reading.n_atoms
        self.axes = 3 if reading.tags["LNONCOLLINEAR"] else 1 if reading.tags.get("ISPIN") == 2 else 0
        self.rows: list[tuple[float, float, bool]] = []
        self.numbers_of: dict[tuple[float, float, bool], set[bytes]] = {}
        self.total_moments: list[list[float]] = []
        self.cells = Stack(3, 6, every_step)
        self.forces = Stack(self.n_atoms, 6, every_step)
        self.moments: list[Stack] = []
        self.has_f = False
        self.modes: dict[bytes, float] = {}
        self.pending = _Pending()
        self.last_dft: _Pending | None = None
        self.last_has_moments = False
        self.step_is_open = False
        self.closed_seconds = self.open_seconds = 0.0
        self.untimed: list[tuple[bytes, int, int]] = []
        # Offsets in the present window.
        self.untimed_from = self.last_iteration = 0
        reading.reached_accuracy = False

    def scan(self, text: bytes, limit: int) -> None:
        if not any(letter in text for letter in _NOT_AMONG_EIGENVALUES):
            return
        if b";" in text and text.find(b"Startparameter", 0, limit) >= 0:
            raise AppendedRunsError
        start = self.untimed_from = self.last_iteration = 0
        while (mark := text.find(_STEP, start, limit)) >= 0:
            self._absorb(text, start, mark)
            energies = _ENERGIES.match(text, mark)
            start = energies.end() if energies else mark + len(_STEP)
            if energies:
                self._close_step(text, mark, energies)
        self._absorb(text, start, limit)
        self._read_tail(text, start, limit)

    def _absorb(self, text: bytes, start: int, end: int) -> None:
        """Note what a stretch without a step's energy holds. Only its last SCF iteration counts."""
        iteration = _last_iteration(text, start, end)
        if self.step_is_open and (seconds := fortran.search(_IONIC_TIME, b"LOOP+", text, start, end)):
            self.closed_seconds += _seconds(seconds[1])
            self.step_is_open, self.open_seconds, self.untimed_from = False, 0.0, seconds.end()
            self.untimed.clear()
        if iteration >= 0:
            counter = _COUNTER.match(text, iteration)
            self.pending = _Pending(int(counter[2]), counter[1].strip()) if counter else _Pending(0)
            start = self.last_iteration = iteration
        pending = self.pending
        if pending.iterations is not None:
            if not pending.changes and (change := fortran.search(_CHANGE, b"energy-change", text, start, end)):
                pending.changes = change[1]
            if self.axes and not pending.total_moment:
                moment = fortran.search(_TOTAL_MOMENT, b"number of electron ", text, start, end)
                pending.total_moment = moment[1] if moment else b""
            if not pending.verdict and (at := text.find(b"aborting loop", start, end)) >= 0:
                pending.verdict = text[at : at + 50]
            if not self.rows:
                self._note_corrections(text, start, end)
        if self.axes and (at := text.rfind(_MOMENTS, start, end)) >= 0:
            pending.moments = self._moments(text, at)
        if (at := text.rfind(_FORCES, start, end)) >= 0:
            pending.forces = fortran.lines_after(text, at, 2, self.n_atoms)
        if (at := text.rfind(CELL, start, end)) >= 0:
            pending.cell = fortran.lines_after(text, at, 1, 3)

    def _note_corrections(self, text: bytes, start: int, end: int) -> None:
        """VASP 5 mentions dispersion and solvation only where it calculates them."""
        tags = self.reading.tags
        if kind := fortran.search(_DISPERSION, b" IVDW ", text, start, end):
            tags["IVDW"] = tags.get("IVDW") or int(kind[1])
        if solvation := _SOLVATION.search(text, start, min(end, start + _ITERATION_BYTES)):
            tags["LSOL"] |= abs(fortran.number(solvation[1])) > 0

    def _moments(self, text: bytes, at: int) -> list[bytes | None]:
        blocks: list[bytes | None] = []
        for _ in range(self.axes):
            heading = text.find(b"# of ion", at, at + 200) if at >= 0 else -1
            block = fortran.lines_after(text, heading, 2, self.n_atoms) if heading >= 0 else None
            if block is None:
                return []
            if not self.moments:
                orbitals = text[heading : text.find(b"\n", heading)].split()[3:]
                if not orbitals:
                    return []
                self.has_f = b"f" in orbitals
                self.moments = [Stack(self.n_atoms, len(orbitals), self.every_step) for _ in range(self.axes)]
            blocks.append(block)
            at = text.find(b"magnetization (", heading + len(block), heading + len(block) + 1000)
        return blocks

    def _close_step(self, text: bytes, mark: int, energies: re.Match[bytes]) -> None:
        pending, self.pending = self.pending, _Pending()
        is_dft = text[mark - 3 : mark] != b"ML "
        if not is_dft and not _force_field_decided(text, energies.end()):
            return
        if self.rows and self.reading.tags.get("IBRION") in (7, 8):
            return  # perturbation theory has one ground state; later energies are those of the response
        row = fortran.number(energies[1]), fortran.number(energies[2]), is_dft
        if is_dft and self._is_repeat(row, pending):
            self.reading.repeats_a_step = True
            return
        if is_dft and pending.forces is None:
            # Up to 5.2, the geometry and the forces follow the energy.
            end = _first_of(text, energies.end(), b"LOOP+", _ITERATION)
            if (at := text.find(_FORCES, mark, end)) >= 0:
                pending.forces = fortran.lines_after(text, at, 2, self.n_atoms)
            if (at := text.find(CELL, mark, end)) >= 0:
                pending.cell = fortran.lines_after(text, at, 1, 3)
        step = len(self.rows)
        self.rows.append(row)
        self.numbers_of.setdefault(row, set()).add(pending.ionic_number)
        if self.axes:
            self.total_moments.append(fortran.row(pending.total_moment, self.axes))
        self.cells.add(step, pending.cell)
        self.forces.add(step, pending.forces)
        self._add_moments(step, pending)
        if is_dft:
            self.last_dft = pending
        self.step_is_open = True
        self.reading.reached_accuracy = False

    def _is_repeat(self, row: tuple[float, float, bool], pending: _Pending) -> bool:
        """A file system can write a stretch twice. Its energies come again under their numbers, or with no loop."""
        if row not in self.numbers_of:
            return False
        if pending.iterations is None:
            return bool(self.last_dft and self.last_dft.iterations)
        return pending.ionic_number.isdigit() and pending.ionic_number in self.numbers_of[row]

    def _add_moments(self, step: int, pending: _Pending) -> None:
        self.last_has_moments = bool(pending.moments)
        for stack, block in zip(self.moments, pending.moments, strict=False):
            stack.add(step, block)

    def _read_tail(self, text: bytes, start: int, end: int) -> None:
        """What follows the last step so far."""
        reading = self.reading
        # The notice can precede the energy of the step that it ends.
        reading.stopped |= text.find(b"soft stop encountered", self.last_iteration, end) >= 0
        start = max(start, self.last_iteration)
        if text.find(b"reached required accuracy", start, end) >= 0:
            reading.reached_accuracy = True
        if reading.tags.get("IBRION") in (5, 6, 7, 8):
            at = start
            while (at := text.find(b"2PiTHz", at, end) + 1) > 0:
                if mode := _MODE.search(text, text.rfind(b"\n", 0, at) + 1, at + 60):
                    self.modes.setdefault(mode[1], fortran.number(mode[3]) / (-1000 if mode[2] == b"/i" else 1000))
        if (at := text.find(_FOOTER, start, end)) >= 0:
            reading.finished = True
            elapsed = _ELAPSED.search(text, at)
            reading.elapsed_s = _seconds(elapsed[1]) if elapsed else None
        elif not reading.finished:
            self.untimed.append((text, self.untimed_from, min(end, self.last_iteration + _ITERATION_BYTES)))
            if len(self.untimed) > _UNTIMED_WINDOWS:
                self._time_iterations()

    def _time_iterations(self) -> None:
        """Only a step that never ends needs the times of its iterations, so reading them is put off."""
        for stretch in self.untimed:
            self.open_seconds += sum(map(_seconds, _ELECTRONIC_TIME.findall(*stretch)))
        self.untimed.clear()

    def finish(self) -> Reading:
        reading, n_steps = self.reading, len(self.rows)
        if n_steps and self.pending.iterations is None and not self.last_has_moments and self.rows[-1][2]:
            # With a low NWRITE, site moments are printed once, after the last step.
            self._add_moments(n_steps - 1, self.pending)
        free, sigma0, is_dft = np.array(self.rows).reshape(n_steps, 3).T
        reading.series = {"free_energy_eV": free, "energy_sigma0_eV": sigma0, "is_dft": is_dft > 0}
        forces = self.forces.array(n_steps)
        cells = self.cells.array(n_steps)[..., :3]
        if reading.start_cell_A is not None and reading.tags.get("ISIF", 2) <= 2 and reading.tags.get("IBRION", 0) < 5:
            cells[np.isnan(cells[:, 0, 0])] = reading.start_cell_A
        if reading.finished and n_steps == 1 and reading.start_positions_A is not None and np.isnan(forces).all():
            # A static run that calculates no forces lists no positions either.
            forces[0, :, :3], cells[0] = reading.start_positions_A, reading.start_cell_A
        reading.tables = {"positions_A": forces[..., :3], "forces_eV_per_A": forces[..., 3:], "cells_A": cells}
        if self.axes:
            totals = np.array(self.total_moments).reshape(n_steps, self.axes)
            reading.series["total_moment"] = totals if self.axes == 3 else totals[:, 0]
        if self.moments:
            moments = np.stack([stack.array(n_steps) for stack in self.moments], axis=2)
            moments = moments if self.axes == 3 else moments[:, :, 0]
            reading.tables["site_moments"] = moments[..., -1]
            if self.has_f:
                reading.tables["site_f_moments"] = moments[..., -2]
        if self.modes and reading.finished:
            reading.vibrations_eV = np.array(list(self.modes.values()))
        if (step := self.last_dft) and step.iterations is not None:
            given_up = b"not reached" in step.verdict or b"hard stop" in step.verdict
            reading.last_loop = Loop(step.iterations, fortran.numbers(step.changes), given_up)
            reading.stopped |= b"hard stop" in step.verdict
        reading.stopped |= b"hard stop" in self.pending.verdict
        if not reading.elapsed_s:
            self._time_iterations()
            reading.elapsed_s = round(self.closed_seconds + self.open_seconds, 3) or None
        return reading


def _last_iteration(text: bytes, start: int, end: int) -> int:
    """`text.rfind(_ITERATION)`, but faster, since one byte is sought and the numbers hold no "I"."""
    while (end := text.rfind(b"I", start, end)) >= 0:
        if text.startswith(_ITERATION, end - 3):
            return end - 3
    return -1


def _force_field_decided(text: bytes, start: int) -> bool:
    """A force field prints an estimate for every step, which stands only if no SCF loop follows it."""
    end = _first_of(text, start, _STEP, _ITERATION, b"ELECTRON-ION-THERMOSTAT", _FOOTER)
    return end < len(text) and not text.startswith(_ITERATION, end)


def _first_of(text: bytes, start: int, *signs: bytes) -> int:
    end = len(text)
    for sign in signs:
        at = text.find(sign, start, end)
        end = end if at < 0 else at
    return end


def _seconds(text: bytes) -> float:
    value = fortran.number(text)
    return 0.0 if math.isnan(value) else value
