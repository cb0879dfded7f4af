"""The ASE calculators that this System brings, by their names in campaign.yaml."""

_MODEL = {"path": f"{__package__}.model:LatticeModel", "caveat": "The lattice model's energies are synthetic, not DFT."}
CALCULATORS = {"ceria-model": _MODEL, "polaron-model": _MODEL}
