# Where the electrons of a vacancy, of H and of a dopant go in rutile TiO2(110), on a synthetic model (not DFT).
system:
  kind: polarons
  slab: polarons.extxyz      # unrelaxed, three trilayers; replace it with your own relaxed slab or bulk cell
  cation: Ti
  depth_A: 6
  defects:
    vacancy: {remove: [24]}  # a bridging oxygen; atoms count from 0, and `remove: O` tries every distinct one
    H: {add: H}
    Nb: {substitute: {Ti: Nb}}
  check_kpoints: false       # the model has no k-points

engine:                      # for DFT: {kind: vasp, hubbard_eV: {Ti: 4.2}}, or kind: gpaw, or kind: espresso
  kind: ase
  calculator: polaron-model  # invented energies
  parameters: {slab: polarons.extxyz, cation: Ti}

launcher:
  kind: local
  jobs: 2

budget:
  calculations: 100

search:
  tolerance_eV: 0.05
