"""VASP outputs as plain values and arrays, whether the run finished, was killed or is still being written.

Real outputs of VASP 4.6 to 6.5 have been read, with hybrids, meta-GGAs, linear response, pressure and elastic bands.
GW and RPA runs have no ground-state energy, and so no step. Only generated files have tested more than ten species, a
hard stop, appended runs, the OUTCAR of IBRION 7 or 8, LUSE_VDW, VASPsol, XC, the dimer method, and the titles in a
vaspout.h5. Untested are EFIELD in a VASP 5 OUTCAR, LCALCEPS, and a vaspout.h5 of MD, non-collinear spins or PSTRESS.

Without an OUTCAR, a STOPCAR is not seen and an image of a band may pass for a relaxation. Ionic convergence is then
judged from the last step's numbers, which with a positive EDIFFG can reject a run that VASP accepted.
"""

from catsieve.parse.folder import run_files
from catsieve.parse.result import KPoints, Steps, VaspRun
from catsieve.parse.run import parse_run

__all__ = ["KPoints", "Steps", "VaspRun", "parse_run", "run_files"]
