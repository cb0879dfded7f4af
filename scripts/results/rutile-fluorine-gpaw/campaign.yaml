# F on an oxygen site in Ti8O16 by GPAW's PBE+U. It checks the seeding; the cell, mesh and cutoff are not converged.
system:
  kind: polarons
  slab: TiO2.extxyz
  cation: Ti
  defects:
    F: {substitute: {8: F}}
  check_kpoints: false
engine:
  kind: gpaw
  hubbard_eV: {Ti: 4.2}
  fmax_eV_per_A: 0.08
  parameters: {mode: {name: pw, ecut: 450}, convergence: {density: 0.0001, eigenstates: 0.00001}}
launcher: {kind: local, jobs: 1}
budget: {calculations: 3}
