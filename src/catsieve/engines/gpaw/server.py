"""Makes GPAW's force calls for catsieve: `gpaw python THIS_FILE`, with one request a line on standard input.

It runs in GPAW's own Python, on every rank, and so imports nothing of catsieve's. Between requests the calculator
keeps its wavefunction.
"""

import gc
import json
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

MARK = "catsieve-answer "
LOG = "gpaw.txt"


class Session:
    def __init__(self, log: Any) -> None:
        self.log = log
        self.atoms: Any = None
        self.parameters: dict[str, Any] = {}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        from gpaw import KohnShamConvergenceError, __version__
        from gpaw.mpi import world

        about = {"version": __version__, "ranks": world.size}
        if "numbers" not in request:
            return about
        atoms = self._atoms_for(request)
        if request.get("check_only"):
            atoms.calc.initialize(atoms)
            return about
        try:
            results = {"forces": atoms.get_forces().tolist()}
        except KohnShamConvergenceError:
            return {"unconverged": True}
        results["energy"] = float(atoms.get_potential_energy())
        results["free_energy"] = float(atoms.get_potential_energy(force_consistent=True))
        if request["stress"]:
            results["stress"] = atoms.get_stress().tolist()
        if self.parameters["spinpol"]:
            results["magmoms"] = atoms.get_magnetic_moments().tolist()
            results["magmom"] = float(atoms.get_magnetic_moment())
        checksums = {setup.symbol: setup.fingerprint for setup in atoms.calc.setups}
        return {**about, "results": results, "checksums": checksums}

    def _atoms_for(self, request: dict[str, Any]) -> Any:
        from ase import Atoms
        from gpaw import GPAW

        parameters = {"convergence": {}, **request["parameters"]}  # no stage inherits the criteria of another
        changed = {name: value for name, value in parameters.items() if value != self.parameters.get(name)}
        other_setups = changed.pop("setups", None)
        if request["fresh"] or (other_setups and not lower_u(self.atoms.calc, other_setups)):
            self.atoms = None  # its memory is needed for the next
            self.atoms = Atoms(request["numbers"], pbc=request["periodic"], magmoms=request["moments_muB"])
            setups = {int(key) if key.isdigit() else key: kind for key, kind in parameters["setups"].items()}
            # GPAW changes the dictionaries that it is given.
            self.atoms.calc = GPAW(**json.loads(json.dumps(parameters)) | {"setups": setups}, txt=self.log)
        elif changed:
            self.atoms.calc.set(**changed)
        self.parameters = parameters
        self.atoms.cell, self.atoms.positions = request["cell_A"], request["positions_A"]
        return self.atoms


def lower_u(calc: Any, setups: dict[str, str]) -> bool:
    """Give every atom its element's U and keep the wavefunction, which GPAW's own way of changing a setup discards.

    Only the calculator of `gpaw.calculator` is known to take U from these objects. Any other is left as it is.
    """
    from gpaw.hubbard import parse_hubbard_string

    if type(calc).__module__ != "gpaw.calculator":
        return False
    for setup in dict.fromkeys(calc.hamiltonian.setups):
        kind = setups[setup.symbol]
        setup.hubbard_u = parse_hubbard_string(kind)[1] if ":" in kind else None
    calc.parameters["setups"] = dict(setups)
    calc.log(f"Every atom now has the U of its element: {setups}\n")
    calc.results.clear()
    calc.scf.reset()
    return True


def allow_dipole_layer_with_fixed_moment() -> None:
    """GPAW 25.7 logs the work function of a slab with a dipole layer, and stops there if it has two Fermi levels."""
    with suppress(ImportError, AttributeError):
        from gpaw.hamiltonian import Hamiltonian

        original = Hamiltonian.get_workfunctions

        def get_workfunctions(self: Any, wfs: Any) -> Any:
            if len(wfs.fermi_levels) > 1:
                raise ValueError("no single Fermi level")  # which GPAW takes for "there is no work function"
            return original(self, wfs)

        Hamiltonian.get_workfunctions = get_workfunctions


def serve() -> None:
    from gpaw.mpi import broadcast, world

    allow_dipole_layer_with_fixed_moment()
    first = world.rank == 0
    with Path(LOG).open("a", buffering=1, encoding="utf-8") if first else nullcontext() as log:
        session = Session(log)
        while line := broadcast(sys.stdin.readline().strip() if first else None):
            answer = session.answer(json.loads(line))
            if first:
                print(f"\n{MARK}{json.dumps(answer)}", flush=True)
        session.atoms = None
        gc.collect()  # a calculator ends its log when it is let go


if __name__ == "__main__":
    serve()
