"""VASP under custodian. Only `engine.run` and `engine.write` load pymatgen and custodian."""
