# CuNi icosahedra of 13 atoms with the three CO2 reduction paths and mixing energies, with VASP
system:
  kind: clusters
  metals: [Cu, Ni]
  modes: [CO2-atop, CO2-bridge, HCOO-bridge, COOH-bridge, COOH-atop]
  paths: [formate, carboxyl, carbon-monoxide]  # adds the bare clusters, the gases, and the complexes that paths lack
  mixing: true
  corrections:
    vibrations: true  # remove this section to show ΔE, or give `table: corrections.csv`
  # moment_scan_muB: [0, 0.5, 2]  # try each group's winner from these moments per metal atom

engine:
  kind: vasp  # without a licence: {kind: ase, calculator: xtb}, which is not DFT
  command: mpirun -np {cores} vasp_std
  # gamma_command: mpirun -np {cores} vasp_gam  # quicker for these jobs, if your site has it

launcher:
  kind: queue  # SLURM or PBS; or launchpad, hand or local
  jobs: 8
  cores: 16
  walltime_hours: 24

budget:
  calculations: 600
