# CuNi icosahedra of 13 atoms with CO2, HCOO and COOH, relaxed with GPAW (PBE, plane waves to 500 eV)
system:
  kind: clusters
  metals: [Cu, Ni]
  modes: [CO2-atop, CO2-bridge, HCOO-bridge, COOH-bridge, COOH-atop]
  box_A: 18

engine:
  kind: gpaw
  # guide: sevennet  # saves most DFT steps; needs pip install '.[sevennet]'
  # command: srun -n {cores} gpaw python  # by default mpirun is used
  # For a first look at a fraction of the cost, take atomic orbitals:
  # vacuum_A: 4
  # parameters: {mode: lcao, basis: dzp, h: 0.18}

launcher:
  kind: local  # on a cluster: queue, launchpad or hand
  jobs: 1
  cores: 16
  walltime_hours: 24

budget:
  calculations: 300

search:
  seed: 0
