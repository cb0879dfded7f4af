# CuNi icosahedra of 13 atoms with CO2, HCOO and COOH, with GFN1-xTB and fixed metal atoms (not DFT)
system:
  kind: clusters
  metals: [Cu, Ni]
  modes: [CO2-atop, CO2-bridge, HCOO-bridge, COOH-bridge, COOH-atop]

engine:
  kind: ase
  calculator: xtb

launcher:
  kind: local
  jobs: 2
  walltime_hours: 0.25

budget:
  calculations: 300

search:
  seed: 0
