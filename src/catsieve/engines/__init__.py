"""What calculates an energy: VASP under custodian, or an ASE calculator."""
