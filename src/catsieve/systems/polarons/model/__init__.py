"""A lattice model that stands in for DFT, to try the workflow. Every number that it gives is synthetic.

It sees atoms alone, and shares no code with the System that it tests.
"""

from catsieve.systems.polarons.model.calculator import LatticeModel
from catsieve.systems.polarons.model.energies import Landscape, Model
from catsieve.systems.polarons.model.lattices import ceria_100

__all__ = ["Landscape", "LatticeModel", "Model", "ceria_100"]
