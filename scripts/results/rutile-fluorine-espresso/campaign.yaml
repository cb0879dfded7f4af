# F on an oxygen site in Ti8O16 by Quantum ESPRESSO's PBE+U with SSSP's potentials. It checks the seeding; the cell,
# mesh and cutoff are not converged.
system:
  kind: polarons
  slab: TiO2.extxyz
  cation: Ti
  defects:
    F: {substitute: {8: F}}
  check_kpoints: false
engine:
  kind: espresso
  hubbard_eV: {Ti: 4.2}
  fmax_eV_per_A: 0.15
  parameters: {ecutwfc: 35, ecutrho: 220, conv_thr: 0.00001, mixing_mode: plain}
launcher: {kind: local, jobs: 1}
budget: {calculations: 1}
