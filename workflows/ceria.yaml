# Nine metals as single atoms on CeO2(100), with VASP: where do their electrons go?
system:
  kind: ceria
  metals: [Co, Rh, Ir, Ni, Pd, Pt, Cu, Ag, Au]
  sites: [2O, 3O, 4O]
  # The starts have up to this many Ce3+ on the surface: 1,242 placements, 810 of them distinct.
  # From each group's best state the search goes on, to four Ce3+ and below the surface.
  polarons: 2
engine:
  kind: vasp
  command: mpirun -np {cores} vasp_std
  # gamma_command: mpirun -np {cores} vasp_gam  # quicker for these jobs, if your site has it
launcher:
  kind: queue  # SLURM or PBS; or launchpad, hand or local
  jobs: 8
  cores: 32
  walltime_hours: 24
budget:
  calculations: 400
search:
  tolerance_eV: 0.05
