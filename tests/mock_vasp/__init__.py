"""A stand-in for VASP that tests plumbing. Its numbers are not DFT, and its version is 0.0.0-mock.

It reads INCAR, POSCAR, KPOINTS, POTCAR, WAVECAR, CHGCAR and STOPCAR in the working directory. As VASP does, it writes
WAVECAR and CHGCAR only at its end, and lets their moments overrule MAGMOM. With `-n RANKS` it checks KPAR and NCORE
against the ranks, and rounds up its bands. The environment steers it:

MOCK_VASP_CALCULATOR    "module:callable", which gives an ASE calculator in place of the toy energy
MOCK_VASP_STEPS         about how many steps a relaxation with the toy energy takes (3)
MOCK_VASP_STEP_SECONDS  how long each ionic step sleeps (0)
MOCK_VASP_BUILD         words for how it was built and started: "no-labort" (LABORT is compiled out), "intel" (SIGTERM
                        is caught, and ends it with 1), "mpich" (a signal's number is the exit code), "srun"
                        (standard error gets srun's lines)
MOCK_VASP_LOG           a file that gets one line of JSON for each start: folder, INCAR, potentials, first line
                        of velocities, and whether a WAVECAR was read
MOCK_VASP_FAULTS        a JSON list of faults; the first that applies is used. Each has
    do      "replay" (print `log`, or `text`, and exit 1), "warn" (print it and go on), "hang", "kill" (SIGKILL),
            "preempt" (SIGTERM), "refuse" (print `text` in VASP's box, and exit 1),
            "scf" (every step runs out of NELM), "ionic" (never meet EDIFFG), "stopcar" (write one, as a user would),
            "blow up" (every later step is 10 eV an atom higher)
    stream  "stdout" or "stderr": where `text` goes (stdout)
    moments the site moments from the first step on, in POSCAR's order, as when a polaron hops
    after   the ionic steps to complete first (0)
    when    tags that INCAR must have, with these values; null for a tag that must be absent
    folder  text that the working directory must contain
    times   how often it strikes in one folder (always)
"""

import sys
from pathlib import Path

COMMAND = [sys.executable, str(Path(__file__).with_name("vasp"))]

# Valence electrons of VASP's PBE potentials, from https://www.vasp.at/wiki/index.php/Available_pseudopotentials
_VALENCE = {
    **{"H": 1, "C": 4, "N": 5, "O": 6, "Si": 4, "Ti": 4, "Mn": 7, "Fe": 8, "Ru": 8, "Zn": 12, "Ce": 12, "Ce_3": 11},
    **{"Co": 9, "Rh": 9, "Ir": 9, "Ni": 10, "Pd": 10, "Pt": 10, "Cu": 11, "Ag": 11, "Au": 11},
    **{"Cu_pv": 17, "Ni_pv": 16, "O_s": 6, "Ti_pv": 10, "Pr": 13, "Pr_3": 11},
}


def make_library(folder):
    """Fill a folder with made-up potentials, laid out as pymatgen lays out real ones, and return it as text."""
    from ase.data import atomic_masses, atomic_numbers

    potentials = Path(folder, "POT_GGA_PAW_PBE_54")
    potentials.mkdir(parents=True, exist_ok=True)
    for name, valence in _VALENCE.items():
        element = name.partition("_")[0]
        (potentials / f"POTCAR.{name}").write_text(f"""  PAW_PBE {name} 01Jan2000
 {valence:.8f}
 parameters from PSCTR are:
   VRHFIN ={element}: made up for tests
   LEXCH  = PE
   TITEL  = PAW_PBE {name} 01Jan2000
   POMASS = {atomic_masses[atomic_numbers[element]]:8.3f}; ZVAL   = {valence:8.3f}    mass and valenz
   ENMAX  = {400 if element in "CNO" else 270:8.3f}; ENMIN  =  200.000 eV
END of PSCTR-controll parameters
 local part
 1.0 2.0
 End of Dataset
""")
    return str(folder)
