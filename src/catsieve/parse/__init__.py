"""VASP outputs as plain values and arrays, whether the run finished, was killed or is still being written."""

from catsieve.parse.folder import run_files
from catsieve.parse.result import KPoints, Steps, VaspRun
from catsieve.parse.run import parse_run

__all__ = ["KPoints", "Steps", "VaspRun", "parse_run", "run_files"]
