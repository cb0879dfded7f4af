# CuNi icosahedra of 13 atoms with CO2, HCOO and COOH, relaxed with Quantum ESPRESSO (PBE, 60 Ry)
system:
  kind: clusters
  metals: [Cu, Ni]
  modes: [CO2-atop, CO2-bridge, HCOO-bridge, COOH-bridge, COOH-atop]
  box_A: 18

engine:
  kind: espresso
  # guide: sevennet  # saves most DFT steps; needs pip install '.[sevennet]'
  # command: srun -n {cores} pw.x  # by default mpirun is used
  # pseudo_dir: ~/pseudo  # by default ESPRESSO_PSEUDO, or the SSSP library that conda installs with pw.x
  parameters: {}  # pw.x's keywords, such as {ecutwfc: 70, vdw_corr: grimme-d3}

launcher:
  kind: local  # on a cluster: queue, launchpad or hand
  jobs: 1
  cores: 16
  walltime_hours: 24

budget:
  calculations: 300

search:
  seed: 0
