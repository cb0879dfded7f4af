"""The synthetic lattice model by the keys of a ceria campaign, as its benchmark has it."""

import importlib.util
import sys
from pathlib import Path

_spec = importlib.util.spec_from_file_location(
    "benchmark_ceria", Path(__file__).parents[1] / "scripts/benchmark_ceria.py"
)
benchmark = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(benchmark)
end_of, energy_eV, landscape = benchmark.end_of, benchmark.energy_eV, benchmark.landscape
