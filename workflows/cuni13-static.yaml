# CuNi icosahedra of 13 atoms with CO2, HCOO and COOH, as VASP single points (PBE, 450 eV)
system:
  kind: clusters
  metals: [Cu, Ni]
  modes: [CO2-atop, CO2-bridge, HCOO-bridge, COOH-bridge, COOH-atop]
  relax: false

engine:
  kind: vasp
  command: mpirun -np {cores} vasp_std
  # gamma_command: mpirun -np {cores} vasp_gam  # quicker for these jobs, if your site has it
  tags: {}  # overrides of the preset, such as {ALGO: Fast}

launcher:
  kind: queue  # SLURM or PBS; or launchpad, hand or local
  jobs: 8
  cores: 16
  walltime_hours: 6

budget:
  calculations: 300

search:
  seed: 0
