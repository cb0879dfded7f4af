# Three CuNi compositions with GFN1-xTB (not DFT): what `catsieve demo` runs
system:
  kind: clusters
  metals: [Cu, Ni]
  compositions: [Cu11Ni2, Cu10Ni3, Cu3Ni10]
  modes: [CO2-atop, CO2-bridge, HCOO-bridge, COOH-bridge, COOH-atop]

engine:
  kind: ase
  calculator: xtb

launcher:
  kind: local
  jobs: 2
  walltime_hours: 0.25

budget:
  calculations: 150

search:
  seed: 0
