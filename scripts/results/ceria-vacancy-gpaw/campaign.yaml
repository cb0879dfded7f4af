# An oxygen vacancy in Ce8O16 by GPAW's PBE+U. It checks the seeding; the cell, mesh and cutoff are not converged.
system:
  kind: polarons
  slab: CeO2.extxyz
  cation: Ce
  defects:
    vacancy: {remove: [8]}
  check_kpoints: false
engine:
  kind: gpaw
  fmax_eV_per_A: 0.08
  parameters: {mode: {name: pw, ecut: 450}, convergence: {density: 0.0002, eigenstates: 0.00001}}
launcher: {kind: local, jobs: 1}
budget: {calculations: 2}
