# The ceria campaign on a synthetic lattice model, to try the workflow without VASP.
system:
  kind: ceria
  metals: [Co, Rh, Ir, Ni, Pd, Pt, Cu, Ag, Au]
  sites: [2O, 3O, 4O]
  polarons: 2
  check_kpoints: false  # the model has no k-points
engine:
  kind: ase
  calculator: ceria-model  # invented energies: nothing here is DFT
launcher:
  kind: local
  jobs: 4
budget:
  calculations: 400
search:
  tolerance_eV: 0.05
